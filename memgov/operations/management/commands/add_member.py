from typing import Any

from django.core.management.base import CommandParser
from django.db import transaction

from memgov.accounts.members import ensure_user, set_role
from memgov.core.commands import ServiceCommand, get_tenant
from tenants.actors import Actor
from tenants.roles import Role


class Command(ServiceCommand):
    help = "Give somebody a role in a tenant that has nobody left to invite them."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("slug", help="the tenant's short name")
        parser.add_argument("email", help="a new user gets a password, a known one keeps theirs")
        parser.add_argument("--role", choices=Role.values, default=Role.OWNER.value)

    @transaction.atomic
    def run(self, **options: Any) -> dict[str, Any]:
        actor, role = Actor.system(get_tenant(options["slug"]), "command"), options["role"]
        user, password = ensure_user(options["email"])
        set_role(actor=actor, user=user, role=role)
        return {"email": user.email, "role": role, **({"password": password} if password else {})}
