import os
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandParser
from django.db import OperationalError, connections

from memgov.core.errors import ServiceError
from memgov.home import OWNER_URL, SUPERUSER_URL, SetupError, configuration
from memgov.operations import startup_checks
from memgov.operations.local import processes
from tenants.keyring import check_master_key


def _commands() -> dict[str, list[str]]:
    bind = configuration().get("MEMGOV_BIND") or "127.0.0.1:8000"
    web = [
        *processes.PYTHON,
        "gunicorn",
        "--config=python:memgov.operations.gunicorn",
        f"--bind={bind}",
    ]
    background = processes.background(settings.MEMGOV_HOME, {})
    return {"web": web} | {child.name: list(map(str, child.command)) for child in background}


class Command(BaseCommand):
    help = "Run one of memgov's processes against outside servers, after checking its settings."
    needs_instance = False
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("process", choices=list(_commands()))

    def handle(self, *args: Any, **options: Any) -> None:
        startup_checks.require_secrets()
        startup_checks.require_plain_redis()
        try:
            startup_checks.require_migrations()
            check_master_key()
            startup_checks.require_file_store()
            settings.MEMGOV_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
        except ServiceError as error:
            raise SetupError(error.detail) from None
        except OperationalError as error:
            cause = str(error).partition("\n")[0]
            raise SetupError(f"Cannot reach PostgreSQL ({cause}). Check DATABASE_URL.") from None
        except OSError as error:
            raise SetupError(f"Cannot use the file store or the home: {error}.") from None
        connections.close_all()
        hidden = {SUPERUSER_URL, OWNER_URL} if options["process"] == "web" else {SUPERUSER_URL}
        environment = {name: value for name, value in os.environ.items() if name not in hidden}
        command = _commands()[options["process"]]
        os.execve(command[0], command, environment)
