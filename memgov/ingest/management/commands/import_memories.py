import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from rich.console import Console
from rich.progress import Progress

from memgov.ingest.importing import import_memories, read_json_lines
from tenants.actors import Actor
from tenants.commands import ServiceCommand, tenant_called

ERRORS_SHOWN = 50


class Command(ServiceCommand):
    help = "Import memories from a JSON Lines file into a tenant."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("slug", help="the tenant")
        parser.add_argument("file", type=Path, help="one JSON object on each line, in UTF-8")
        parser.add_argument("--dry-run", action="store_true", help="report, but store nothing")

    def run(self, **options: Any) -> dict[str, Any]:
        actor, path = Actor.system(tenant_called(options["slug"]), "import"), options["file"]
        try:
            with (
                Progress(console=Console(stderr=True), disable=not sys.stderr.isatty()) as progress,
                # A byte that is not UTF-8 becomes a lone surrogate, for which its line is refused.
                progress.open(
                    path,
                    "r",
                    encoding="utf-8-sig",
                    errors="surrogateescape",
                    description="Importing",
                ) as file,
            ):
                rows = read_json_lines(file)
                return asdict(import_memories(actor=actor, rows=rows, dry_run=options["dry_run"]))
        except OSError as error:
            raise CommandError(f"Cannot read {path}: {error.strerror}.") from None

    def lines(self, result: dict[str, Any]) -> list[str]:
        errors = result["errors"]
        shown = [f"line {error['line']}: {error['message']}" for error in errors[:ERRORS_SHOWN]]
        if len(errors) > ERRORS_SHOWN:
            shown.append(f"... and {len(errors) - ERRORS_SHOWN:,} more; --json lists them all.")
        counts = "{created:,} created, {reinforced:,} reinforced, {skipped:,} skipped".format(
            **result
        )
        return [*shown, f"{counts}, {len(errors):,} refused.", *result["warnings"]]
