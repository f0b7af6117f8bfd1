import json
from io import StringIO
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandParser

from memgov.embedded.signals import before_serving
from memgov.home import DEMO_SIGN_IN, SetupError, write_record
from memgov.search.embedding import ensure_model
from tenants.errors import ServiceError
from tenants.keyring import check_master_key


class Command(BaseCommand):
    help = "Migrate, check the master key and fetch the model. `memgov up` does this by itself."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--demo", action="store_true", help="also load the demo tenant")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            call_command("migrate", verbosity=0)
            check_master_key()
            ensure_model()
            before_serving.send(sender=type(self))
            if options["demo"]:
                self._load_demo()
        except ServiceError as error:
            raise SetupError(error.detail) from None

    def _load_demo(self) -> None:
        printed = StringIO()
        call_command("load_demo", "--json", stdout=printed)
        result = json.loads(printed.getvalue())
        # Only hashes are stored, so only the first load can tell the password and the key.
        if result.get("password") and result.get("api_key"):
            sign_in = {name: result[name] for name in ("email", "password", "api_key")}
            write_record(settings.MEMGOV_HOME / DEMO_SIGN_IN, sign_in)
