from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser

from memgov.compliance.receipts import NOT_DONE
from memgov.compliance.scrub import scrub
from memgov.core.commands import ServiceCommand


class Command(ServiceCommand):
    help = "Clear erased rows out of the database's files now, and issue their receipts again."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--all", action="store_true", help="also where nothing was erased since the last scrub"
        )

    def run(self, **options: Any) -> dict[str, Any]:
        return asdict(scrub(everything=options["all"]))

    def lines(self, result: dict[str, Any]) -> list[str]:
        if not any(result.values()):
            return ["Nothing was erased since the last scrub."]
        done = "Tables rewritten: {tables}. Receipts issued again: {receipts}.".format(**result)
        return [
            done,
            *(f"Requests had to wait for {table}." for table in result["locked"]),
            *(f"Not done: {NOT_DONE[code]}" for code in result["not_done"]),
        ]
