from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from memgov.audit.verify import VerificationError, read_checkpoint, read_keys, verify_export


class Command(BaseCommand):
    help = "Check an export of the audit trail, with no database. Exits with 0 or 1."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="from GET /api/v1/audit/export")
        parser.add_argument("--keys", type=Path, required=True, help="from /.well-known/jwks.json")
        parser.add_argument("--checkpoint", type=Path, help="one that you kept from earlier")

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            keys = read_keys(options["keys"])
            if options["file"].exists() and not options["file"].is_file():
                raise VerificationError("The export is read twice, so it must be a regular file.")
            checkpoint = options["checkpoint"] and read_checkpoint(options["checkpoint"], keys)
            self.stdout.write("\n".join(verify_export(options["file"], keys, checkpoint)))
        except VerificationError as error:
            raise CommandError(f"Not verified. {error.detail}") from None
        except OSError as error:
            raise CommandError(f"Cannot read {error.filename}: {error.strerror}.") from None
