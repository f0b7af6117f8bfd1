"""Tries every row of an upload without importing it: at once, or in a job if that takes long."""

from collections.abc import Sequence
from contextlib import suppress
from typing import IO, NamedTuple

from django.conf import settings
from django.db import transaction
from django.utils import translation
from redis import Redis, RedisError

from memgov.core.errors import ServiceError
from memgov.core.jobs.models import Job
from memgov.core.jobs.runner import start_job
from memgov.core.sql import fetch
from memgov.ingest.imports.chat_facts import is_chat
from memgov.ingest.imports.importer import CHUNK, Result, import_memories
from memgov.ingest.imports.records import Options, Record
from memgov.ingest.uploads.job import read_upload, record_of, store_upload
from memgov.ingest.uploads.models import Upload, UploadLine
from memgov.retention.forecast.sweeps import is_small
from tenants.actors import Actor
from tenants.scope import tenant_scope

CHECK_JOB = "import_check"
MAX_CHECKED_AT_ONCE = 500
PROGRESS_SECONDS = 3600

# It names the schema, because a dry run works on a copy of the table.
_IS_WANTED = """
SELECT EXISTS (SELECT FROM public.uploads_uploadline WHERE upload_id = %(id)s AND text IS NOT NULL)
"""


class _AbandonedError(Exception):
    """A later upload has taken this check's place."""


class Check(NamedTuple):
    """What importing a file would do."""

    created: int
    reinforced: int
    skipped: int
    # Each refused row's line and cause.
    errors: Sequence[tuple[int, str]]


def check_upload(*, actor: Actor, file: IO[bytes], name: str, options: Options) -> Check | Upload:
    """Return what importing the file would do, or the upload whose job is finding that out."""
    source, records = read_upload(file, name, options)
    with tenant_scope(actor.tenant) as tenant, transaction.atomic():
        is_quick = len(records) <= MAX_CHECKED_AT_ONCE and not any(map(is_chat, records))
        if is_quick and is_small(tenant):
            report = import_memories(actor=actor, records=records, dry_run=True)
            errors = [(error["line"], error["message"]) for error in report.errors]
            return Check(report.created, report.reinforced, report.skipped, errors)
        unquoted = [record._replace(original=[]) for record in records]
        return store_upload(actor, start_job(tenant, CHECK_JOB), source, unquoted, dry_run=True)


def result_of(upload: Upload) -> Check:
    refused = UploadLine.objects.filter(upload=upload, error__isnull=False).order_by("number", "pk")
    errors = [(number, str(error)) for number, error in refused.values_list("number", "error")]
    return Check(upload.created, upload.reinforced, upload.skipped, errors)


def _redis() -> Redis:
    client: Redis = Redis.from_url(settings.REDIS_URL, socket_timeout=1, socket_connect_timeout=1)
    return client


def rows_checked(upload: Upload) -> int:
    """Return a running check's progress. It is in Redis, since the check commits nothing."""
    with suppress(RedisError), _redis() as client:
        return int(client.get(f"import-check:{upload.pk}") or 0)
    return 0


def check_step(job: Job) -> bool:
    """Check all lines in one step, since each row's effect depends on those before it."""
    upload = Upload.objects.get(job=job)
    waiting = UploadLine.objects.filter(upload=upload, text__isnull=False)
    lines, results = list(waiting.order_by("number", "pk")), list[Result]()

    def note(_record: Record, result: Result) -> None:
        results.append(result)
        if len(results) % CHUNK == 0:
            if not fetch(_IS_WANTED, {"id": upload.pk})[0][0]:
                raise _AbandonedError
            with suppress(RedisError), _redis() as client:
                client.set(f"import-check:{upload.pk}", len(results), ex=PROGRESS_SECONDS)

    actor = Actor(job.tenant, upload.requested_by, upload.requested_by)
    try:
        if not lines and upload.refused < upload.total:
            raise _AbandonedError
        with translation.override(upload.layout.get("language")):
            records = map(record_of, lines)
            report = import_memories(actor=actor, records=records, dry_run=True, on_result=note)
    except _AbandonedError:
        UploadLine.objects.filter(upload=upload).delete()
        upload.delete()
        return True
    for line, result in zip(lines, results, strict=True):
        if isinstance(result, ServiceError):
            UploadLine.objects.filter(pk=line.pk).update(text="", error=result.detail)
    waiting.delete()
    upload.created, upload.reinforced = report.created, report.reinforced
    upload.skipped, upload.refused = report.skipped, upload.refused + len(report.errors)
    upload.save(update_fields=["created", "reinforced", "skipped", "refused"])
    return True


def check_failed(job: Job) -> None:
    UploadLine.objects.filter(upload__job=job).delete()
