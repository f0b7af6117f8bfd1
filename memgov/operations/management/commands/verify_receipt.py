from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from memgov.audit.verify import VerificationError, read_keys, verify_jws
from memgov.compliance.receipts import KIND
from memgov.core.errors import InvalidError
from memgov.core.inputs import parse_json


def _verified(saved: bytes, keys: Any) -> dict[str, Any]:
    if not saved.startswith(b"{"):
        return verify_jws(saved.decode(errors="replace"), keys, kind=KIND)
    document = parse_json(saved)
    statement = verify_jws(str(document.get("jws")), keys, kind=KIND)
    if document.get("receipt", statement) != statement:
        raise VerificationError("Its `receipt` is not what its `jws` says: it was altered.")
    return statement


class Command(BaseCommand):
    help = "Check the signature of an erasure's receipt. Needs no database."
    requires_system_checks = ()
    needs_instance = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="the receipt as JSON, or its JWS alone")
        parser.add_argument(
            "--keys", type=Path, required=True, help="a copy of /.well-known/jwks.json"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            receipt = _verified(options["file"].read_bytes().strip(), read_keys(options["keys"]))
        except OSError as error:
            raise CommandError(f"Cannot read {error.filename}: {error.strerror}.") from None
        except InvalidError as error:
            raise CommandError(f"The receipt is not valid. {error.detail}") from None
        self.stdout.write(
            "Valid: receipt {number} of erasure {erasure}, issued {issued_at}.\n"
            "Outcome: {outcome}.".format(**receipt)
        )
        for store in receipt["stores"]:
            self.stdout.write("  {store}: {removed:,} {level}".format(**store))
        for part in ("scrub", "retained", "not_done", "out_of_reach"):
            for item in receipt.get(part, ()):
                self.stdout.write(f"{part.replace('_', ' ').capitalize()}: {item['why']}")
