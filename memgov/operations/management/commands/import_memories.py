import json
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from django.core.management.base import CommandError, CommandParser
from django.core.serializers.json import DjangoJSONEncoder
from django.utils import timezone

from memgov.core.commands import ServiceCommand, get_tenant
from memgov.core.errors import ServiceError
from memgov.core.formats import BYTE_ORDER_MARK, csv_text
from memgov.ingest.imports.cells import ORDERS
from memgov.ingest.imports.formats import open_source
from memgov.ingest.imports.importer import Result, import_memories, preview_file
from memgov.ingest.imports.records import FORMAT_NAMES, Format, Options, Record, Source, quoted
from memgov.ingest.imports.tables import ERROR_HEADER, TARGETS
from memgov.memories.policy.models import policy_of
from tenants.actors import Actor

MAX_ERRORS_PRINTED = 50

OnResult = Callable[[Record, Result], None]


def _column(text: str) -> tuple[str, str]:
    heading, _, target = text.rpartition("=")
    if not heading or target.strip().lower() not in TARGETS:
        raise ArgumentTypeError(f"give HEADING=FIELD, with one of {', '.join(TARGETS)}")
    return heading, target.strip().lower()


def _message_with_option(error: ServiceError) -> str:
    """Return a file-level error's message, with the command-line option that would fix it."""
    for name, (message, *_) in error.errors.items():
        option = (
            "--column HEADING=FIELD, and --no-header if row 1 is data"
            if name == "column"
            else f"--{name.replace('_', '-')}"
        )
        return f"{message} Use {option}."
    return error.detail


@contextmanager
def _progress(file: IO[bytes]) -> Iterator[OnResult]:
    if not sys.stderr.isatty():
        yield lambda record, result: None
        return
    from rich.console import Console
    from rich.progress import Progress

    size = file.seek(0, 2)
    file.seek(0)
    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading", total=size)
        yield lambda record, result: bar.update(
            task, description=f"Line {record.line:,}", completed=file.tell()
        )


@contextmanager
def _rejected_rows_writer(path: Path | None, source: Source) -> Iterator[OnResult]:
    if path is None:
        yield lambda record, result: None
        return
    path.touch(mode=0o600)
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:

        def write_row(record: Record, result: Result) -> None:
            if isinstance(result, ServiceError):
                file.write(csv_text([[record.line, result.detail, *record.original]]))

        file.write(BYTE_ORDER_MARK + csv_text([[*ERROR_HEADER, *source.header]]))
        yield write_row


class Command(ServiceCommand):
    help = "Import memories from a spreadsheet, JSON, notes, an export of chats or another store."
    when_stopped = "Stopped. What was stored is kept, and the same command imports the rest."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("slug", help="the tenant")
        add("file", type=Path)
        add("--preview", action="store_true", help="show the mapping and the first rows, and stop")
        add("--dry-run", action="store_true", help="report on every row, but store nothing")
        add("--rejected", type=Path, metavar="CSV", help="write the refused rows there, with why")
        add("--format", choices=list(map(str, Format)), help="default: told from the file")
        add("--encoding", help="such as cp1252, gb18030 or utf-16 (default: UTF-8)")
        add("--subject", help="the subject of the memories that name none")
        add = parser.add_argument_group("CSV and XLSX").add_argument
        add(
            "--column",
            type=_column,
            action="append",
            metavar="HEADING=FIELD",
            help="a field of a memory, extra (kept in its metadata) or ignore; may be repeated",
        )
        add(
            "--tenant-wide",
            action="store_true",
            help="take rows whose subject is empty, and show them to every user",
        )
        add("--no-header", action="store_true", help='row 1 is data; say "column 1=content"')
        add("--date-order", choices=ORDERS, help="for dates such as 03/04/2026")
        add("--sheet", help="default: the one whose header fits best")
        add = parser.add_argument_group("LangGraph").add_argument
        add(
            "--subject-part",
            type=int,
            choices=range(21),
            metavar="N",
            help="which part of the namespace is the subject, from 1, or 0 for none",
        )
        add("--text-field", metavar="NAME", help="the field of the value that holds the text")

    def handle(self, *args: Any, **options: Any) -> None:
        self._failure = ""
        super().handle(*args, **options)
        if self._failure:
            raise CommandError(self._failure)

    def run(self, **options: Any) -> dict[str, Any]:
        actor, path = Actor.system(get_tenant(options["slug"]), "import"), options["file"]
        given = {
            f.name: options[f.name] for f in fields(Options) if options.get(f.name) is not None
        }
        read_options = Options(**given, columns=dict(options["column"] or ()))
        try:
            with path.open("rb") as opened:
                file = opened if opened.seekable() else BytesIO(opened.read())
                if options["preview"]:
                    return self._preview(actor, file, path.name, read_options)
                if (to := options["rejected"]) and to.exists() and to.samefile(path):
                    raise CommandError("--rejected would overwrite the file itself.")
                return self._import(actor, file, read_options, options)
        except OSError as error:
            verb = "write" if error.filename == str(options["rejected"]) else "read"
            raise CommandError(
                f"Cannot {verb} {error.filename or path}: {error.strerror}."
            ) from None
        except ServiceError as error:
            raise CommandError(_message_with_option(error)) from None

    def _import(
        self, actor: Actor, file: IO[bytes], read_options: Options, options: dict[str, Any]
    ) -> dict[str, Any]:
        with ExitStack() as stack:
            advance = stack.enter_context(_progress(file))
            source = open_source(file, options["file"].name, read_options)
            # Read one record first, so that an unreadable file fails before --rejected is written.
            records = chain(list(islice(source.records, 1)), source.records)
            write_rejected = stack.enter_context(_rejected_rows_writer(options["rejected"], source))

            def on_result(record: Record, result: Result) -> None:
                advance(record, result)
                write_rejected(record, result)

            report = import_memories(
                actor=actor, records=records, dry_run=options["dry_run"], on_result=on_result
            )
        if not (report.created or report.reinforced or report.skipped):
            cause = report.errors[0]["message"] if report.errors else "It has no memories in it."
            kind = FORMAT_NAMES[source.format]
            self._failure = f"Nothing could be stored from this file, read as {kind}. {cause}"
        return {**vars(report), "warnings": [*source.warnings, *report.warnings]}

    def _preview(
        self, actor: Actor, file: IO[bytes], name: str, read_options: Options
    ) -> dict[str, Any]:
        with timezone.override(policy_of(actor.tenant).zone):
            preview = preview_file(file, name, read_options)
        if preview.error or not preview.source:
            raise CommandError(preview.error and _message_with_option(preview.error))
        rows = [
            {"line": line, "error": row.detail}
            if isinstance(row, ServiceError)
            else {"line": line, "memory": json.loads(json.dumps(row, cls=DjangoJSONEncoder))}
            for line, row in preview.rows
        ]
        source = preview.source
        return {
            "format": source.format,
            "mapping": source.mapping,
            "rows": rows,
            "warnings": source.warnings,
        }

    def lines(self, result: dict[str, Any]) -> list[str]:
        if "mapping" in result:
            return [
                f"Format: {FORMAT_NAMES[result['format']]}",
                *(f"  {quoted(name)} -> {target}" for name, target in result["mapping"].items()),
                *(
                    f"line {row['line']}: "
                    + (row.get("error") or json.dumps(row["memory"], ensure_ascii=False))
                    for row in result["rows"]
                ),
                *result["warnings"],
            ]
        errors = result["errors"]
        output = [
            f"line {error['line']}: {error['message']}" for error in errors[:MAX_ERRORS_PRINTED]
        ]
        if len(errors) > MAX_ERRORS_PRINTED:
            output.append(
                f"... and {len(errors) - MAX_ERRORS_PRINTED:,} more; --rejected lists them all."
            )
        counts = "{created:,} created, {reinforced:,} reinforced, {skipped:,} skipped".format(
            **result
        )
        return [*output, f"{counts}, {len(errors):,} refused.", *result["warnings"]]
