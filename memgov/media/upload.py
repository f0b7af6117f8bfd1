"""Takes a file in: checks it, stores it, and gives it a first memory until it is read."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, cast
from uuid import UUID

from django.utils.translation import gettext as _

from memgov.audit.trail import record
from memgov.core.errors import InvalidError, QuotaExceededError
from memgov.core.inputs import NAME_LENGTH
from memgov.core.jobs.models import JobState
from memgov.core.jobs.runner import start_job
from memgov.ingest.checks import apply_key_defaults, check_allowed, people_in
from memgov.ingest.classify import analyze
from memgov.ingest.drafts import Draft, Effect
from memgov.ingest.edit import apply_changes
from memgov.ingest.write import read_and_embed, write_memories
from memgov.media import sandbox, store
from memgov.media.drafts import first_draft
from memgov.media.files import bytes_used, files_of, memories_of
from memgov.media.formats import FORMATS
from memgov.media.messages import Facts
from memgov.media.models import MediaFile, MediaLink
from memgov.media.reading import READING_JOB, new_progress
from memgov.memories.visibility import check_changeable, with_names
from memgov.search.index.embedded import Embedded
from tenants.actors import Actor
from tenants.keyring import subject_digest
from tenants.models import Tenant
from tenants.scope import current_keyring, locked, tenant_scope


def _digest(tenant: Tenant, data: bytes, draft: Draft) -> bytes:
    """Hash the bytes with all that decides who sees the file, and whose erasure reaches it."""
    subject = draft.get("subject")
    parts = [
        hashlib.sha256(data).hexdigest(),
        subject_digest(tenant, subject) if subject else [draft.get("conversation")],
        [draft.get("agent"), draft.get("speaker")],
        sorted(subject_digest(tenant, name) for name in draft.get("mentions", ())),
        sorted(map(str, draft.get("derived_from", ()))),
    ]
    return current_keyring().digest("file", json.dumps(parts))


def _check_quota(tenant: Tenant, size: int) -> None:
    if bytes_used() + size > tenant.plan.max_media_bytes:
        message = _(
            "The quota of %(quota)s bytes of files has no room for this. "
            "Erase some files' memories, or raise the quota."
        )
        raise QuotaExceededError(message % {"quota": f"{tenant.plan.max_media_bytes:,}"})


def _plain_name(name: str) -> str:
    return "".join(filter(str.isprintable, name)).strip()[:NAME_LENGTH]


def _start_job(actor: Actor, file: MediaFile) -> None:
    file.state, file.error = JobState.PENDING, ""
    file.job = start_job(actor.tenant, READING_JOB)
    file.save()


def _add_fields(actor: Actor, file: MediaFile, given: Draft) -> None:
    """Add a repeat's tags and metadata to the file's memories, as for any duplicate."""
    added = {name: v for name, v in given.get("metadata", {}).items() if name != "media"}

    def merged(tags: Sequence[str] = (), metadata: Any = None, **_: Any) -> dict[str, Any]:
        tags = list(dict.fromkeys([*tags, *given.get("tags", ())]))
        return {"tags": tags, "metadata": (metadata or {}) | added}

    if not (added or given.get("tags")):
        return
    for memory in with_names(memories_of(actor, file)):
        check_changeable(actor, memory)
        changes = merged(memory.tags, memory.metadata)
        apply_changes(actor=actor, memory=memory, changes=changes, embedded=Embedded({}))
    if file.progress:
        file.progress["fields"] |= merged(**file.progress["fields"])
        file.save(update_fields=["progress"])


def _add_caption(actor: Actor, file: MediaFile, given: Draft, **ready: Any) -> None:
    known = memories_of(actor, file).filter(media_link__number=0)
    if given["content"] not in known.values_list("content", flat=True):
        _write_first(actor, file, first_draft(file, given), **ready)


def _write_first(actor: Actor, file: MediaFile, draft: Draft, **ready: Any) -> UUID:
    [written] = write_memories(actor=actor, drafts=[draft], **ready)
    if written.effect != Effect.CREATED:
        cause = "Another memory has it. A file cannot be replaced: send the new one under a new id."
        raise InvalidError.of("external_id", cause)
    MediaLink.objects.create(memory_id=written.memory_id, file=file, number=0)
    return written.memory_id


def _sent_again(actor: Actor, file: MediaFile, given: Draft, **ready: Any) -> MediaFile:
    _add_fields(actor, file, given)
    if "content" in given:
        _add_caption(actor, file, given, **ready)
    if file.state == JobState.FAILED:
        _start_job(actor, file)
    record(actor, "media.sent_again", media=str(file.pk))
    return file


def store_file(
    *,
    actor: Actor,
    data: bytes,
    facts: Facts,
    name: str,
    fields: Mapping[str, Any],
    from_chat: bool = False,
) -> MediaFile:
    """Store a file that has been checked, and start to read it. A repeat returns the stored one.

    `fields` are those of a draft, for each of its memories. Their `content` is a caption.
    """
    with tenant_scope(actor.tenant) as tenant:
        [given] = apply_key_defaults(actor, [cast(Draft, dict(fields))])
        file = MediaFile(
            kind=FORMATS[facts["format"]].kind,
            bytes=len(data),
            name=_plain_name(name),
            digest=_digest(tenant, data, given),
            requested_by=actor.id,
            progress=new_progress(given, from_chat=from_chat),
            **facts,
        )
        draft = first_draft(file, given)
        analyses = analyze([draft])
        ready = {"analyses": analyses, "embedded": read_and_embed(analyses)}
        # Before the lock, because a bucket may be slow.
        store.save(file, data)
        is_kept = False
        try:
            with locked(tenant):
                check_allowed(actor, [draft], file.created_at, people_in([draft]))
                if stored := files_of(actor).filter(digest=file.digest).first():
                    return _sent_again(actor, stored, given, **ready)
                _check_quota(tenant, file.bytes)
                memory_id = _write_first(actor, file, draft, **ready)
                _start_job(actor, file)
                about: dict[str, Any] = {
                    "media": str(file.pk),
                    "kind": file.kind,
                    "bytes": file.bytes,
                }
                digest = subject_digest(tenant, given["subject"]) if "subject" in given else None
                record(actor, "media.added", memory=memory_id, subject_digest=digest, **about)
            is_kept = True
            return file
        finally:
            if not is_kept:
                store.delete(tenant, [file.pk])


def add_file(*, actor: Actor, data: bytes, name: str, fields: Mapping[str, Any]) -> MediaFile:
    """Check a file, and store it or refuse it."""
    sandbox.require_extra()
    return store_file(actor=actor, data=data, facts=sandbox.check(data), name=name, fields=fields)
