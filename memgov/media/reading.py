"""The job that reads a file, part by part, and writes what it says as memories."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, TypedDict, cast
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from memgov.audit.trail import Entry, record, record_all
from memgov.core.errors import ConflictError, InvalidError, ServiceError
from memgov.core.jobs.models import Job, JobState
from memgov.core.personal_data import stores
from memgov.ingest.classify import analyze
from memgov.ingest.drafts import Draft, parse_draft
from memgov.ingest.edit import apply_changes
from memgov.ingest.write import read_and_embed, write_memories
from memgov.knowledge.unread import start_reading
from memgov.media import sandbox, store, vision
from memgov.media.drafts import EXAMINED_CHARACTERS, drafts_of, name_id
from memgov.media.messages import Facts, Reading
from memgov.media.models import MediaFile, MediaLink, Preview
from memgov.memories.lookups import external_digest, metadata_label
from memgov.memories.models import FILE_PREFIX, Memory, State
from memgov.memories.policy.models import current_policy
from memgov.memories.quota import adjust_counts
from memgov.memories.visibility import not_hidden, with_names
from memgov.search.index.embedded import Embedded
from memgov.text.extraction.reader import Reader
from memgov.text.extraction.sensitive import is_left_out
from memgov.text.extraction.turns import Fact
from memgov.text.sentences import sentences
from tenants.actors import Actor
from tenants.scope import locked

READING_JOB, QUEUE = "media", "media"
# They are half a minute apart, which outlasts a short outage of the model hub or the bucket.
MAX_ATTEMPTS = 20


class Progress(TypedDict):
    # The caller's fields for each memory, as JSON has them.
    fields: dict[str, Any]
    from_chat: bool
    position: dict[str, Any]
    memories: int
    characters: int


def new_progress(given: Draft, *, from_chat: bool) -> Progress:
    shared = {
        name: value for name, value in given.items() if name not in ("content", "external_id")
    }
    return {
        "fields": json.loads(json.dumps(shared, default=str)),
        "from_chat": from_chat,
        "position": {},
        "memories": 0,
        "characters": 0,
    }


def _memories(file: MediaFile) -> QuerySet[Memory]:
    return with_names(not_hidden()).filter(media_link__file=file)


def _purge(actor: Actor, memories: QuerySet[Memory]) -> None:
    """Remove memories without a backup, unless a hold or a restriction keeps them."""
    free = [memory for memory in memories if not memory.frozen]
    states = [memory.state for memory in free]
    adjust_counts({state: -states.count(state) for state in states})
    for each in stores() if free else ():
        if each.purged:
            each.remove_memories([memory.pk for memory in free])
    record_all(actor, (Entry("memory.withdrawn", m.pk, m.subject_digest) for m in free))


def remove_file(actor: Actor, file: MediaFile) -> None:
    """Remove a file by removing its memories. The caller holds the tenant's lock."""
    _purge(actor, _memories(file))


def _fail(file: MediaFile, cause: str, *, keep: bool) -> None:
    """End the job. A file that is kept goes on from where it was when it is sent again."""
    actor = Actor.system(file.tenant, READING_JOB)
    with locked(actor.tenant):
        row = MediaFile.objects.filter(pk=file.pk)
        if not row.exists():
            return
        if not keep:
            remove_file(actor, file)
        ending = {"state": JobState.FAILED, "error": cause, "job": None}
        if not row.update(**ending):
            kept = {name: getattr(file, name) for name in ("id", "kind", "format", "requested_by")}
            MediaFile.objects.create(bytes=0, **kept, **ending)
        record(actor, "media.failed", media=str(file.pk))


def _check_policy(reading: Reading) -> None:
    """Refuse a chat's file that holds what extraction would leave out."""
    if never_store := current_policy().never_store:
        parts = (s.written for each in reading["passages"] for s in sentences(each["text"]))
        if any(is_left_out(Reader(), Fact(part, 0), never_store) for part in parts):
            raise InvalidError("This file holds something that the policy never stores.")


def _drafts(file: MediaFile, progress: Progress, reading: Reading) -> list[Draft]:
    fields = {**progress["fields"], "content": "-"}
    link_speaker = fields.pop("link_speaker", True)
    given, drafts = {**parse_draft(fields), "link_speaker": link_speaker}, list[Draft]()
    for passage in reading["passages"]:
        examine = progress["characters"] < EXAMINED_CHARACTERS
        progress["characters"] += len(passage["text"])
        for draft in drafts_of(file, given, passage, examine=examine):
            progress["memories"] += 1
            draft["external_id"] = f"{FILE_PREFIX}{file.pk}:{progress['memories']}"
            drafts.append(draft)
    return drafts


def _place(content: str, metadata: Mapping[str, Any]) -> str:
    return json.dumps([content, metadata["media"].get("page"), metadata["media"].get("start")])


def _without_file(file: MediaFile) -> dict[str, Memory]:
    """Find the owner's memories that were read from a file that is gone, by their `_place`.

    An erasure of one page leaves such memories, and so does an import.
    """
    first = _memories(file).filter(media_link__number=0).earliest("pk")
    same = {name: getattr(first, name) for name in ("subject", "agent", "conversation")}
    left = not_hidden().filter(
        labels__contains=[metadata_label("media.kind", file.kind)], media_link=None, **same
    )
    return {
        _place(memory.content, memory.metadata): memory
        for memory in with_names(left).exclude(state=State.DELETED)
        if memory.is_from_file and memory.speaker == first.speaker and not memory.is_restricted
    }


def _write(actor: Actor, file: MediaFile, drafts: list[Draft], **ready: Any) -> list[UUID]:
    """Write the drafts, and return their ids. One that lost its file points to this one instead."""
    left, ids = _without_file(file), dict[int, UUID]()
    for index, draft in enumerate(drafts):
        if memory := left.pop(_place(draft["content"], draft["metadata"]), None):
            changes = {"metadata": memory.metadata | draft["metadata"]}
            apply_changes(actor=actor, memory=memory, changes=changes, embedded=Embedded({}))
            ids[index] = memory.pk
    if new := {index: draft for index, draft in enumerate(drafts) if index not in ids}:
        written = write_memories(
            actor=actor, drafts=list(new.values()), arrived_at=file.created_at, **ready
        )
        ids |= {index: each.memory_id for index, each in zip(new, written, strict=True)}
    return [ids[index] for index in range(len(drafts))]


def _check_still_wanted(file: MediaFile) -> None:
    links = MediaLink.objects.filter(file=file)
    first = _memories(file).filter(media_link__number=0).exclude(state=State.DELETED)
    if not first.exists() or links.filter(memory__concealment__isnull=False).exists():
        raise ConflictError("One of its memories was deleted or erased while it was being read.")


def _finish(actor: Actor, file: MediaFile, progress: Progress) -> None:
    if progress["memories"]:
        first = _memories(file).filter(media_link__number=0, version=1, derivatives=None)
        if MediaLink.objects.filter(file=file, number__gt=0).exists():
            _purge(actor, first.filter(external_digest=external_digest(name_id(file))))
    file.state, file.progress, file.job = JobState.DONE, {}, None
    start_reading()
    record(actor, "media.read", media=str(file.pk), memories=progress["memories"])


def save_reading(file: MediaFile, reading: Reading) -> bool:
    """Write a part's memories and previews, and return whether the whole file has been read."""
    actor = Actor(file.tenant, file.requested_by, file.requested_by)
    progress = cast(Progress, dict(file.progress))
    drafts, number = _drafts(file, progress, reading), file.progress["memories"] + 1
    is_long = progress["characters"] > 2 * EXAMINED_CHARACTERS
    # A long file is found by its pages' words and vectors first. Jobs add the rest.
    analyses = analyze(drafts, defer=is_long)
    embedded = read_and_embed(analyses, Embedded.of(list(analyses), defer_passages=is_long))
    with transaction.atomic(), locked(actor.tenant):
        _check_still_wanted(file)
        if MediaFile.objects.get(pk=file.pk).progress != file.progress:
            # It was sent again with more tags or metadata, which these drafts lack.
            return False
        ids = _write(actor, file, drafts, analyses=analyses, embedded=embedded, is_import=True)
        places = (draft["metadata"]["media"] for draft in drafts)
        MediaLink.objects.bulk_create(
            MediaLink(
                memory_id=memory_id,
                file=file,
                number=number + index,
                page=place.get("page"),
                start=place.get("start"),
            )
            for index, (memory_id, place) in enumerate(zip(ids, places, strict=True))
        )
        Preview.objects.bulk_create(
            Preview(
                file=file,
                jpeg=each["jpeg"],
                vector=each["vector"],
                clip_vector=each.get("clip_vector", ""),
                **each["place"],
            )
            for each in reading["pictures"]
        )
        file.state, file.progress = JobState.RUNNING, progress | {"position": reading["next"]}
        if reading["next"] is None:
            _finish(Actor.system(actor.tenant, READING_JOB), file, progress)
        file.save(update_fields=["state", "progress", "job"])
    return reading["next"] is None


def _read_next(file: MediaFile) -> Reading:
    facts = cast(Facts, {"format": file.format, "pages": file.pages, "seconds": file.seconds})
    reading = sandbox.read(store.load(file), facts, file.progress["position"])
    if file.progress["from_chat"]:
        _check_policy(reading)
    vision.add_descriptions(reading)
    return reading


def reading_step(job: Job) -> bool:
    """Read the next part of the job's file, and return whether that was the last."""
    if not (file := MediaFile.objects.filter(job=job).first()):
        return True
    file.tenant, is_readable = job.tenant, True
    try:
        _check_still_wanted(file)
        is_readable = False
        reading = _read_next(file)
        is_readable = True
        return save_reading(file, reading)
    except ServiceError as error:
        if error.status != HTTPStatus.SERVICE_UNAVAILABLE:
            _fail(file, error.detail, keep=is_readable)
            return True
        if job.attempts + 1 < MAX_ATTEMPTS:
            raise
        _fail(file, error.detail, keep=True)
        return True


def reading_failed(job: Job) -> None:
    if file := MediaFile.objects.filter(job=job).first():
        file.tenant = job.tenant
        _fail(file, f"Reading it failed ({job.error}). Send it again to try again.", keep=True)
