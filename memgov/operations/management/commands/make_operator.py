from typing import Any

from django.core.management.base import CommandError, CommandParser

from memgov.accounts.members import ensure_user
from memgov.accounts.tenants import set_operator
from memgov.core.commands import ServiceCommand
from tenants.models import User


class Command(ServiceCommand):
    help = "Let somebody manage tenants and plans in the console. It shows them no content."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("email", help="a new user gets a password, a known one keeps theirs")
        parser.add_argument("--revoke", action="store_true", help="take the right away again")

    def run(self, **options: Any) -> dict[str, Any]:
        email, operator = options["email"].strip().lower(), not options["revoke"]
        if not operator and not User.objects.filter(email=email, is_operator=True).exists():
            raise CommandError(f"{email} is no operator.")
        user, password = ensure_user(email)
        set_operator(user=user, operator=operator)
        return {
            "email": email,
            "operator": operator,
            **({"password": password} if password else {}),
        }
