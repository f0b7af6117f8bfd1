from typing import Any

from memgov.core.commands import ServiceCommand
from memgov.operations.key_rotation import rotate_signing_key
from memgov.operations.startup_checks import require_file_store


class Command(ServiceCommand):
    help = "Sign with a new key from now on. What the earlier ones signed still verifies."

    def run(self, **options: Any) -> dict[str, Any]:
        require_file_store()
        return {"kid": rotate_signing_key(operator="system:command")}

    def lines(self, result: dict[str, Any]) -> list[str]:
        return [
            f"The key {result['kid']} signs from now on.",
            "Whoever keeps a copy of /.well-known/jwks.json needs to fetch it again.",
        ]
