from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.db import transaction

from memgov.accounts.keys import create_key
from memgov.accounts.members import ensure_user, set_role
from memgov.accounts.tenants import DEFAULT_QUOTA, create_tenant
from memgov.core.commands import ServiceCommand
from memgov.operations.startup_checks import require_migrations
from tenants.actors import Actor
from tenants.roles import Role, Scope


class Command(ServiceCommand):
    help = "Create a tenant, with an API key that has every scope."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("slug", help="its short name: letters, digits, - and _")
        parser.add_argument(
            "--max-memories", type=int, metavar="N", help=f"its quota (default {DEFAULT_QUOTA})"
        )
        parser.add_argument(
            "--admin",
            metavar="EMAIL",
            help="its owner in the console; a new user gets a password, a known one keeps theirs",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        # It is the first command that people run, often while memgov is still starting.
        require_migrations()
        super().handle(*args, **options)

    @transaction.atomic
    def run(self, **options: Any) -> dict[str, Any]:
        quota = options["max_memories"]
        if quota is not None and quota < 1:
            raise CommandError("--max-memories must be 1 or more.")
        tenant = create_tenant(slug=options["slug"], max_memories=quota)
        actor = Actor.system(tenant, "command")
        _, secret = create_key(actor=actor, name="First key", scopes=Scope.values)
        result: dict[str, Any] = {"tenant": tenant.slug, "api_key": secret}
        if options["admin"]:
            user, password = ensure_user(options["admin"])
            set_role(actor=actor, user=user, role=Role.OWNER)
            if password:
                result["password"] = password
        return result
