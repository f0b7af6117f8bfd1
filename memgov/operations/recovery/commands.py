"""Base classes for the commands that work without a running instance."""

import json
from pathlib import Path
from typing import Any

import psycopg
from django.core.management.base import CommandError, CommandParser
from django.db import OperationalError

from memgov.core.commands import ServiceCommand
from memgov.core.errors import ServiceError


class OfflineCommand(ServiceCommand):
    """A command that needs no running instance, and so does not check the master key first."""

    needs_instance = False

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            result = self.run(**options)
        except ServiceError as error:
            raise CommandError(error.detail) from None
        except OSError as error:
            raise CommandError(
                f"Cannot use {error.filename or 'a file'}: {error.strerror}."
            ) from None
        except (OperationalError, psycopg.OperationalError) as error:
            cause = str(error).partition("\n")[0]
            raise CommandError(f"Cannot reach PostgreSQL ({cause}).") from None
        self.stdout.write(json.dumps(result) if options["json"] else "\n".join(self.lines(result)))


class RecoveryCommand(OfflineCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("file", type=Path)
