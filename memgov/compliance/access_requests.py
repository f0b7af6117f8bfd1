"""Finds what an access export withholds because it may concern somebody else, and releases it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any
from uuid import UUID

from django.db import models
from django.utils.translation import gettext_lazy as _

from memgov.audit.models import Event, Note
from memgov.audit.trail import record
from memgov.compliance import erasure_scope, text_matches
from memgov.compliance.erasure_scope import ErasureScope, erasure_scope_of
from memgov.compliance.identity import Identity, NameFinder, identify, names_within, require_unbound
from memgov.compliance.models import Alias, ExportRelease
from memgov.core.errors import ConflictError, NotFoundError
from memgov.core.personal_data import among
from memgov.memories.lookups import find_subject
from memgov.memories.models import Memory, Subject, Version
from memgov.memories.visibility import not_hidden
from tenants.actors import Actor
from tenants.scope import locked

_TEXTS = ("content", "metadata", "tags", "entity", "attribute", "relations", "speaker", "event")


class Cause(models.TextChoices):
    OTHER_PERSON = "other_person", _("It also tells of somebody else")
    FORMER_LINK = "former_link", _("An edit removed its link to this subject")
    NAME_IN_TEXT = "name_in_text", _("Only its text names this subject")


@dataclass(frozen=True)
class Item:
    """A memory or a note that is exported only after an officer's review."""

    id: UUID
    kind: str
    cause: Cause
    content: str
    # The memory's version. None for a note.
    version: int | None
    release: ExportRelease | None
    # Whose words they are, in a chat of several people. "I" may not be the subject.
    speaker: str | None = None

    @property
    def status(self) -> str:
        if self.release is None:
            return "withheld"
        return "edited" if self.release.text else "released"


@dataclass(frozen=True)
class AccessRequest:
    """The data from which a subject's access export is built."""

    subjects: Sequence[Subject]
    in_scope: ErasureScope
    to_review: Sequence[Item]


def _subjects_of(identity: Identity) -> list[Subject]:
    if subjects := list(filter(None, map(find_subject, identity.own_names))):
        return subjects
    raise NotFoundError("There is no such subject.")


def _other_names(identity: Identity) -> list[str]:
    others = Subject.objects.exclude(digest__in=identity.digests)
    aliases = Alias.objects.filter(subject__in=others)
    names = {*others.values_list("name", flat=True), *aliases.values_list("name", flat=True)}
    # A bare number in a text is far more often a quantity than a subject.
    return [name for name in names.difference(identity.names) if not name.isdigit()]


def _texts_with_names(texts: dict[UUID, Any], names: Sequence[str]) -> list[UUID]:
    finder = NameFinder(names_within(list(texts.values()), names))
    return [pk for pk, text in texts.items() if finder.occurs_in(text)]


def _memories_about_others(in_scope: ErasureScope, names: Sequence[str]) -> Iterator[UUID]:
    every_id = in_scope.memories().values_list("pk", flat=True).iterator(text_matches.CHUNK)
    while ids := list(islice(every_id, text_matches.CHUNK)):
        yield from (
            pk
            for pk, who in erasure_scope.subjects_of_memories(ids)
            if who not in in_scope.subjects
        )
        texts: dict[UUID, list[Any]] = defaultdict(list)
        for pk, *fields in Memory.objects.filter(pk__in=among(ids)).values_list("pk", *_TEXTS):
            texts[pk] += fields
        for version in Version.objects.filter(memory__in=among(ids)):
            texts[version.memory_id] += version.fields.values()
        yield from _texts_with_names(texts, names)


def _memories_with_names(identity: Identity) -> Iterator[UUID]:
    after = None
    while True:
        ids, found = text_matches.scan_for_names(identity.names, identity.digests, after)
        yield from found
        if len(ids) < text_matches.CHUNK:
            return
        after = ids[-1]


def _memories_to_review(
    identity: Identity, in_scope: ErasureScope, others: Sequence[str]
) -> dict[UUID, Cause]:
    named = in_scope.outside(set(_memories_with_names(identity)))
    return {
        **dict.fromkeys(named, Cause.NAME_IN_TEXT),
        **dict.fromkeys(in_scope.formerly_linked, Cause.FORMER_LINK),
        **dict.fromkeys(_memories_about_others(in_scope, others), Cause.OTHER_PERSON),
    }


def _notes_to_review(
    identity: Identity, in_scope: ErasureScope, others: Sequence[str], memories: dict[UUID, Cause]
) -> dict[UUID, Cause]:
    texts = dict(Note.objects.values_list("pk", "text"))
    theirs = {pk: texts[pk] for pk in in_scope.notes().values_list("pk", flat=True) if pk in texts}
    # One note can cover a batch of several people's memories.
    events = Event.objects.filter(note__in=theirs).values_list("note", "memory", "subject_digest")
    shared = [
        note
        for note, memory, digest in events
        if note and (memory in memories or (digest and digest not in identity.digests))
    ]
    return {
        **dict.fromkeys(
            set(_texts_with_names(texts, identity.names)) - theirs.keys(), Cause.NAME_IN_TEXT
        ),
        **dict.fromkeys([*shared, *_texts_with_names(theirs, others)], Cause.OTHER_PERSON),
    }


def access_request(*, actor: Actor, name: str) -> AccessRequest:
    """Find what belongs to the person with this name, and which of it needs an officer's review."""
    require_unbound(actor)
    identity = identify(name)
    subjects, others = _subjects_of(identity), _other_names(identity)
    in_scope = erasure_scope_of(identity.digests)
    memories = _memories_to_review(identity, in_scope, others)
    notes = _notes_to_review(identity, in_scope, others, memories)
    releases = {
        (release.memory_id or release.note, release.version): release
        for release in ExportRelease.objects.filter(subject__in=subjects)
    }
    found = not_hidden().filter(pk__in=among(list(memories))).order_by("pk")
    items = [
        Item(pk, "memory", memories[pk], content, version, releases.get((pk, version)), speaker)
        for pk, content, version, speaker in found.values_list(
            "pk", "content", "version", "speaker"
        )
    ]
    items += [
        Item(note.pk, "note", notes[note.pk], note.text, None, releases.get((note.pk, None)))
        for note in Note.objects.filter(pk__in=notes).order_by("pk")
    ]
    return AccessRequest(subjects, in_scope, items)


def withheld_items(*, actor: Actor, name: str) -> Sequence[Item]:
    """List the items for an officer to review. It is audited, since it shows their content."""
    request = access_request(actor=actor, name=name)
    digest = request.subjects[0].digest
    record(actor, "export.reviewed", subject_digest=digest, count=len(request.to_review))
    return request.to_review


def release_item(
    *, actor: Actor, name: str, item_id: UUID, content: str = "", version: int | None = None
) -> None:
    """Allow a withheld memory or note in the person's export, whole or replaced by `content`.

    The original is not changed. `version` is the memory's version that the officer read.
    """
    require_unbound(actor)
    with locked(actor.tenant):
        subjects = _subjects_of(identify(name))
        memory = not_hidden().filter(pk=item_id).first()
        if memory is None and not Note.objects.filter(pk=item_id).exists():
            raise NotFoundError(f"There is no memory or note {item_id}.")
        if memory and version not in (None, memory.version):
            raise ConflictError(
                str(_("The memory has changed. Read it again.")), code="stale_version"
            )
        item: dict[str, Any] = {"memory": memory} if memory else {"note": item_id}
        ExportRelease.objects.filter(subject__in=subjects, **item).delete()
        ExportRelease.objects.create(
            subject=subjects[0], version=memory.version if memory else None, text=content, **item
        )
        record(
            actor,
            "export.released",
            subject_digest=subjects[0].digest,
            item=str(item_id),
            edited=bool(content),
        )
