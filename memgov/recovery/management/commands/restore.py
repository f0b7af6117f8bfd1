from typing import Any

from django.core.management.base import CommandParser

from memgov.recovery.commands import RecoveryCommand
from memgov.recovery.restoring import restore


class Command(RecoveryCommand):
    help = "Replace a stopped home's database with a backup, and erase again what was erased."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--without-ledger",
            action="store_true",
            help="go on although the ledger is lost: whoever was erased since comes back",
        )

    def run(self, **options: Any) -> dict[str, Any]:
        done = restore(options["file"], without_ledger=options["without_ledger"])
        return {"made_at": done.manifest.made_at, "tenants": done.tenants, "lost": done.lost}

    def lines(self, result: dict[str, Any]) -> list[str]:
        lost = [f"Tenants made since then are gone: {', '.join(result['lost'])}."]
        return [
            f"Restored the database as of {result['made_at']}. Tenants: {result['tenants']}.",
            "The erasures and closings that the ledger holds have been replayed.",
            *(lost if result["lost"] else []),
            "All other changes since then are undone. Repeat revocations of keys, members and "
            "consents, and new holds and restrictions.",
            "memgov can be started again.",
        ]
