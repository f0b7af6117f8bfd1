"""Checks that a draft may be written, before anything is stored."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from uuid import UUID

from django.utils.translation import gettext as _

from memgov.compliance import tombstones
from memgov.compliance.subjects import restricted_by_import, restricted_names, restricted_speakers
from memgov.core import binary_sql
from memgov.core.errors import ConflictError, ForbiddenError, GoneError, InvalidError, ServiceError
from memgov.ingest.classify import Item
from memgov.ingest.drafts import Draft
from memgov.memories.models import COUNTED, State, Subject
from memgov.memories.quota import archive_capacity_left, archive_full_error, full_error
from memgov.memories.visibility import accessible_to, check_mentions, check_subject, may_link_others
from tenants.actors import Actor
from tenants.keyring import digests_of_spellings
from tenants.scope import brief_read, current_keyring, current_tenant, locked_tenant

_ON_RECORD = """
SELECT digest FROM memories_subject
WHERE tenant_id = %(tenant)s AND digest = ANY(%(digests)s::text[])
    AND erased_at IS NULL AND restricted
UNION ALL
SELECT digest FROM compliance_tombstone
WHERE tenant_id = %(tenant)s AND digest = ANY(%(digests)s::text[])
UNION ALL
SELECT unnest(digests) FROM compliance_hold
WHERE tenant_id = %(tenant)s AND released_at IS NULL AND digests::text[] && %(digests)s::text[]
"""


def raise_for(errors: Mapping[int, ServiceError]) -> None:
    """If any draft failed, raise the first one's error, with all of them in its `by_index`."""
    if errors:
        first = errors[min(errors)]
        first.index, first.by_index = min(errors), dict(errors)
        raise first


def imported_id(exported: UUID) -> UUID:
    """Derive the local id of an exported memory: stable, but different in each tenant.

    The leading bytes, which hold the time, are kept.
    """
    return UUID(bytes=exported.bytes[:10] + current_keyring().digest("import", str(exported), 6))


def apply_key_defaults(actor: Actor, drafts: Sequence[Draft]) -> list[Draft]:
    """Fill in the agent and the subject of a bound key where a draft leaves them out."""
    defaults: dict[str, str | bool] = {"agent": actor.agent} if actor.agent else {}
    if not may_link_others(actor):
        defaults["link_speaker"] = False
    if actor.subject_digest:
        with brief_read():
            subject = Subject.objects.filter(digest=actor.subject_digest, erased_at=None).first()
        defaults |= {"subject": subject.name} if subject else {}
    return [{**defaults, **draft} for draft in drafts] if defaults else list(drafts)  # type: ignore[typeddict-item]


def _check_binding(actor: Actor, draft: Draft) -> None:
    check_subject(actor, draft.get("subject"))
    if actor.subject_digest and "subject" not in draft:
        raise ForbiddenError("This key is bound to a subject: name it.")
    check_mentions(actor, draft.get("mentions", ()))
    if actor.agent and draft["agent"] != actor.agent:
        raise ForbiddenError("This key is bound to another agent.")


def unknown_source(source: UUID) -> InvalidError:
    return InvalidError.of("derived_from", f"There is no memory {source}.")


def _people(draft: Draft) -> list[str]:
    return [*filter(None, [draft.get("subject")]), *draft.get("mentions", ())]


def _exported_ids(draft: Draft) -> list[UUID]:
    """Return the ids of an exported draft and its sources, both as exported and as imported."""
    ids = [draft["id"], *draft.get("derived_from", ())] if "id" in draft else []
    return [*ids, *map(imported_id, ids)]


class _Tombstones:
    """The tombstones of the subjects, memories and external ids that some drafts name."""

    def __init__(self, drafts: Sequence[Draft], people: Collection[str]) -> None:
        self._subjects = tombstones.erased_subjects(people)
        self._ids = tombstones.erased_memories({pk for d in drafts for pk in _exported_ids(d)})
        self._external_ids = tombstones.erased_external_ids(
            {draft["external_id"] for draft in drafts if "external_id" in draft}
        )

    def check(self, draft: Draft, arrived_at: datetime) -> None:
        dated = min(arrived_at, draft.get("created_at", arrived_at))
        if any(dated < self._subjects.get(name, dated) for name in _people(draft)):
            raise GoneError("This is from before the erasure of a subject that it names.")
        if draft.get("external_id") in self._external_ids:
            raise GoneError("This external_id was erased. A compliance officer can lift that.")
        if self._ids and self._ids.intersection(_exported_ids(draft)):
            raise GoneError("This memory, or one that it derives from, was erased.")


def rejected_as_erased(drafts: Mapping[int, Draft], arrived_at: datetime) -> dict[int, GoneError]:
    """Return the error for each draft that a tombstone forbids."""
    erased, errors = _Tombstones(list(drafts.values()), people_in(drafts.values())), {}
    for index, draft in drafts.items():
        try:
            erased.check(draft, arrived_at)
        except GoneError as error:
            errors[index] = error
    return errors


def undated_of_erased(drafts: Mapping[int, Draft]) -> dict[int, GoneError]:
    """Return an error for each undated draft that names an erased subject.

    Imports need this, because a file may be older than an erasure however late it arrives.
    """
    undated = {at: _people(draft) for at, draft in drafts.items() if "created_at" not in draft}
    erased = tombstones.erased_subjects({name for names in undated.values() for name in names})
    cause = (
        "This has no date, so it may be from before the erasure of a subject that it names. "
        "If it is from after, give it its date and time (created_at)."
    )
    return {at: GoneError(cause) for at, names in undated.items() if erased.keys() & names}


def people_in(drafts: Iterable[Draft]) -> set[str]:
    """Return the names of the drafts' subjects, and of those whom they mention."""
    return {name for draft in drafts for name in _people(draft)}


def on_record(names: Iterable[str]) -> set[str]:
    """Select the names that a restriction, an erasure or a hold may concern.

    Nearly always there are none, and this one statement then saves three.
    """
    named = {d: name for name in names for d in digests_of_spellings(current_tenant(), name)}
    rows = binary_sql.fetch(_ON_RECORD, {"digests": list(named)}) if named else ()
    return {named[digest] for (digest,) in rows if digest in named}


def check_allowed(
    actor: Actor,
    drafts: Sequence[Draft],
    arrived_at: datetime,
    people: Collection[str],
    *,
    is_export: bool = False,
) -> None:
    """Refuse drafts that the key's binding, an erasure or a restriction forbids.

    `people` has at least those of the drafts' people who are `on_record`. The caller holds the
    tenant's lock.
    """
    restricted, unknown = restricted_names(people), set[UUID]()
    linked = (draft.get("speaker", "") for draft in drafts if draft.get("link_speaker", True))
    speakers = () if is_export else restricted_speakers(linked)
    if is_export:
        # An export that carries its own restriction is imported whole, and is hidden at once. Its
        # sources are not checked: they may come later in the file, or be purged already.
        restricted = {n for n in restricted if not restricted_by_import(actor, n, arrived_at)}
    elif sources := {source for draft in drafts for source in draft.get("derived_from", ())}:
        known = accessible_to(actor).filter(pk__in=sources).values_list("pk", flat=True)
        unknown = sources.difference(known)

    erased, errors = _Tombstones(drafts, people), {}
    for index, draft in enumerate(drafts):
        try:
            _check_binding(actor, draft)
            erased.check(draft, arrived_at)
            if restricted.intersection(_people(draft)) or draft.get("speaker") in speakers:
                raise ConflictError(_("This subject is restricted."), code="restricted")
            if missing := unknown.intersection(draft.get("derived_from", ())):
                raise unknown_source(min(missing))
        except ServiceError as error:
            errors[index] = error
    raise_for(errors)


def check_quota(items: Sequence[Item]) -> None:
    """Refuse the new memories that do not fit the tenant's quota or its archive."""
    tenant = locked_tenant()
    capacity, archive_capacity = (
        tenant.max_memories - tenant.memory_count,
        archive_capacity_left(tenant),
    )
    refused: dict[UUID, ServiceError] = {}
    for memory in (item.memory for item in items if not item.existing):
        if memory.state in COUNTED and (capacity := capacity - 1) < 0:
            refused[memory.pk] = full_error(tenant)
        elif memory.state == State.ARCHIVED and (archive_capacity := archive_capacity - 1) < 0:
            refused[memory.pk] = archive_full_error(tenant)
    # A duplicate of a refused memory is refused with it.
    ids = ((item.existing or item.memory).pk for item in items)
    raise_for({index: refused[pk] for index, pk in enumerate(ids) if pk in refused})
