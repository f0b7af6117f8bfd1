from typing import Any

from django.conf import settings

from memgov.core.storage import file_store
from memgov.operations.recovery.backup import back_up
from memgov.operations.recovery.commands import RecoveryCommand


class Command(RecoveryCommand):
    help = "Write the database to a file, while memgov runs or while it is stopped."

    def run(self, **options: Any) -> dict[str, Any]:
        manifest, path = back_up(options["file"]), options["file"]
        return {"file": str(path), "made_at": manifest.made_at, "bytes": path.stat().st_size}

    def lines(self, result: dict[str, Any]) -> list[str]:
        return [
            f"Wrote {result['file']} ({result['bytes']:,} bytes). Two things are not in it:",
            "  The master key: MEMGOV_MASTER_KEY, from the environment or from "
            f"{settings.MEMGOV_HOME / 'config.json'}.",
            "    Without it the backup cannot be read. Keep it, apart from the backup.",
            f"  {file_store()}, with the erasure ledger, the access journal and the checkpoints.",
            "    A restore needs the newest copy, to erase and revoke again. Mirror it.",
        ]
