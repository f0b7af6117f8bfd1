"""Rows of a file that must not be written again, so that importing it twice revives nothing.

A keyed hash of each imported row outlives its memory. The memories that are still here are
consulted too, because the same words may have come in another way.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from uuid import UUID

from django.db.models import Q

from memgov.audit.models import Event
from memgov.ingest.checks import imported_id
from memgov.ingest.drafts import Draft
from memgov.ingest.models import ImportedRow
from memgov.memories import lookups
from memgov.memories.models import (
    SEARCHED,
    Agent,
    Conversation,
    Memory,
    Reason,
    State,
    Subject,
    Task,
    Version,
)
from memgov.memories.visibility import unconcealed
from tenants.keyring import subject_digest
from tenants.scope import current_keyring, current_tenant

# Who said what, and when. The other fields may change from one export of a source to the next.
_STATEMENT = ("content", "subject", "agent", "conversation", "task", "external_id", "created_at")


def _digest(kind: str, fields: object) -> bytes:
    return current_keyring().digest(kind, json.dumps(fields, sort_keys=True, default=str))


def _row_digest(draft: Draft) -> bytes:
    return _digest("imported row", draft.get("id", draft))


def _statement_digest(draft: Draft) -> bytes:
    return _digest("imported words", [draft.get(name) for name in _STATEMENT])


def record_imported(drafts: Collection[Draft]) -> None:
    names = {_row_digest(draft): draft.get("subject") for draft in drafts}
    names |= {_statement_digest(d): d.get("subject") for d in drafts if "id" not in d}
    subjects = {name: subject_digest(current_tenant(), name) for name in names.values() if name}
    rows = [
        ImportedRow(digest=digest, subject_digest=subjects.get(name or "", ""))
        for digest, name in sorted(names.items())
    ]
    ImportedRow.objects.bulk_create(rows, ignore_conflicts=True)


def _lookup_keys(drafts: Mapping[int, Draft]) -> dict[int, bytes]:
    """Return each draft's external digest or fingerprint, creating no subject or other name."""

    def given(field: str) -> set[str]:
        return {str(name) for draft in drafts.values() if (name := draft.get(field))}

    def named(model: type[Conversation | Task], field: str) -> dict[str, int]:
        rows = model.objects.filter(digest__in=list(map(lookups.name_digest, given(field))))
        return dict(rows.values_list("name", "pk"))

    digests = [subject_digest(current_tenant(), name) for name in given("subject")]
    subjects = Subject.objects.filter(digest__in=digests, erased_at=None)
    known = {
        "subject": dict(subjects.values_list("name", "pk")),
        "agent": dict(Agent.objects.filter(name__in=given("agent")).values_list("name", "pk")),
        "conversation": named(Conversation, "conversation"),
        "task": named(Task, "task"),
    }
    keys = {}
    for place, draft in drafts.items():
        ids = {f"{f}_id": known[f].get(str(draft.get(f))) for f in known if f in draft}
        if "external_id" in draft:
            keys[place] = lookups.external_digest(draft["external_id"])
        elif all(ids.values()):
            memory = Memory(content=draft["content"], ttl_class=draft.get("ttl_class", ""), **ids)
            keys[place] = lookups.fingerprint(memory)
    return keys


def _matching_memories(drafts: Mapping[int, Draft]) -> dict[int, list[Memory]]:
    """Find the memories, in any state, that have each draft's external id or else its words."""
    keys, by_key = _lookup_keys(drafts), defaultdict(list)
    sought = Q(external_digest__in=keys.values()) | Q(fingerprint__in=keys.values())
    for memory in unconcealed().filter(sought):
        by_key[bytes(memory.external_digest or memory.fingerprint or b"")].append(memory)
    return {place: by_key[key] for place, key in keys.items()}


def _is_in_force(memory: Memory) -> bool:
    return memory.state in SEARCHED and memory.reason != Reason.SUPERSEDED


def _predates_removal(draft: Draft, memory: Memory) -> bool:
    """Whether the row may be from before the memory was deleted, archived or superseded."""
    dated = draft.get("updated_at") or draft.get("created_at")
    if dated is None:
        return "external_id" not in draft or draft["content"] == memory.content
    is_discarded = memory.state == State.DELETED and memory.reason == Reason.MANUAL
    return dated <= (memory.state_changed_at if is_discarded else memory.created_at)


def _is_outdated(draft: Draft, memories: Sequence[Memory], *, was_stated: bool) -> bool:
    """`was_stated` means that an earlier import had these words, if with other tags or metadata."""
    if "external_id" not in draft:
        current = next(filter(_is_in_force, memories), None)
    else:
        current = next((memory for memory in memories if memory.state != State.DELETED), None)
    if current is None:
        return was_stated or any(_predates_removal(draft, memory) for memory in memories)
    if "external_id" not in draft or draft["content"] == current.content:
        return False
    if (dated := draft.get("updated_at") or draft.get("created_at")) and dated > current.created_at:
        # The write path compares the dates.
        return False
    earlier = Version.objects.filter(memory=current).values_list("fields", flat=True)
    return was_stated or any(fields["content"] == draft["content"] for fields in earlier)


def _discarded(ids: Collection[UUID]) -> set[UUID]:
    """Return those that somebody deleted by hand. The audit trail knows, even after the purge."""
    events = Event.objects.filter(memory__in=ids, action="memory.deleted")
    rows = events.values_list("memory", "data")
    return {pk for pk, data in rows if pk and data.get("reason") == Reason.MANUAL}


def outdated_rows(drafts: Mapping[int, Draft]) -> list[int]:
    """Return the places of the rows that were imported before, or that later changes overtook."""
    digests = {at: (_row_digest(d), _statement_digest(d)) for at, d in drafts.items()}
    recorded = ImportedRow.objects.filter(digest__in=[d for two in digests.values() for d in two])
    seen = set(map(bytes, recorded.values_list("digest", flat=True)))
    new = {at: draft for at, draft in drafts.items() if digests[at][0] not in seen}
    exported = {at: {d["id"], imported_id(d["id"])} for at, d in new.items() if "id" in d}
    discarded = _discarded([pk for ids in exported.values() for pk in ids])
    plain = {at: draft for at, draft in new.items() if at not in exported}
    matches = _matching_memories(plain)
    return [
        *(at for at in drafts if at not in new),
        *(at for at, ids in exported.items() if ids & discarded),
        *(
            at
            for at, draft in plain.items()
            if _is_outdated(draft, matches.get(at, ()), was_stated=digests[at][1] in seen)
        ),
    ]
