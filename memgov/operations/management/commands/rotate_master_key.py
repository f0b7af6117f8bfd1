import os
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from memgov.operations.key_rotation import replace_homes_master_key, rotate_master_key
from memgov.operations.local.offline_database import database_only
from memgov.operations.recovery.backup import require_home, running_database
from memgov.operations.recovery.commands import OfflineCommand
from tenants.keyring import check_master_key

OPERATOR = "system:command"


class Command(OfflineCommand):
    help = "Wrap every key under MEMGOV_MASTER_KEY instead of a fallback. Safe to repeat."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--generate",
            action="store_true",
            help="in a stopped home that keeps its own master key: first put a new one there",
        )

    def run(self, **options: Any) -> dict[str, Any]:
        require_home()
        if not options["generate"]:
            with running_database():
                check_master_key()
                return {"rewrapped": rotate_master_key(operator=OPERATOR)}
        if os.environ.get("MEMGOV_MASTER_KEY") or os.environ.get("MEMGOV_FALLBACK_MASTER_KEYS"):
            raise CommandError(
                "The environment names the master key, so put the new one there, the old one in "
                "MEMGOV_FALLBACK_MASTER_KEYS, and leave out --generate."
            )
        with database_only():
            check_master_key()
            replace_homes_master_key()
            rewrapped = rotate_master_key(operator=OPERATOR)
        return {"rewrapped": rewrapped, "written_to": str(settings.MEMGOV_HOME / "config.json")}

    def lines(self, result: dict[str, Any]) -> list[str]:
        lines = [f"Rewrapped {result['rewrapped']:,} keys. All are under MEMGOV_MASTER_KEY now."]
        if path := result.get("written_to"):
            lines.append(f"The new master key is in {path}. Keep a copy apart from the backups.")
        if settings.MEMGOV_FALLBACK_MASTER_KEYS:
            lines.append("Only older backups still need MEMGOV_FALLBACK_MASTER_KEYS.")
        return lines
