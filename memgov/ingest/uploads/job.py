"""Stores an uploaded file's records, encrypted, and imports them in a background job."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from typing import IO, Any

from django.db import transaction
from django.db.models import Min
from django.utils import timezone, translation
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from memgov.audit.trail import record
from memgov.core.errors import GoneError, InvalidError, ServiceError, TooLargeError
from memgov.core.inputs import parse_json
from memgov.core.jobs.models import Job
from memgov.core.jobs.runner import start_job
from memgov.ingest.imports.chat_facts import is_chat
from memgov.ingest.imports.formats import open_source
from memgov.ingest.imports.importer import Preview, Report, import_chunk, preview_file
from memgov.ingest.imports.records import MEGABYTE, Fields, Options, Record, Source
from memgov.ingest.uploads.models import Upload, UploadLine
from memgov.knowledge.unread import start_reading
from memgov.memories.policy.models import current_policy
from memgov.retention.forecast.sweeps import preview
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

# Small, so that progress shows and other tenants' jobs get their turn.
CHUNK = 250
ERRORS_KEPT = timedelta(days=7)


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
    return replace(options, max_bytes=MAX_BYTES)


def _subject_names(fields: Fields) -> Iterator[Any]:
    """Yield the names of all subjects whose erasure must find this record."""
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
    for name in _subject_names(each.fields):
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
        return Preview(error=error)


def store_upload(
    actor: Actor, job: Job, source: Source, records: list[Record], *, dry_run: bool = False
) -> Upload:
    """Store the records for the job. This ends the actor's earlier checks, which nobody awaits."""
    checks = Upload.objects.filter(dry_run=True, requested_by=actor.id)
    UploadLine.objects.filter(upload__in=checks, text__isnull=False).delete()
    lines, stored = [], 0
    for each in records:
        lines.append(line := _line(actor.tenant, each))
        if (stored := stored + len(line.text) + sum(map(len, each.original))) > MAX_STORED:
            raise _too_large()
    upload: Upload = Upload.objects.create(
        job=job,
        requested_by=actor.id,
        dry_run=dry_run,
        total=len(lines),
        refused=sum(bool(line.error) for line in lines),
        layout={"header": source.header, "warnings": source.warnings, "language": get_language()},
    )
    for line in lines:
        line.upload = upload
    UploadLine.objects.bulk_create(lines, batch_size=2000)
    return upload


def start_import(
    *, actor: Actor, file: IO[bytes], name: str = "", options: Options | None = None
) -> Upload:
    source, records = read_upload(file, name, options or Options())
    with tenant_scope(actor.tenant) as tenant, transaction.atomic():
        upload = store_upload(actor, start_job(tenant, IMPORT_JOB), source, records)
        data: dict[str, Any] = {
            "upload": str(upload.pk),
            "lines": upload.total,
            "kind": source.format,
        }
        record(actor, "import.started", **data)
        return upload


def record_of(line: UploadLine) -> Record:
    try:
        return Record(line.number, parse_json(line.text), [])
    except ServiceError as error:
        return Record(line.number, error, [])


def _import(actor: Actor, upload: Upload, lines: list[UploadLine]) -> None:
    records = list(map(record_of, lines))
    results = import_chunk(actor=actor, records=records, arrived_at=upload.created_at)
    report, refused = Report(), []
    for line, result in zip(lines, results, strict=True):
        report.note(line.number, result)
        if isinstance(result, ServiceError):
            row = UploadLine.objects.filter(pk=line.pk)
            row.update(text="", error=result.detail)
            if isinstance(result, GoneError):
                # What was erased must not come back as a refused row.
                row.update(original=[])
            refused.append(line.pk)
    UploadLine.objects.filter(pk__in={line.pk for line in lines}.difference(refused)).delete()
    # A chat counts as each of its facts.
    upload.total += sum(len(result) - 1 for result in results if isinstance(result, list))
    upload.created += report.created
    upload.reinforced += report.reinforced
    upload.skipped += report.skipped
    upload.refused += len(refused)


def _record_end(upload: Upload, actor: Actor, action: str) -> None:
    start_reading()
    counts = {name: getattr(upload, name) for name in ("created", "reinforced", "skipped")}
    record(actor, action, upload=str(upload.pk), errors=upload.refused, **counts)


def import_step(job: Job) -> bool:
    """Import and delete the upload's next chunk of lines. Return whether the job is finished."""
    upload = Upload.objects.get(job=job)
    actor = Actor(job.tenant, upload.requested_by, upload.requested_by)
    waiting = UploadLine.objects.filter(upload=upload, text__isnull=False)
    waiting = waiting.defer("original").order_by("number", "pk")
    # A step keeps the tenant's lock to its end, so it must not extract from a second chat.
    has_chats = any(is_chat(record_of(line)) for line in waiting[:1])
    if lines := list(waiting[: 1 if has_chats else CHUNK]):
        with translation.override(upload.layout.get("language")):
            _import(actor, upload, lines)
    else:
        # Lines that an erasure took out of the file.
        upload.skipped += upload.total - upload.done
        upload.next_sweep = preview(current_policy()).counts if upload.created else {}
        _record_end(upload, actor, "import.finished")
    upload.save()
    return not lines


def import_failed(job: Job) -> None:
    upload = Upload.objects.get(job=job)
    UploadLine.objects.filter(upload=upload, text__isnull=False).delete()
    _record_end(upload, Actor.system(job.tenant, "import"), "import.failed")


def forget_old_errors(tenant: Tenant) -> datetime | None:
    """Delete the refused lines that are too old, and return when the next ones will be."""
    with tenant_scope(tenant):
        cutoff = timezone.now() - ERRORS_KEPT
        old = Upload.objects.filter(job__finished_at__lt=cutoff)
        UploadLine.objects.filter(upload__in=old).delete()
        old.filter(layout__isnull=False).update(layout={})
        kept = Upload.objects.filter(job__finished_at__gte=cutoff)
        oldest: datetime | None = kept.aggregate(at=Min("job__finished_at"))["at"]
        return oldest and oldest + ERRORS_KEPT
