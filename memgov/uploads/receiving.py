"""Taking in a JSON Lines file. Each line is stored by itself, encrypted, for a worker to import."""

from io import StringIO, TextIOWrapper
from typing import IO

from django.utils.translation import gettext as _

from memgov.audit.trail import record
from memgov.ingest.importing import read_json_lines
from memgov.jobs.runner import start_job
from memgov.uploads.models import Upload, UploadLine
from tenants.actors import Actor
from tenants.errors import InvalidError, ServiceError
from tenants.inputs import parse_json
from tenants.keyring import subject_digest
from tenants.scope import tenant_scope

IMPORT_JOB = "import"
MAX_LINES = 100_000


def _line(upload: Upload, number: int, text: str) -> UploadLine:
    line = UploadLine(upload=upload, number=number)
    try:
        fields = {name.strip().lower(): value for name, value in parse_json(text.encode()).items()}
        named = [fields.get("subject"), *(fields.get("mentions") or ())]
        line.subjects = [subject_digest(upload.tenant, str(n)) for n in named if n is not None]
    except (InvalidError, AttributeError, TypeError, UnicodeError):
        # No erasure could tell whose this line is, so it is refused now and never stored.
        ((_number, draft),) = read_json_lines(StringIO(text))
        if isinstance(draft, ServiceError):
            line.error = draft.detail
            return line
    line.text = text
    return line


def start_import(*, actor: Actor, file: IO[bytes]) -> Upload:
    # A byte that is not UTF-8 becomes a lone surrogate, for which its line is refused.
    reader = TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
    texts = [(number, text) for number, text in enumerate(reader, 1) if text.strip()]
    if not 0 < len(texts) <= MAX_LINES:
        raise InvalidError.of("file", _("Give a file of 1 to %s lines.") % f"{MAX_LINES:,}")
    with tenant_scope(actor.tenant) as tenant:
        upload = Upload(
            tenant=tenant,
            job=start_job(tenant, IMPORT_JOB),
            requested_by=actor.id,
            total=len(texts),
        )
        lines = [_line(upload, number, text) for number, text in texts]
        upload.refused = sum(bool(line.error) for line in lines)
        upload.save()
        UploadLine.objects.bulk_create(lines, batch_size=2000)
        record(actor, "import.started", upload=str(upload.pk), lines=upload.total)
        return upload
