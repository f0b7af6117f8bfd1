"""Exports as JSON Lines that import again. They stream, and leave no file behind."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Exists, OuterRef, Q, QuerySet

from memgov.audit.trail import record
from memgov.compliance.identity import aliases_of, identify, is_bound
from memgov.compliance.models import Alias
from memgov.compliance.subjects import get_subject
from memgov.memories.documents import Document, describe_for, iso
from memgov.memories.models import Memory, Mention, Subject, Version
from memgov.memories.registry import among, subject_stores
from memgov.memories.visibility import owned_by, reachable_by, unconcealed, with_names
from memgov.redaction.output import require_unredacted
from memgov.sharing.consents import all_consents, consents_of
from tenants.actors import Actor
from tenants.scope import tenant_scope

CHUNK = 500
MEDIA_TYPE = "application/x-ndjson"


def _documents(actor: Actor, memories: Sequence[Memory]) -> list[Document]:
    earlier = defaultdict(list)
    versions = Version.objects.filter(memory__in=among([memory.pk for memory in memories]))
    for version in versions.order_by("number"):
        said = {"version": version.number, "created_at": iso(version.created_at), **version.fields}
        earlier[str(version.memory_id)].append(said)
    documents = describe_for(actor, memories)
    for document in documents:
        if document["id"] in earlier:
            document["earlier_versions"] = earlier[document["id"]]
    return documents


def _lines(documents: Iterable[Document]) -> str:
    return "".join(
        json.dumps(each, ensure_ascii=False, cls=DjangoJSONEncoder) + "\n" for each in documents
    )


def _facts(subject: Subject) -> Document:
    facts = {"created_at": iso(subject.created_at), "restricted": subject.restricted}
    return {"name": subject.name, **facts}


def _governed(subjects: QuerySet[Subject]) -> dict[int, Document]:
    """What an import needs of those that have aliases, a restriction or consents."""
    marked = Q(restricted=True) | Q(pk__in=Alias.objects.values("subject"))
    marked |= Q(pk__in=all_consents().values("content_object"))
    return {
        subject.pk: {
            **_facts(subject),
            "aliases": aliases_of(subject),
            "consents": consents_of(subject),
        }
        for subject in subjects.filter(marked, erased_at=None)
    }


def _attach_subjects(documents: Sequence[Document], memories: Sequence[Memory]) -> None:
    """To the first memory of each in the chunk, so that a restriction arrives no later than it."""
    owners = {str(memory.pk): memory.subject_id for memory in memories}
    records = _governed(Subject.objects.filter(pk__in=set(owners.values())))
    for document in documents:
        if governed := records.pop(owners[document["id"]] or 0, None):
            document["subject_record"] = governed


def _chunks(actor: Actor, memories: QuerySet[Memory], first: Document) -> Iterator[str]:
    """Each chunk is read afresh, so what is erased meanwhile stays out."""
    rest = memories
    while True:
        with tenant_scope(actor.tenant):
            ids = list(rest.order_by("pk").values_list("pk", flat=True)[:CHUNK])
            chunk = list(with_names(unconcealed()).filter(pk__in=among(ids)).order_by("pk"))
            documents = _documents(actor, chunk)
            if not is_bound(actor):
                _attach_subjects(documents, chunk)
        if documents:
            documents[0], first = documents[0] | first, {}
            yield _lines(documents)
        if len(ids) < CHUNK:
            break
        rest = memories.filter(pk__gt=ids[-1])
    if first:
        yield _lines([first])


def _subjects_without_memories(actor: Actor) -> Iterator[str]:
    after = 0
    while True:
        with tenant_scope(actor.tenant):
            bare = Subject.objects.exclude(Exists(unconcealed().filter(subject=OuterRef("pk"))))
            ids = list(
                bare.filter(pk__gt=after).order_by("pk").values_list("pk", flat=True)[:CHUNK]
            )
            records = _governed(Subject.objects.filter(pk__in=ids))
        if records:
            yield _lines({"subject_record": each} for each in records.values())
        if len(ids) < CHUNK:
            return
        after = ids[-1]


def _export(
    actor: Actor, memories: QuerySet[Memory], action: str, first: Document, **data: Any
) -> Iterator[str]:
    require_unredacted(actor)
    with tenant_scope(actor.tenant):
        record(actor, action, count=memories.count(), **data)
    return _chunks(actor, memories, first)


def export_memories(*, actor: Actor, memories: QuerySet[Memory]) -> Iterator[str]:
    """Audited at once. The iterator needs no open transaction."""
    return _export(actor, memories, "memories.exported", {})


def export_tenant(*, actor: Actor) -> Iterator[str]:
    """Every memory in every state, backups and restricted subjects' included."""
    with tenant_scope(actor.tenant):
        if is_bound(actor):
            return _export(actor, reachable_by(actor), "tenant.exported", {})
        memories = _export(actor, unconcealed(), "tenant.exported", {})
        return chain(memories, _subjects_without_memories(actor))


def subject_record(subject: Subject) -> Document:
    """What is held of the subject apart from memories."""
    held = {store.name: store.export(subject) for store in subject_stores() if store.export}
    return _facts(subject) | held


def export_subject(*, actor: Actor, name: str) -> Iterator[str]:
    """The subject's memories under every alias, and the tenant-wide ones that mention them.

    Another subject's memories are that person's data, and stay out.
    """
    with tenant_scope(actor.tenant):
        subject, first = get_subject(actor, name), {}
        if is_bound(actor):
            memories = reachable_by(actor).filter(owned_by(actor), subject=subject)
        else:
            rows = Subject.objects.filter(digest__in=identify(name).digests, erased_at=None)
            ids = list(rows.values_list("pk", flat=True))
            mentioning = Mention.objects.filter(subject__in=ids).values("memory")
            memories = unconcealed().filter(Q(subject__in=ids) | Q(subject=None, pk__in=mentioning))
            first = {"subject_record": subject_record(subject)}
        return _export(actor, memories, "subject.exported", first, subject_digest=subject.digest)
