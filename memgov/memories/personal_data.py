"""Registers the personal data that memories, subjects and consents hold."""

from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from memgov.audit.models import Event, JournalFile, Note
from memgov.core.formats import iso
from memgov.core.personal_data import (
    Ids,
    Person,
    Store,
    SubjectStore,
    among,
    declare_impersonal,
    delete_rows,
    register,
    register_rows,
)
from memgov.memories.models import (
    Access,
    Agent,
    Concealment,
    Conversation,
    Derivation,
    Memory,
    Mention,
    Recall,
    Subject,
    Task,
    TaskUse,
    Version,
)
from memgov.memories.sharing.consents import consents_of
from memgov.memories.sharing.models import Consent


def _memories(ids: Ids) -> QuerySet[Memory]:
    return Memory.objects.filter(pk__in=among(ids))


def _conversations_left_empty(ids: Ids) -> QuerySet[Conversation]:
    others = Memory.objects.filter(conversation=OuterRef("pk")).exclude(pk__in=among(ids))
    return Conversation.objects.filter(
        ~Exists(others), pk__in=_memories(ids).values("conversation")
    )


def _tasks_left_empty(ids: Ids) -> QuerySet[Task]:
    used = TaskUse.objects.filter(memory__in=among(ids))
    return Task.objects.filter(
        Q(pk__in=_memories(ids).values("task")) | Q(pk__in=used.values("task")),
        ~Exists(Memory.objects.filter(task=OuterRef("pk")).exclude(pk__in=among(ids))),
        ~Exists(TaskUse.objects.filter(task=OuterRef("pk")).exclude(memory__in=among(ids))),
    )


def _notes_of(**events: Any) -> QuerySet[Note]:
    return Note.objects.filter(pk__in=Event.objects.filter(**events).values("note"))


def _recalls(person: Person) -> QuerySet[Recall]:
    return Recall.objects.filter(subject__in=person.ids)


def _remove_recalls(recalls: QuerySet[Recall]) -> int:
    # A tenant-wide memory keeps the access, and with it its value, but not who made it.
    Access.objects.filter(recall__in=recalls).update(recall=None)
    return delete_rows(recalls)


def _export_recalls(subject: Subject) -> dict[str, Any]:
    times = Recall.objects.filter(subject=subject).order_by("at").values_list("at", flat=True)
    return {"count": times.count(), "first_at": iso(times.first()), "last_at": iso(times.last())}


register(Store("conversations", Conversation, _conversations_left_empty, order=-10))
register(Store("tasks", Task, _tasks_left_empty, order=-10))
register_rows("versions", Version)
register_rows("mentions", Mention)
register_rows("derivations", Derivation)
register_rows("task_uses", TaskUse)
register_rows("accesses", Access)
register_rows("concealments", Concealment)
# One note can cover a whole batch, so purging one of its memories must not delete it.
register(Store("notes", Note, lambda ids: _notes_of(memory__in=among(ids)), purged=False))
register(Store("memories", Memory, _memories, order=100))

register(SubjectStore("recalls", Recall, _recalls, _remove_recalls, export=_export_recalls))
register(
    SubjectStore(
        "notes",
        Note,
        lambda person: _notes_of(subject_digest__in=person.digests, at__lte=person.erased_at),
        kept_with_memories=True,
    )
)
register(
    SubjectStore(
        "subjects",
        Subject,
        lambda person: Subject.objects.filter(pk__in=person.ids),
        order=100,
        kept_with_memories=True,
    )
)
declare_impersonal(Agent, Event, JournalFile)


register(
    SubjectStore(
        "consents",
        Consent,
        lambda person: Consent.unfiltered.filter(content_object__in=person.ids),
        export=consents_of,
    )
)
