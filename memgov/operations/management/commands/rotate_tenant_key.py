import time
from typing import Any

from django.core.management.base import CommandError, CommandParser

from memgov.core.commands import ServiceCommand, get_tenant
from memgov.core.jobs.models import UNFINISHED
from memgov.core.jobs.runner import run_job
from memgov.operations.key_rotation import rotate_tenant_key
from memgov.operations.models import Rekeying
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import tenant_scope


def _finish(tenant: Tenant, rekeying: Rekeying) -> int:
    """Run the job here too, so that it ends even without a worker, and return its row count."""
    while True:
        run_job(rekeying.pk)
        with tenant_scope(tenant):
            current = Rekeying.objects.select_related("job").filter(pk=rekeying.pk).first()
        if current is None:
            raise CommandError(f"{tenant.slug} was closed meanwhile.")
        if current.job.error:
            raise CommandError(f"{tenant.slug} stopped at {current.job.error}. Run this again.")
        if current.job.state not in UNFINISHED:
            return current.rows
        time.sleep(0.2)


class Command(ServiceCommand):
    help = "Give tenants a new key and encrypt their data again, while they go on working."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("slugs", nargs="*", metavar="SLUG")
        parser.add_argument("--all", action="store_true", help="every tenant that is not closed")

    def run(self, **options: Any) -> dict[str, Any]:
        if bool(options["slugs"]) == options["all"]:
            raise CommandError("Name the tenants, or pass --all.")
        tenants = [get_tenant(slug) for slug in dict.fromkeys(options["slugs"])] or list(
            Tenant.objects.exclude(status=Tenant.Status.CLOSED).order_by("pk")
        )
        # Start all rotations first, so that the workers finish them if this command is interrupted.
        begun = {t: rotate_tenant_key(actor=Actor.system(t, "command")) for t in tenants}
        return {"rows": {tenant.slug: _finish(tenant, each) for tenant, each in begun.items()}}

    def lines(self, result: dict[str, Any]) -> list[str]:
        return [f"{slug}: {n:,} rows are under its new key." for slug, n in result["rows"].items()]
