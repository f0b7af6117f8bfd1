from typing import Any

from django.core.management.base import CommandParser

from memgov.operations.recovery.commands import RecoveryCommand
from memgov.operations.recovery.restore import restore


class Command(RecoveryCommand):
    help = "Replace a stopped home's database with a backup, and repeat erasures and revocations."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--without-ledger",
            action="store_true",
            help="go on although the file store is lost: later erasures and revocations are undone",
        )

    def run(self, **options: Any) -> dict[str, Any]:
        done = restore(options["file"], without_ledger=options["without_ledger"])
        return {
            "made_at": done.manifest.made_at,
            "tenants": done.tenants,
            "lost": done.lost,
            "applied": done.applied,
            "without_owner": done.without_owner,
        }

    def lines(self, result: dict[str, Any]) -> list[str]:
        lost = [f"Tenants made since then are gone: {', '.join(result['lost'])}."]
        return [
            f"Restored the database as of {result['made_at']}. Tenants: {result['tenants']}.",
            "Applied again:" if result["applied"] else "Nothing had to be applied again.",
            *map(_describe, result["applied"]),
            *(lost if result["lost"] else []),
            *(
                f"{slug} has no owner now. Appoint one with `memgov add_member`."
                for slug in result["without_owner"]
            ),
            "All other changes since then are undone. memgov can be started again.",
        ]


def _describe(event: dict[str, Any]) -> str:
    facts = {"memory": event["memory"], "subject": (event["subject"] or "")[:12], **event["data"]}
    details = ", ".join(f"{name} {value}" for name, value in facts.items() if value)
    return f"  {event['tenant']}: {event['action']} ({details})"
