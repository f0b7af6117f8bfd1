"""Taking in a file. Each of its records is stored by itself, encrypted, for a worker to import."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import IO, Any

from django.utils.translation import get_language
from django.utils.translation import gettext as _

from memgov.audit.trail import record
from memgov.core.errors import InvalidError, ServiceError, TooLargeError
from memgov.core.jobs.runner import start_job
from memgov.ingest.imports.opening import open_source
from memgov.ingest.imports.previews import Preview, preview_file
from memgov.ingest.imports.records import MEGABYTE, Fields, Options, Record, Source
from memgov.ingest.uploads.models import Upload, UploadLine
from tenants.actors import Actor
from tenants.keyring import subject_digest
from tenants.models import Tenant
from tenants.scope import tenant_scope

IMPORT_JOB = "import"
MAX_RECORDS = 100_000
MAX_BYTES = 20 * MEGABYTE
# As many as a spreadsheet has, empty ones included.
MAX_LINES = 1_048_576
# A heading or a name is repeated in each of the records that it applies to.
MAX_STORED = 4 * MAX_BYTES
MAX_NAMES = 250


def _too_large() -> TooLargeError:
    message = _("Give a file of at most %s rows. For more, use the command memgov import_memories.")
    return TooLargeError(message % f"{MAX_RECORDS:,}")


def _limited(file: IO[bytes], options: Options) -> Options:
    file.seek(0)
    data = file.read(MAX_BYTES + 1)
    file.seek(0)
    if len(data) > MAX_BYTES:
        raise TooLargeError(_("Choose a file of at most 20 MB."))
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise _too_large()
    return replace(options, most_bytes=MAX_BYTES)


def _named(fields: Fields) -> Iterator[Any]:
    """Everybody whose erasure must find it."""
    about = fields.get("subject_record")
    about = about if isinstance(about, dict) else {}
    for each in (*map(fields.get, ("subject", "mentions")), *map(about.get, ("name", "aliases"))):
        yield from each[:MAX_NAMES] if isinstance(each, list) else [each]


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _line(tenant: Tenant, each: Record) -> UploadLine:
    line = UploadLine(number=each.line, original=list(map(_storable, each.original)))
    if isinstance(each.fields, ServiceError):
        line.error = _storable(each.fields.detail)
        return line
    try:
        # A lone surrogate stays as its escape, to be refused with the rest of the checks.
        text = json.dumps(each.fields, ensure_ascii=False)
        line.text = text.encode(errors="backslashreplace").decode()
    except RecursionError:
        line.error = _("It is nested too deeply.")
    for name in _named(each.fields):
        with suppress(UnicodeError):
            line.subjects += [subject_digest(tenant, str(name))] if type(name) in (str, int) else []
    return line


def read_upload(file: IO[bytes], name: str, options: Options) -> tuple[Source, list[Record]]:
    source = open_source(file, name, _limited(file, options))
    records = list(islice(source.records, MAX_RECORDS + 1))
    if len(records) > MAX_RECORDS:
        raise _too_large()
    if not records:
        raise InvalidError(_("This file has no memories in it."))
    return source, records


def preview_upload(file: IO[bytes], name: str, options: Options) -> Preview:
    try:
        return preview_file(file, name, _limited(file, options))
    except ServiceError as error:
        return Preview(refusal=error)


def start_import(
    *, actor: Actor, file: IO[bytes], name: str = "", options: Options | None = None
) -> Upload:
    source, records = read_upload(file, name, options or Options())
    with tenant_scope(actor.tenant) as tenant:
        lines, stored = [], 0
        for each in records:
            lines.append(line := _line(tenant, each))
            if (stored := stored + len(line.text) + sum(map(len, each.original))) > MAX_STORED:
                raise _too_large()
        upload = Upload.objects.create(
            job=start_job(tenant, IMPORT_JOB),
            requested_by=actor.id,
            total=len(lines),
            refused=sum(bool(line.error) for line in lines),
            layout={
                "header": source.header,
                "warnings": source.warnings,
                "language": get_language(),
            },
        )
        for line in lines:
            line.upload = upload
        UploadLine.objects.bulk_create(lines, batch_size=2000)
        record(actor, "import.started", upload=str(upload.pk), lines=len(lines), kind=source.format)
        return upload
