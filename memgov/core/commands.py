"""The base class and helpers of memgov's management commands."""

import json
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from memgov.core.errors import ServiceError
from tenants.keyring import check_master_key
from tenants.models import Tenant


def get_tenant(slug: str) -> Tenant:
    tenant = Tenant.objects.select_related("plan").filter(slug=slug).first()
    if tenant is None or tenant.status == Tenant.Status.CLOSED:
        raise CommandError(f"There is no open tenant called {slug}. `create_tenant` makes one.")
    return tenant


class ServiceCommand(BaseCommand):
    """A command that prints the result of `run` as text or, with --json, as JSON."""

    requires_system_checks = ()
    # Printed after Ctrl-C.
    when_stopped = "Stopped."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help="print the result as JSON")

    def run(self, **options: Any) -> dict[str, Any]:
        raise NotImplementedError

    def lines(self, result: dict[str, Any]) -> list[str]:
        return [f"{name.replace('_', ' ')}: {value}" for name, value in result.items()]

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            check_master_key()
            result = self.run(**options)
        except KeyboardInterrupt:
            self.stderr.write(self.when_stopped)
            raise
        except ServiceError as error:
            raise CommandError(error.detail) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise CommandError(
                f"Cannot use {error.filename or 'a file'}: {error.strerror}."
            ) from None
        self.stdout.write(json.dumps(result) if options["json"] else "\n".join(self.lines(result)))
