"""Decide which memories a search may return: its owners, its filters and what its actor sees."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import BinaryField, Func, Q, QuerySet
from django.db.models.expressions import RawSQL

from memgov.core import binary_sql
from memgov.core.binary_sql import Compiled, Parameter
from memgov.memories import lookups, validity
from memgov.memories.by_id import Lookup
from memgov.memories.models import TENANT_WIDE, Memory, Reason, State, faded_confidence
from memgov.memories.policy.models import current_policy
from memgov.memories.visibility import accessible_among, accessible_to, base_query_for, with_names
from memgov.search.candidates import Pool
from memgov.search.models import Key
from memgov.search.query import SearchQuery
from memgov.text.dates import Period
from tenants.actors import Actor
from tenants.keyring import subject_digest
from tenants.scope import current_tenant

OWNER_IDS = """
SELECT (
    SELECT id FROM memories_subject
    WHERE tenant_id = %(tenant)s AND digest = %(subject)s AND erased_at IS NULL
) AS subject, (
    SELECT id FROM memories_conversation WHERE tenant_id = %(tenant)s AND digest = %(conversation)s
) AS conversation
"""


def owner_digests(query: SearchQuery) -> dict[str, object]:
    """Return the parameters of `OWNER_IDS`."""
    subject, conversation = query.subject, query.conversation
    return {
        "subject": subject_digest(current_tenant(), subject) if subject else None,
        "conversation": lookups.name_digest(conversation) if conversation else None,
    }


@dataclass(frozen=True)
class Owners:
    """Whose memories a search covers, besides the tenant-wide ones."""

    subject_id: int | None
    conversation_id: int | None

    @classmethod
    def named_in(cls, query: SearchQuery) -> "Owners":
        """Look up the query's subject and conversation. One that does not exist is None."""
        if not (query.subject or query.conversation):
            return cls(None, None)
        return cls(*binary_sql.fetch(OWNER_IDS, owner_digests(query))[0])

    @property
    def ids(self) -> list[int]:
        """The owners as `Memory.owner` numbers them."""
        subject = [self.subject_id] if self.subject_id else []
        return [TENANT_WIDE, *subject, *([-self.conversation_id] if self.conversation_id else [])]

    @property
    def condition(self) -> Q:
        """The condition on `Memory` that selects their memories."""
        return _of_owners(self.subject_id, self.conversation_id)


def _of_owners(subject: int | RawSQL | None, conversation: int | RawSQL | None) -> Q:
    condition = Q(subject=None, conversation=None)
    if subject:
        condition |= Q(subject=subject)
    if conversation:
        condition |= Q(subject=None, conversation=conversation)
    return condition


_OF_OWNERS = _of_owners(
    *(RawSQL("%s::bigint", [Parameter(name)]) for name in ("subject", "conversation"))
)
_RANK_INPUTS = (
    Func("id", function="uuid_send", output_field=BinaryField()),
    *("importance", "tasks_served", "reference_count", "confidence", "confirmed_at"),
    *("state", "expires_at", "protected"),
)


@lru_cache(maxsize=1024)
def _compile(base: QuerySet[Memory], condition: Q, columns: tuple[str, ...]) -> Compiled:
    tenant = RawSQL("%s::bigint", [Parameter("tenant")])
    return Compiled.of(base.filter(condition, tenant=tenant).values(*columns))


@dataclass(frozen=True)
class Filter:
    """The memories that one search may return."""

    actor: Actor
    owners: Owners
    condition: Q
    is_past: bool
    # Whether the query has no filters of its own, so that its SQL recurs.
    is_plain: bool

    @classmethod
    def of(
        cls,
        actor: Actor,
        query: SearchQuery,
        owners: Owners,
        states: Collection[str],
        *,
        edited_since: bool = False,
    ) -> "Filter":
        """Build a query's filter for these states, to which `as_of` adds the archive.

        `edited_since` admits memories that had another text at `as_of`, for a caller that looks
        that text up.
        """
        if query.as_of and not query.states:
            states = [*states, State.ARCHIVED]
        min_confidence = query.min_confidence
        if min_confidence is None:
            min_confidence = current_policy().min_confidence
        wanted = {
            "confidence__gte": min_confidence,
            "labels__contains": lookups.labels(query.tags, query.metadata),
            "ttl_class": query.ttl_class,
            "agent__name": query.agent,
            "created_at__gte": query.created_after,
            "created_at__lt": query.created_before,
        }
        given = {name: value for name, value in wanted.items() if value}
        condition = Q(state__in=states, **given)
        if at := query.as_of:
            condition &= validity.existed_at(at) if edited_since else validity.stated_by(at)
        if not query.include_superseded:
            condition &= validity.not_ended_by(at) if at else ~Q(reason=Reason.SUPERSEDED)
        is_plain = not (at or query.where or given.keys() - {"confidence__gte"})
        return cls(actor, owners, condition & (query.where or Q()), bool(at), is_plain)

    def all(self) -> QuerySet[Memory]:
        return accessible_to(self.actor).filter(self.owners.condition, self.condition)

    def compiled(self, columns: tuple[str, ...]) -> Compiled:
        """Return the SQL that selects these columns of `all`."""
        if not self.is_plain:
            return Compiled.of(self.all().values(*columns))
        lookup = self._lookup()
        query = _compile(lookup.base, lookup.condition, columns)
        return replace(query, params={**query.params, **lookup.params})

    def restated_in(self, period: Period) -> list[UUID]:
        """Return the ids of those that were repeated or edited in a period."""
        restated = validity.restated_within(period.start, period.end)
        return list(self.all().filter(restated).values_list("pk", flat=True))

    def among(self, ids: Iterable[UUID]) -> QuerySet[Memory]:
        return accessible_among(self.actor, ids).filter(self.owners.condition, self.condition)

    def load(self, ids: Collection[UUID]) -> dict[UUID, Memory]:
        """Load those of these memories that pass, with their names."""
        if self.is_plain or not ids:
            return self._lookup().memories(ids)
        return {memory.pk: memory for memory in with_names(self.among(ids))}

    def values(self, keys: Iterable[Key], columns: tuple[Any, ...]) -> Iterable[tuple[Any, ...]]:
        """Read these unencrypted columns of those of these memories that pass."""
        if self.is_plain:
            return self._lookup().values(map(bytes.hex, keys), columns)
        return self.among(UUID(bytes=key) for key in keys).values_list(*columns)

    def _lookup(self) -> Lookup:
        owners = {"subject": self.owners.subject_id, "conversation": self.owners.conversation_id}
        return Lookup(base_query_for(self.actor), _OF_OWNERS & self.condition, owners)


class RankInputs(NamedTuple):
    """What ranking needs of a memory that the index does not hold, because it changes often."""

    importance: float
    tasks_served: int
    reference_count: int
    confidence: float
    is_demoted: bool


def only_visible(pool: Pool, allowed: Filter, now: datetime) -> tuple[Pool, dict[Key, RankInputs]]:
    """Drop the candidates that the filter rejects, and read the rank inputs of the others.

    Usually most pass. If most of a truncated list fail, matches may lie beyond its end, so the pool
    is filled again from only the memories that pass.
    """
    inputs = _rank_inputs(pool, allowed, now)
    if any(2 * len(inputs.keys() & keys) < len(keys) for keys in pool.truncated):
        pool.finder.restrict_to(allowed.all().values_list("pk", flat=True))
        pool = pool.finder.find(pool.size)
        inputs = _rank_inputs(pool, allowed, now)
    return replace(pool, candidates=pool.candidates.with_keys(inputs)), inputs


def _rank_inputs(pool: Pool, allowed: Filter, now: datetime) -> dict[Key, RankInputs]:
    keys, policy = pool.candidates.key.tolist(), current_policy()
    if not keys:
        return {}
    rows = allowed.values(keys, _RANK_INPUTS)
    inputs = {}
    for pk, importance, tasks, uses, confidence, confirmed_at, state, expires_at, protected in rows:
        # Expiry counts at once, before a sweep has recorded it.
        has_lapsed = expires_at is not None and expires_at <= now and not protected
        current = faded_confidence(confidence, confirmed_at, policy, now)
        # What became of it since does not make it a worse answer about the past.
        is_demoted = (state != State.ACTIVE or has_lapsed) and not allowed.is_past
        inputs[pk] = RankInputs(importance, tasks, uses, current, is_demoted)
    return inputs
