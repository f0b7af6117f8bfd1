"""Streams exports as JSON Lines that can be imported again. No file is written."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any
from uuid import UUID

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from memgov.audit.trail import record
from memgov.compliance.access_requests import AccessRequest, Item, access_request
from memgov.compliance.erasure_scope import notes_about, readable_versions
from memgov.compliance.holds import get_hold, held_memories
from memgov.compliance.identity import aliases_of, require_unbound
from memgov.compliance.models import Alias
from memgov.compliance.subjects import get_subject
from memgov.core.errors import ConflictError
from memgov.core.formats import iso
from memgov.core.personal_data import among, stores, subject_stores
from memgov.knowledge.profiles.profile import Interest, profile_of
from memgov.memories.models import Memory, Subject, Version
from memgov.memories.serialize import Document, require_unredacted, serialize_for
from memgov.memories.sharing.consents import all_consents, consents_of
from memgov.memories.visibility import accessible_to, not_hidden, owned_by, with_names
from tenants.actors import Actor
from tenants.scope import tenant_scope

CHUNK = 500
MEDIA_TYPE = "application/x-ndjson"


def export_documents(
    actor: Actor, memories: Sequence[Memory], *, evidence: bool = False
) -> list[Document]:
    """Serialize memories with their earlier versions.

    `evidence` includes the versions that await erasure.
    """
    earlier = defaultdict(list)
    versions = Version.objects.all() if evidence else readable_versions()
    versions = versions.filter(memory__in=among([memory.pk for memory in memories]))
    for version in versions.order_by("number"):
        fields = {
            "version": version.number,
            "created_at": iso(version.created_at),
            "valid_from": iso(version.valid_from),
            **version.fields,
        }
        earlier[str(version.memory_id)].append(fields)
    documents = serialize_for(actor, memories)
    for document in documents:
        if document["id"] in earlier:
            document["earlier_versions"] = earlier[document["id"]]
    return documents


def _lines(documents: Iterable[Document]) -> str:
    return "".join(
        json.dumps(each, ensure_ascii=False, cls=DjangoJSONEncoder) + "\n" for each in documents
    )


def _subject_fields(subject: Subject) -> Document:
    details = {"restricted": subject.restricted, "profiling": subject.profiling}
    return {"name": subject.name, "created_at": iso(subject.created_at), **details}


def _subject_records(subjects: QuerySet[Subject]) -> dict[int, Document]:
    """Return the import records of the subjects with aliases, consents or a limit on their use."""
    marked = Q(restricted=True) | Q(profiling=False) | Q(pk__in=Alias.objects.values("subject"))
    marked |= Q(pk__in=all_consents().values("content_object"))
    return {
        subject.pk: {
            **_subject_fields(subject),
            "aliases": aliases_of(subject),
            "consents": consents_of(subject),
        }
        for subject in subjects.filter(marked, erased_at=None)
    }


def _attach_subjects(
    documents: Sequence[Document], memories: Sequence[Memory], subjects: QuerySet[Subject]
) -> None:
    """Attach each subject's record to their first memory in the chunk.

    An import then applies a restriction no later than that memory.
    """
    owners = {str(memory.pk): memory.subject_id for memory in memories}
    records = _subject_records(subjects.filter(pk__in=set(owners.values())))
    for document in documents:
        if subject_data := records.pop(owners[document["id"]] or 0, None):
            document["subject_record"] = subject_data


def _chunks(
    actor: Actor,
    memories: QuerySet[Memory],
    first: Document,
    subjects: QuerySet[Subject],
    *,
    evidence: bool = False,
) -> Iterator[str]:
    """Stream the memories, with the records of those of their subjects that are in `subjects`.

    Each chunk is read afresh, so what is erased meanwhile stays out, unless it is `evidence`.
    """
    rest = memories
    while True:
        with tenant_scope(actor.tenant):
            ids = list(rest.order_by("pk").values_list("pk", flat=True)[:CHUNK])
            readable = Memory.objects.all() if evidence else not_hidden()
            chunk = list(with_names(readable).filter(pk__in=among(ids)).order_by("pk"))
            documents = export_documents(actor, chunk, evidence=evidence)
            _attach_subjects(documents, chunk, subjects)
        if documents:
            documents[0], first = documents[0] | first, {}
            yield _lines(documents)
        if len(ids) < CHUNK:
            break
        rest = memories.filter(pk__gt=ids[-1])
    if first:
        yield _lines([first])
    for store in stores():
        for document in store.export(actor, memories, evidence) if store.export else ():
            yield _lines([document])


def _subjects_without_memories(actor: Actor) -> Iterator[str]:
    after = 0
    while True:
        with tenant_scope(actor.tenant):
            without_memories = Subject.objects.exclude(
                Exists(not_hidden().filter(subject=OuterRef("pk")))
            )
            ids = list(
                without_memories.filter(pk__gt=after)
                .order_by("pk")
                .values_list("pk", flat=True)[:CHUNK]
            )
            records = _subject_records(Subject.objects.filter(pk__in=ids))
        if records:
            yield _lines({"subject_record": each} for each in records.values())
        if len(ids) < CHUNK:
            return
        after = ids[-1]


def _export(actor: Actor, memories: QuerySet[Memory], action: str, **data: Any) -> Iterator[str]:
    require_unredacted(actor)
    with tenant_scope(actor.tenant):
        record(actor, action, count=memories.count(), **data)
        subjects = Subject.objects.none() if actor.is_bound else Subject.objects.all()
    return _chunks(actor, memories, {}, subjects)


def export_memories(*, actor: Actor, memories: QuerySet[Memory]) -> Iterator[str]:
    """Audit the export, and return its lines. The iterator needs no open transaction."""
    return _export(actor, memories, "memories.exported")


def export_tenant(*, actor: Actor) -> Iterator[str]:
    """Export every memory in every state, including backups and restricted subjects' memories."""
    with tenant_scope(actor.tenant):
        if actor.is_bound:
            return _export(actor, accessible_to(actor), "tenant.exported")
        memories = _export(actor, not_hidden(), "tenant.exported")
        return chain(memories, _subjects_without_memories(actor))


def subject_record(subject: Subject) -> Document:
    """Return the data stored about the subject, apart from memories."""
    held = {store.name: store.export(subject) for store in subject_stores() if store.export}
    return _subject_fields(subject) | held


def _edited_line(item: Item, text: str, request: AccessRequest) -> Document:
    """Export only the officer's text, because any other field may concern the other person."""
    memory = Memory.objects.select_related("subject").get(pk=item.id)
    own = memory.subject if memory.subject in request.subjects else request.subjects[0]
    line = {"id": str(memory.pk), "content": text, "subject": own and own.name}
    return line | {"state": memory.state, "created_at": iso(memory.created_at)}


def _access_record(actor: Actor, request: AccessRequest) -> Document:
    """Describe the person apart from memories, and list what is withheld."""
    excluded = {item.id: item for item in request.to_review if item.status != "released"}
    hidden = set(map(str, excluded))
    first, *others = records = [subject_record(subject) for subject in request.subjects]
    for each, subject in zip(records, request.subjects, strict=True):
        profile = profile_of(actor, subject, without=list(excluded))
        history = [vars(day) for day in profile.history() if day.similarity is not None]
        each["profile"] = {"interests": list(map(Interest.document, profile.interests))}
        each["profile"]["history"] = history
        each["facts"] = [fact for fact in each["facts"] if fact["memory"] not in hidden]
    notes = {note.pk: note.text for note in request.in_scope.notes() if note.pk not in excluded}
    for item in request.to_review:
        if item.kind == "note" and item.release:
            notes[item.id] = item.release.text or item.content
    return first | {
        "alias_records": others,
        "notes": [{"id": pk, "text": text} for pk, text in notes.items()],
        **{
            status: [
                {"id": item.id, "kind": item.kind, "cause": item.cause}
                for item in excluded.values()
                if item.status == status
            ]
            for status in ("withheld", "edited")
        },
    }


def _access_export(actor: Actor, name: str) -> Iterator[str]:
    request = access_request(actor=actor, name=name)
    items = [item for item in request.to_review if item.kind == "memory"]
    released = Memory.objects.filter(pk__in=[i.id for i in items if i.status == "released"])
    theirs = request.in_scope.memories().exclude(pk__in=among([item.id for item in items]))
    memories = (theirs | released).filter(concealment=None)
    edited = [
        _edited_line(item, item.release.text, request)
        for item in items
        if item.release and item.release.text
    ]
    first = {"subject_record": _access_record(actor, request)}
    record(
        actor,
        "subject.exported",
        subject_digest=request.subjects[0].digest,
        count=memories.count() + len(edited),
        withheld=len(first["subject_record"]["withheld"]),
    )
    subjects = Subject.objects.filter(pk__in=request.in_scope.subjects)
    return chain(_chunks(actor, memories, first, subjects), [_lines(edited)] if edited else [])


def export_subject(*, actor: Actor, name: str) -> Iterator[str]:
    """Export what belongs to a person, except what `access_requests` withholds.

    A bound key gets only the memories that it owns.
    """
    require_unredacted(actor)
    with tenant_scope(actor.tenant):
        if not actor.is_bound:
            return _access_export(actor, name)
        subject = get_subject(actor, name)
        memories = accessible_to(actor).filter(owned_by(actor), subject=subject)
        return _export(actor, memories, "subject.exported", subject_digest=subject.digest)


def export_hold(*, actor: Actor, hold_id: UUID) -> Iterator[str]:
    """Export all that a hold preserves, also what an erasure or a restriction hides."""
    require_unbound(actor)
    require_unredacted(actor)
    with tenant_scope(actor.tenant):
        hold = get_hold(hold_id)
        if hold.released_at:
            raise ConflictError(_("This hold was released."), code="wrong_state")
        memories = held_memories(hold)
        subjects = Subject.objects.filter(digest__in=hold.digests).order_by("pk")
        details = {
            "id": hold.pk,
            "reason": hold.reason,
            "placed_at": iso(hold.placed_at),
            "subjects": [subject_record(subject) for subject in subjects],
            "notes": list(notes_about(memories, hold.digests).values("id", "text")),
        }
        digest = hold.digests[0] if hold.digests else None
        count = memories.count()
        record(actor, "hold.exported", subject_digest=digest, hold=str(hold.pk), count=count)
        return _chunks(actor, memories, {"hold": details}, subjects.none(), evidence=True)
