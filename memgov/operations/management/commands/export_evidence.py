from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from memgov.compliance.closing.close import write_evidence
from memgov.core.commands import ServiceCommand
from tenants.actors import Actor
from tenants.models import Tenant


class Command(ServiceCommand):
    help = "Write a tenant's audit trail, receipts and checkpoints to a folder, even once closed."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("slug")
        parser.add_argument("folder", type=Path, help="must not exist yet")

    def run(self, **options: Any) -> dict[str, Any]:
        tenant, folder = Tenant.objects.filter(slug=options["slug"]).first(), options["folder"]
        if tenant is None:
            raise CommandError(f"There is no tenant called {options['slug']}.")
        try:
            counts = write_evidence(actor=Actor.system(tenant, "command"), folder=folder)
        except OSError as error:
            raise CommandError(f"Cannot write {folder}: {error.strerror}.") from None
        return {"folder": str(folder), **counts}
