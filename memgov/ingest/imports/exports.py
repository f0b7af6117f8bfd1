"""Restores the memories and subjects of a memgov export, with their ids, states and history."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, cast
from uuid import UUID

from django.db.models import Q
from rest_framework import serializers

from memgov.audit.models import Event
from memgov.compliance.hold_flags import refresh_flags_for_memories
from memgov.compliance.holds import extend_holds_to
from memgov.compliance.identity import aliases_of
from memgov.compliance.subjects import ensure_subject, set_aliases, set_profiling, set_restriction
from memgov.compliance.tombstones import erased_subjects
from memgov.core.errors import GoneError
from memgov.core.inputs import CanonicalName, Items, Time, to_service_error
from memgov.ingest.checks import (
    apply_key_defaults,
    check_allowed,
    check_quota,
    imported_id,
    people_in,
)
from memgov.ingest.classify import Item, classify, unread_among
from memgov.ingest.create import build_memories, created_event, insert_memories
from memgov.ingest.drafts import Draft, Effect, Written
from memgov.ingest.duplicates import check_owners, merge
from memgov.ingest.links import add_sources
from memgov.knowledge.conflicts import check_conflicts
from memgov.knowledge.facts import add_facts
from memgov.knowledge.similar import save_vectors
from memgov.knowledge.succession import end_at_successors
from memgov.knowledge.unread import queue_reading
from memgov.memories.models import Memory, State, TtlClass
from memgov.memories.sharing.consents import MAX_CONSENTS, give_consent
from memgov.memories.visibility import not_hidden, with_names
from memgov.notifications.webhooks.outbox import record_and_publish
from memgov.retention.conversations import trim_buffers
from memgov.retention.sweep.schedule import check_quota_pressure
from memgov.search.index import indexing
from memgov.search.index.embedded import Embedded
from memgov.text.analysis import Analysis, read_all
from tenants.actors import Actor
from tenants.scope import locked, tenant_scope

MAX_ALIASES = 100
NOTE = "Imported."


def restore_exported(
    *,
    actor: Actor,
    drafts: Sequence[Draft],
    arrived_at: datetime,
    analyses: Mapping[str, Analysis],
    embedded: Embedded,
) -> list[Written]:
    """Store exported memories atomically. Results and errors are those of `write_memories`.

    Unlike a write, this merges no duplicates and supersedes nothing.
    """
    with tenant_scope(actor.tenant):
        read_all(analyses.values())
        is_undated = any("valid_from" not in draft for draft in drafts)
        items = _classify(apply_key_defaults(actor, list(map(_with_valid_from, drafts))), analyses)
        drafts = [item.draft for item in items]
        embedded = embedded.including([draft["content"] for draft in drafts])

        with locked(actor.tenant):
            people = people_in(drafts)
            check_allowed(actor, drafts, arrived_at, people, is_export=True)
            extend_holds_to(people)
            build_memories(actor, items)
            _find_existing(items)
            check_owners(actor, items)
            check_quota(items)

            new = [item for item in items if not item.existing]
            memories = insert_memories(actor, new)
            _link_sources(new)
            # Any of them may be the source of a memory that was imported before it.
            refresh_flags_for_memories([memory.pk for memory in memories])
            indexing.add(memories, embedded.for_memories(memories))
            stated = add_facts((item.memory, item.claims) for item in new)
            save_vectors(item.comparison.row for item in new if item.comparison)
            record_and_publish(actor, map(created_event, memories))
            written = [_merge(actor, item, embedded) for item in items]

            check_conflicts(actor=actor, ids=stated, revised=stated)
            if is_undated:
                end_at_successors(stated)
            queue_reading(unread_among(items, written))
            trim_buffers(actor=actor, writes=[item.memory for item in items])
            if new:
                check_quota_pressure(may_sweep=False)
            return written


def _with_valid_from(draft: Draft) -> Draft:
    """Work out when each text began to hold, for an edited memory from an earlier release."""
    if "valid_from" in draft or not draft.get("earlier_versions"):
        return draft
    earlier = sorted(map(dict, draft["earlier_versions"]), key=lambda version: version["version"])
    content, since = earlier[0]["content"], earlier[0]["created_at"]
    if earlier[0]["version"] == 1:
        since = draft.get("created_at", since)
    for version in earlier:
        if version["content"] != content:
            content, since = version["content"], version["created_at"]
        version["valid_from"] = since
    if draft["content"] != content:
        since = draft.get("updated_at", since)
    return {**draft, "valid_from": since, "earlier_versions": earlier}


def _classify(drafts: Sequence[Draft], analyses: Mapping[str, Analysis]) -> list[Item]:
    # An exported importance may be the rater's, so it does not count as the caller's.
    ids = [imported_id(draft["id"]) for draft in drafts]
    items = classify([{"importance_trusted": False, **d} for d in drafts], analyses, ids)
    for item in items:
        # An export has the date of every memory that expires.
        if item.draft.get("ttl_class") == TtlClass.TASK and "expires_at" not in item.draft:
            item.ends_with_task = bool(item.draft.get("task"))
    return items


def _keys(memory: Memory) -> list[UUID | bytes]:
    if memory.external_digest and memory.state != State.DELETED:
        return [memory.pk, bytes(memory.external_digest)]
    return [memory.pk]


def _find_existing(items: Sequence[Item]) -> None:
    """Set `existing` where a memory has the item's id or external id."""
    ids = [pk for item in items for pk in (item.draft["id"], item.memory.pk)]
    digests = [item.memory.external_digest for item in items if item.memory.external_digest]
    stored = with_names(not_hidden()).filter(Q(pk__in=ids) | Q(external_digest__in=digests))
    by_key = {key: memory for memory in stored for key in _keys(memory)}
    for item in items:
        keys = _keys(item.memory)
        item.existing = next((by_key[k] for k in (item.draft["id"], *keys) if k in by_key), None)
        if not item.existing:
            by_key |= dict.fromkeys(keys, item.memory)


def _link_sources(new: Sequence[Item]) -> None:
    exported = {item.memory.pk: item.draft.get("derived_from", []) for item in new}
    named = Memory.objects.filter(pk__in={pk for sources in exported.values() for pk in sources})
    present = set(named.values_list("pk", flat=True))
    local = {
        memory: [pk if pk in present else imported_id(pk) for pk in sources]
        for memory, sources in exported.items()
    }
    # The sources' own reference counts came with them.
    add_sources(local, cite=False)


def _merge(actor: Actor, item: Item, embedded: Embedded) -> Written:
    if item.existing and item.existing.pk in (item.draft["id"], item.memory.pk):
        return Written(item.existing.pk, Effect.UNCHANGED)
    # The exported sources' ids mean nothing to a memory that only shares the external id.
    item.draft = cast(Draft, {k: v for k, v in item.draft.items() if k != "derived_from"})
    return merge(actor, item, embedded)


class _Consent(serializers.Serializer[Any]):
    from_agent = CanonicalName()
    to_agent = CanonicalName()


class _Record(serializers.Serializer[Any]):
    """An exported subject. Other fields, such as facts and recalls, are derived or are history."""

    name = CanonicalName()
    created_at = Time()
    aliases = Items(child=CanonicalName(), max_length=MAX_ALIASES, default=list)
    profiling = serializers.BooleanField(default=True)
    restricted = serializers.BooleanField(default=False)
    consents = Items(child=_Consent(), max_length=MAX_CONSENTS, default=list)


class _Line(serializers.Serializer[Any]):
    subject_record = _Record()


def restore_subject(*, actor: Actor, exported: Any) -> None:
    """Restore an exported subject's aliases, restriction and consents.

    The export may be old, so it lifts no restriction, and gives no consent for a subject who has
    revoked any.
    """
    try:
        validated = _Line().run_validation({"subject_record": exported})["subject_record"]
    except serializers.ValidationError as error:
        raise to_service_error(error) from None
    name = validated["name"]
    with locked(actor.tenant):
        erased = erased_subjects([name, *validated["aliases"]])
        erased_names = {each for each, at in erased.items() if validated["created_at"] < at}
        if name in erased_names:
            raise GoneError("This is from before the erasure of a subject that it names.")
        aliases = [alias for alias in validated["aliases"] if alias not in erased_names]
        is_limited = validated["restricted"] or not validated["profiling"]
        if not (aliases or is_limited or validated["consents"]):
            return
        subject = ensure_subject(actor=actor, name=name)
        set_aliases(actor=actor, name=name, aliases=[*aliases_of(subject), *aliases])
        if validated["restricted"] and not subject.restricted:
            set_restriction(actor=actor, name=name, restricted=True, note=NOTE, imported=True)
        if not validated["profiling"]:
            set_profiling(actor=actor, name=name, profiling=False, note=NOTE)
        revoked = Event.objects.filter(subject_digest=subject.digest, action="consent.revoked")
        for consent in () if revoked.exists() else validated["consents"]:
            give_consent(actor=actor, subject=subject, note=NOTE, **consent)
