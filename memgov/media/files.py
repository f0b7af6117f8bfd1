"""Finds, describes, serves and exports files. Who may see one follows from its memories."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet, Sum

from memgov.audit.trail import record
from memgov.core.errors import ForbiddenError, NotFoundError
from memgov.core.formats import iso
from memgov.media import store
from memgov.media.models import MediaFile, MediaLink
from memgov.memories.models import Memory, State
from memgov.memories.serialize import masker_for
from memgov.memories.visibility import accessible_to, not_hidden, visible_to, with_names
from tenants.actors import Actor
from tenants.scope import tenant_scope

# A line of an export stays below the limit of an import.
EXPORT_PART_BYTES = 3 * 2**18


def _links(**conditions: Any) -> QuerySet[MediaLink]:
    return MediaLink.objects.filter(file=OuterRef("pk"), **conditions)


def _among(memories: QuerySet[Memory]) -> Exists:
    return Exists(memories.filter(pk=OuterRef("memory")))


def files_of(actor: Actor) -> QuerySet[MediaFile]:
    """Return the files that the actor may see.

    A file holds all that its memories say, so one memory that is hidden hides it.
    """
    return MediaFile.objects.filter(
        Exists(_links().filter(_among(visible_to(actor)))),
        ~Exists(_links().filter(~_among(accessible_to(actor)))),
    )


def files_or_failures_of(actor: Actor) -> QuerySet[MediaFile]:
    """Also return the records of files that could not be read. A bound key gets only its own."""
    failed = Q(key__isnull=True) & (Q(requested_by=actor.id) if actor.is_bound else Q())
    return files_of(actor) | MediaFile.objects.filter(failed)


def get_file(actor: Actor, file_id: UUID) -> MediaFile:
    if file := files_or_failures_of(actor).filter(pk=file_id).first():
        return file
    raise NotFoundError(f"There is no file {file_id}.")


def memories_of(actor: Actor, file: MediaFile) -> QuerySet[Memory]:
    return visible_to(actor).filter(media_link__file=file).order_by("media_link__number")


def _facts(file: MediaFile) -> dict[str, Any]:
    return {
        "id": str(file.pk),
        "kind": file.kind,
        "content_type": file.content_type,
        "bytes": file.bytes,
        "pages": file.pages,
        "seconds": file.seconds,
        "created_at": iso(file.created_at),
    }


def describe(actor: Actor, file: MediaFile) -> dict[str, Any]:
    """Serialize a file. The answer has no content, so a key that redacts gets it too."""
    memories = list(map(str, memories_of(actor, file).values_list("pk", flat=True)))
    return _facts(file) | {"state": file.state, "error": file.error or None, "memories": memories}


def bytes_used(actor: Actor | None = None) -> int:
    """Sum the tenant's files, or for a bound key those that it may see."""
    files = files_of(actor) if actor and actor.is_bound else MediaFile.objects.all()
    return int(files.aggregate(total=Sum("bytes", default=0))["total"])


def open_file(*, actor: Actor, file_id: UUID) -> tuple[MediaFile, bytes]:
    """Return a file as it was sent, and audit that."""
    with tenant_scope(actor.tenant):
        if masker_for(actor):
            raise ForbiddenError(
                "This key or the policy redacts, and a file cannot be masked.",
                code="redacting_key",
            )
        file = get_file(actor, file_id)
        if not (first := with_names(memories_of(actor, file)).first()):
            raise NotFoundError(f"The file {file_id} could not be read, and was not kept.")
        data, digest = store.load(file), first.subject_digest
        record(actor, "media.viewed", memory=first.pk, subject_digest=digest, media=str(file.pk))
        return file, data


def export_files(
    actor: Actor, memories: QuerySet[Memory], evidence: bool
) -> Iterator[dict[str, Any]]:
    """Yield the exported memories' files, each in parts.

    A file stays out if the export withholds one of its memories, unless it is `evidence`.
    """
    with tenant_scope(actor.tenant):
        files = MediaFile.objects.filter(Exists(_links().filter(_among(memories))))
        if not evidence:
            withheld = _links().filter(~_among(memories)).exclude(memory__state=State.DELETED)
            hidden = _links().filter(~_among(not_hidden()))
            files = files.filter(~Exists(withheld), ~Exists(hidden))
        ids = list(files.order_by("pk").values_list("pk", flat=True))
    for file_id in ids:
        with tenant_scope(actor.tenant):
            # Read afresh, so that what is erased meanwhile stays out.
            if not (file := files.filter(pk=file_id).first()):
                continue
            about = _facts(file) | {"name": file.name}
            try:
                data = store.load(file)
            except NotFoundError:
                data, about = b"", about | {"lost": True}
        starts = range(0, len(data) or 1, EXPORT_PART_BYTES)
        for number, start in enumerate(starts, 1):
            part = b64encode(data[start : start + EXPORT_PART_BYTES]).decode()
            yield {"media_file": about | {"part": number, "parts": len(starts), "data": part}}
