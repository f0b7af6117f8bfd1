from typing import Any

from memgov.demo.loading import load_demo
from tenants.commands import ServiceCommand


class Command(ServiceCommand):
    help = "Load two fictional tenants, unless they are there, and print a sign-in and a key."

    def run(self, **options: Any) -> dict[str, Any]:
        return load_demo()
