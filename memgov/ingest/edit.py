"""Edits and rolls back memories, keeping their earlier content as versions."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.utils import timezone
from django.utils.translation import gettext as _

from memgov.audit.trail import record
from memgov.compliance.erasure_scope import readable_versions
from memgov.compliance.subjects import check_not_restricted
from memgov.compliance.tombstones import check_no_erased_mentions
from memgov.core.errors import InvalidError, NotFoundError
from memgov.ingest import links
from memgov.ingest.checks import unknown_source
from memgov.knowledge.conflicts import reparse
from memgov.knowledge.topics import find_topics, read_spans
from memgov.memories.bulk import save_fields
from memgov.memories.expiry import EXPIRY_FIELDS, change_class, derive_expiry, give_grace
from memgov.memories.lookups import refresh_lookups
from memgov.memories.models import Memory, Reason, State, TtlClass, Version
from memgov.memories.policy.models import current_policy
from memgov.memories.transitions import move, rescue
from memgov.memories.visibility import (
    accessible_to,
    check_mentions,
    get_changeable,
    get_memory,
    load_memories,
)
from memgov.search.index import indexing
from memgov.search.index.embedded import Embedded
from memgov.text.analysis import Analysis, Rating, read_all
from tenants.actors import Actor
from tenants.scope import brief_read, locked, tenant_scope

VERSIONS_KEPT = 10
WORDINGS_KEPT = 100

# The versioned fields, each with the value that a null resets it to.
VERSIONED: dict[str, Any] = {
    "content": "",
    "tags": [],
    "metadata": {},
    "event": "",
    "entity": "",
    "attribute": "",
    "relations": [],
}
_RATING_FIELDS = ("importance", "confidence", "protected")
_SAVED_FIELDS = (
    *VERSIONED,
    *_RATING_FIELDS,
    *EXPIRY_FIELDS,
    *("importance_trusted", "duplicate_group", "event_label", "spans"),
    *("importance_reasons", "errors", "ttl_class", "version", "updated_at", "confirmed_at"),
    *("labels", "topics", "fingerprint", "spared_until", "restated_at", "first_stated_at"),
)

# Some memories, and the changes to each of them.
Edits = Sequence[tuple[Sequence[UUID], Mapping[str, Any]]]


def _prune_versions(memory: Memory) -> None:
    if memory.frozen or memory.version <= VERSIONS_KEPT:
        return
    versions = Version.objects.filter(memory=memory).order_by("-number")
    for is_repeat, kept in ((False, VERSIONS_KEPT), (True, WORDINGS_KEPT)):
        surplus = versions.filter(is_repeat=is_repeat).values("pk")[kept:]
        Version.objects.filter(pk__in=surplus).delete()


def keep_wording(memory: Memory, wording: str) -> int:
    """Store a duplicate's wording as a version, unless it is one. Return the versions added.

    The memory keeps its text, so that text is the version before and after the duplicate's. The
    caller saves the memory.
    """
    repeats = Version.objects.filter(memory=memory, is_repeat=True)
    if any(version.fields["content"] == wording for version in repeats):
        return 0
    current_fields, now = {name: getattr(memory, name) for name in VERSIONED}, timezone.now()
    Version.objects.create(
        memory=memory,
        number=memory.version,
        fields=current_fields,
        created_at=memory.updated_at,
        valid_from=memory.valid_from,
    )
    Version.objects.create(
        memory=memory,
        number=memory.version + 1,
        fields=current_fields | {"content": wording},
        created_at=now,
        is_repeat=True,
    )
    memory.version, memory.updated_at = memory.version + 2, now
    _prune_versions(memory)
    return 2


def _apply_content(
    memory: Memory, changes: Mapping[str, Any], analysis: Analysis, now: datetime
) -> list[str]:
    before = {name: getattr(memory, name) for name in VERSIONED}
    after = {name: changes[name] or VERSIONED[name] for name in VERSIONED if name in changes}
    changed = [name for name, value in after.items() if value != before[name]]
    if changed:
        Version.objects.create(
            memory=memory,
            number=memory.version,
            fields=before,
            created_at=memory.updated_at,
            valid_from=memory.valid_from,
        )
        _prune_versions(memory)
        if "content" in changed:
            # The error reports were about the old content.
            memory.clear_error_reports()
            give_grace(memory, current_policy(), now)
            # Only the rater gives reasons.
            if memory.importance_reasons and not analysis.is_sure:
                memory.importance_trusted = False
            memory.restated_at, memory.duplicate_group = now, None
            memory.first_stated_at = changes.get("valid_from") or now
        memory.version += 1
        memory.updated_at = now
    for name in changed:
        setattr(memory, name, after[name])
    return changed


def _apply_rating(memory: Memory, changes: Mapping[str, Any]) -> list[str]:
    changed = [
        name for name in _RATING_FIELDS if changes.get(name) not in (None, getattr(memory, name))
    ]
    for name in changed:
        setattr(memory, name, changes[name])
    if "importance" in changed:
        memory.importance_reasons = changes.get("importance_reasons", [])
    if changes.get("importance") is not None:
        trusted = changes.get("importance_trusted", True)
        # Confirming the importance that the rater had guessed counts as a change.
        if trusted and not memory.importance_trusted and "importance" not in changed:
            memory.importance_reasons = []
            changed.append("importance")
        if "importance" in changed:
            memory.importance_trusted = trusted
    if "confidence" in changed:
        memory.errors = 0
    return changed


def _apply_expiry(memory: Memory, changes: Mapping[str, Any], now: datetime) -> list[str]:
    changed, ttl_class = [], changes.get("ttl_class") or memory.ttl_class
    new_date = "expires_at" in changes and changes["expires_at"] != memory.expires_at
    if ttl_class != memory.ttl_class:
        if ttl_class == TtlClass.EPHEMERAL and not memory.conversation_id:
            raise InvalidError.of("ttl_class", _("Only a conversation's memory can be ephemeral."))
        change_class(memory, ttl_class, current_policy(), now)
        changed.append("ttl_class")
    if new_date:
        memory.expires_at, memory.renewed_at = changes["expires_at"], now
        memory.expiry_given = memory.expires_at is not None
        derive_expiry(memory, current_policy())
        changed.append("expires_at")
    return changed


def _apply_links(actor: Actor, memory: Memory, changes: Mapping[str, Any]) -> list[str]:
    setters: dict[str, Any] = {"mentions": links.set_mentions, "derived_from": links.set_sources}
    given = {name: changes[name] or [] for name in setters if name in changes}
    return [name for name, values in given.items() if setters[name](actor, memory, values)]


def apply_changes(
    *,
    actor: Actor,
    memory: Memory,
    changes: Mapping[str, Any],
    embedded: Embedded,
    analysis: Analysis | None = None,
    action: str = "memory.edited",
    restated: bool = False,
    **data: Any,
) -> bool:
    """Change a memory's fields and return whether anything changed. The caller holds the lock.

    `restated` means that a duplicate was written, which counts even if no field differs.
    """
    now = timezone.now()
    analysis = analysis or Analysis(changes.get("content") or memory.content)
    was_expired = memory.is_expired(now)
    changed = [
        *_apply_content(memory, changes, analysis, now),
        *_apply_rating(memory, changes),
        *_apply_expiry(memory, changes, now),
        *_apply_links(actor, memory, changes),
    ]
    if not (changed or restated or data.get("wording_versions")):
        return False
    if restated or {"content", "confidence"}.intersection(changed):
        memory.confirmed_at = now
    if {"content", "attribute"}.intersection(changed):
        memory.topics, memory.spans = find_topics(analysis, memory.attribute, memory.external_id)
    refresh_lookups(memory)
    save_fields([memory], _SAVED_FIELDS)
    if "protected" in changed:
        data["protected"] = memory.protected
    digest = memory.subject_digest
    record(actor, action, memory=memory.pk, subject_digest=digest, fields=changed, **data)
    if "content" in changed:
        indexing.replace([memory], embedded.for_memories([memory]))

    expired_by_edit = "expires_at" in changed and memory.is_expired(now)
    if expired_by_edit and memory.state == State.QUEUED:
        move(actor=actor, ids=[memory.pk], to=State.DEMOTED, reason=Reason.EXPIRED, cause="edited")
    elif not expired_by_edit and (memory.state != State.ACTIVE or (restated and was_expired)):
        rescue(actor=actor, memories=[memory], cause="restated" if restated else "edited")
    reparse(actor=actor, memory=memory, analysis=analysis, changed=changed)
    return True


def _check_sources(actor: Actor, memory: Memory, sources: Sequence[UUID]) -> None:
    new = set(sources) - set(links.sources_of(memory))
    known = accessible_to(actor).filter(pk__in=new).exclude(pk=memory.pk)
    if unknown := new - set(known.values_list("pk", flat=True)):
        raise unknown_source(min(unknown))


def _protection_changes(memory: Memory, rating: Rating | None) -> dict[str, Any]:
    """Raise and protect a memory whose new text is rated at the policy's `protect_at` or above.

    Any other edit leaves the rating unchanged.
    """
    protect_at = current_policy().protect_at
    if (
        rating is None
        or memory.protected
        or not memory.importance < protect_at <= rating.importance
    ):
        return {}
    raised = {"importance": rating.importance, "importance_reasons": list(rating.reasons)}
    return raised | {"protected": memory.expires_at is None}


def _read_ahead(actor: Actor, edits: Edits) -> dict[str, Analysis]:
    """Run the encoder on each text that an edit changes, or gives another attribute."""
    edits = [(ids, changes) for ids, changes in edits if changes.keys() & {"content", "attribute"}]
    with brief_read():
        stored = load_memories(actor, {pk for ids, _ in edits for pk in ids})
    wanted = {
        (changes.get("content", memory.content), changes.get("attribute", memory.attribute) or "")
        for ids, changes in edits
        for memory in filter(None, map(stored.get, ids))
    }
    analyses = {text: Analysis(text) for text, _ in wanted}
    read_all(analyses.values())
    for text, attribute in wanted:
        read_spans(analyses[text], attribute)
    return analyses


def edit_each(
    *,
    actor: Actor,
    edits: Edits,
    check: Callable[[Memory], None] = lambda memory: None,
) -> None:
    """Apply each set of changes, as validated by MemoryChangesSerializer, to its memories.

    An edit reactivates a demoted or queued memory. `check` may refuse a memory by raising.
    """
    with tenant_scope(actor.tenant):
        analyses = _read_ahead(actor, edits)
        embedded = Embedded.of(list({c["content"] for _, c in edits if "content" in c}))
        with locked(actor.tenant):
            for ids, changes in edits:
                for memory in get_changeable(actor, ids):
                    check(memory)
                    text = changes.get("content", memory.content)
                    _edit(actor, memory, changes, embedded, analyses.get(text) or Analysis(text))


def _edit(
    actor: Actor,
    memory: Memory,
    changes: Mapping[str, Any],
    embedded: Embedded,
    analysis: Analysis,
) -> None:
    if changes.get("derived_from"):
        _check_sources(actor, memory, changes["derived_from"])
    check_mentions(actor, changes.get("mentions") or ())
    check_no_erased_mentions(memory, changes.get("mentions") or ())
    check_not_restricted(changes.get("mentions") or ())
    rating = analysis.rating() if "content" in changes else None
    wanted = {**_protection_changes(memory, rating), **changes}
    apply_changes(actor=actor, memory=memory, changes=wanted, embedded=embedded, analysis=analysis)


def edit_memories(*, actor: Actor, ids: Sequence[UUID], changes: Mapping[str, Any]) -> None:
    edit_each(actor=actor, edits=[(ids, changes)])


def edit_memory(*, actor: Actor, memory_id: UUID, changes: Mapping[str, Any]) -> Memory:
    with tenant_scope(actor.tenant):
        edit_memories(actor=actor, ids=[memory_id], changes=changes)
        return get_memory(actor, memory_id)


def versions_of(memory: Memory) -> list[dict[str, Any]]:
    """Return the memory's versions, oldest first, ending with the current one."""
    earlier = readable_versions().filter(memory=memory).order_by("number")
    current = {name: getattr(memory, name) for name in VERSIONED}
    return [
        *(
            {"version": v.number, "created_at": v.created_at, **VERSIONED, **v.fields}
            for v in earlier
        ),
        {"version": memory.version, "created_at": memory.updated_at, **current},
    ]


def roll_back_memory(*, actor: Actor, memory_id: UUID, version: int) -> Memory:
    """Save an earlier version's fields as the memory's next version."""
    with tenant_scope(actor.tenant):
        with brief_read():
            versions = {v["version"]: v for v in versions_of(get_memory(actor, memory_id))}
            if version not in versions:
                raise NotFoundError(f"Memory {memory_id} keeps no version {version}.")
            changes = {name: versions[version][name] for name in VERSIONED}
            # A rollback withdraws the edits since, so the text counts as having held all along.
            kept = Version.objects.filter(memory=memory_id, number=version)
            changes["valid_from"] = kept.values_list("valid_from", flat=True).first()
        read_spans(analysis := Analysis(changes["content"]), changes["attribute"] or "")
        embedded = Embedded.of([changes["content"]])
        with locked(actor.tenant):
            apply_changes(
                actor=actor,
                memory=get_changeable(actor, [memory_id])[0],
                changes=changes,
                embedded=embedded,
                analysis=analysis,
                action="memory.rolled_back",
                version=version,
            )
            return get_memory(actor, memory_id)
