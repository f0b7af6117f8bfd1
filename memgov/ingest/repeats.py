"""Drafts that are no new memory: a repeat reinforces one, and a known external id updates one."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import Q

from memgov.ingest import links
from memgov.ingest.creating import earns_protection
from memgov.ingest.drafts import Draft
from memgov.ingest.editing import VERSIONED, apply_changes
from memgov.memories.expiry import renew
from memgov.memories.models import COUNTED, Memory, Reason, State
from memgov.memories.visibility import check_changeable, unconcealed, with_names
from memgov.policy.current import current_policy
from memgov.retention.embedded_texts import Embedded
from tenants.actors import Actor
from tenants.errors import ConflictError

Key = bytes | UUID

_UPDATED = (
    *VERSIONED,
    "mentions",
    "ttl_class",
    "importance",
    "confidence",
    "protected",
    "expires_at",
)


def _keys(memory: Memory) -> list[Key]:
    keys: list[Key | None] = [memory.pk]
    if memory.state != State.DELETED:
        keys.append(memory.external_digest)
    # To say again what was superseded is news, not a repeat.
    if memory.state in COUNTED and memory.reason != Reason.SUPERSEDED:
        keys.append(memory.fingerprint)
    return list(filter(None, keys))


def _keys_sought(candidate: Memory, draft: Draft) -> list[Key]:
    if "id" not in draft:
        return _keys(candidate)[1:]
    # Two exported memories with the same words were two before, and stay two.
    return [draft["id"], *(key for key in _keys(candidate) if key != candidate.fingerprint)]


class Known:
    """The memories that some drafts may turn out to be, those of the same batch among them."""

    def __init__(self, candidates: Sequence[tuple[Memory, Draft]]) -> None:
        sought = {key for candidate in candidates for key in _keys_sought(*candidate)}
        digests = [key for key in sought if isinstance(key, bytes)]
        matches = Q(pk__in=sought.difference(digests))
        matches |= Q(external_digest__in=digests) | Q(fingerprint__in=digests)
        self._by_key: dict[Key, Memory] = {}
        for memory in with_names(unconcealed()).filter(matches):
            self.add(memory)

    def add(self, memory: Memory) -> None:
        self._by_key.update(dict.fromkeys(_keys(memory), memory))

    def find(self, candidate: Memory, draft: Draft) -> Memory | None:
        return next(filter(None, map(self._by_key.get, _keys_sought(candidate, draft))), None)


def check_same_owner(actor: Actor, existing: Memory, candidate: Memory, draft: Draft) -> None:
    if "subject" in draft and candidate.subject_id != existing.subject_id:
        raise ConflictError(
            "This external_id belongs to a memory of another subject.", code="external_id_taken"
        )
    check_changeable(actor, existing)


def _raised(existing: Memory, candidate: Memory) -> dict[str, Any]:
    """Saying something again may raise its importance, and never lowers it."""
    if candidate.importance <= existing.importance:
        return {}
    changes = {
        "importance": candidate.importance,
        "importance_reasons": candidate.importance_reasons,
    }
    if earns_protection(existing, candidate.importance, current_policy()) and candidate.protected:
        changes["protected"] = True
    return changes


def update(
    *, actor: Actor, existing: Memory, candidate: Memory, draft: Draft, embedded: Embedded
) -> bool:
    """Set the fields that the draft gives. Say whether any differed."""
    changes = _raised(existing, candidate) if candidate.content != existing.content else {}
    changes |= {name: value for name, value in draft.items() if name in _UPDATED}
    if "derived_from" in draft and "id" not in draft:
        changes["derived_from"] = [s for s in draft["derived_from"] if s != existing.pk]
    if candidate.content != existing.content and not existing.task_is_done:
        renew(existing, current_policy(), candidate.written_at)
    return apply_changes(actor=actor, memory=existing, changes=changes, embedded=embedded)


def reinforce(*, actor: Actor, existing: Memory, candidate: Memory, draft: Draft) -> None:
    """Nothing that either of the two holds is lost."""
    relations = [r for r in candidate.relations if r not in existing.relations]
    changes: dict[str, Any] = {
        **_raised(existing, candidate),
        "confidence": max(existing.confidence, candidate.confidence),
        "tags": list(dict.fromkeys([*existing.tags, *candidate.tags])),
        "metadata": {**existing.metadata, **candidate.metadata},
        "entity": existing.entity or candidate.entity,
        "attribute": existing.attribute or candidate.attribute,
        "relations": [*existing.relations, *relations],
    }
    if draft.get("protected"):
        changes["protected"] = True
    if draft.get("mentions"):
        changes["mentions"] = [*links.mentions_of(existing), *draft["mentions"]]
    if sources := [s for s in draft.get("derived_from", []) if s != existing.pk]:
        changes["derived_from"] = [*links.sources_of(existing), *sources]
    if existing.expires_at and not existing.task_is_done:
        # It lives as long as the longer-lived of the two.
        if candidate.expires_at is None:
            changes |= {"ttl_class": candidate.ttl_class, "expires_at": None}
        elif candidate.expires_at > existing.expires_at and candidate.expiry_given:
            changes["expires_at"] = candidate.expires_at
        elif candidate.expires_at > existing.expires_at:
            renew(existing, current_policy(), candidate.created_at)
    apply_changes(
        actor=actor,
        memory=existing,
        changes=changes,
        embedded=Embedded({}),
        action="memory.reinforced",
        restated=True,
    )
