from typing import Any

from memgov.console.demo.load import load_demo
from memgov.core.commands import ServiceCommand


class Command(ServiceCommand):
    help = "Load two fictional tenants, unless they are there, and print a sign-in and a key."

    def run(self, **options: Any) -> dict[str, Any]:
        return load_demo()
