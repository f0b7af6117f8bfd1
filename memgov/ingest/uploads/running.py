"""An import as a job: each step writes a chunk of lines and forgets them."""

from datetime import timedelta

from django.utils import timezone, translation

from memgov.audit.trail import record
from memgov.core.errors import GoneError, ServiceError
from memgov.core.inputs import parse_json
from memgov.core.jobs.models import Job
from memgov.ingest.imports.importer import Report, import_chunk
from memgov.ingest.imports.records import Record
from memgov.ingest.uploads.models import Upload, UploadLine
from memgov.memories.policy.current import current_policy
from memgov.retention.sweep.runner import preview
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import tenant_scope

# Small, so that progress shows and other tenants' jobs get their turn.
CHUNK = 250
ERRORS_KEPT = timedelta(days=7)


def _record_of(line: UploadLine) -> Record:
    try:
        return Record(line.number, parse_json(line.text), [])
    except ServiceError as error:
        return Record(line.number, error, [])


def _import(actor: Actor, upload: Upload, lines: list[UploadLine]) -> None:
    records = list(map(_record_of, lines))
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
    upload.created += report.created
    upload.reinforced += report.reinforced
    upload.skipped += report.skipped
    upload.refused += len(refused)


def _record_end(upload: Upload, actor: Actor, action: str) -> None:
    counts = {name: getattr(upload, name) for name in ("created", "reinforced", "skipped")}
    record(actor, action, upload=str(upload.pk), errors=upload.refused, **counts)


def import_step(job: Job) -> bool:
    upload = Upload.objects.get(job=job)
    actor = Actor(job.tenant, upload.requested_by, upload.requested_by)
    waiting = UploadLine.objects.filter(upload=upload, text__isnull=False)
    if lines := list(waiting.defer("original").order_by("number", "pk")[:CHUNK]):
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


def forget_old_errors(tenant: Tenant) -> None:
    with tenant_scope(tenant):
        old = Upload.objects.filter(job__finished_at__lt=timezone.now() - ERRORS_KEPT)
        UploadLine.objects.filter(upload__in=old).delete()
        old.filter(layout__isnull=False).update(layout={})
