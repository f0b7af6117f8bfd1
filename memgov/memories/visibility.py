"""The one definition of what an actor may see and change.

A memory belongs to its subject. Without one it belongs to its conversation, and without either it
is tenant-wide. A bound key reads the tenant-wide memories and its own, and changes only its own.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from uuid import UUID

from django.db.models import BooleanField, Exists, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.utils.translation import gettext as _

from memgov.audit.models import Event
from memgov.core.errors import ConflictError, ForbiddenError, NotFoundError
from memgov.memories.by_id import AMONG, Lookup, id_array
from memgov.memories.models import SEARCHED, Concealment, Memory, State, Subject, TtlClass
from memgov.memories.policy.models import Policy
from memgov.memories.sharing.models import Consent
from tenants.actors import Actor
from tenants.keyring import subject_digest

_TENANT_WIDE = Q(subject=None, conversation=None)


def not_hidden() -> QuerySet[Memory]:
    """Return the tenant's memories, backups included, that are not being erased."""
    return Memory.objects.filter(~Exists(Concealment.objects.filter(memory=OuterRef("pk"))))


def with_names(memories: QuerySet[Memory]) -> QuerySet[Memory]:
    """Load each memory's subject, agent, conversation and task in the same query."""
    return memories.select_related("subject", "agent", "conversation", "task")


def _shared_with(agent: str) -> Q:
    consents = Consent.unfiltered.filter(
        content_object=OuterRef("subject"), from_agent=OuterRef("agent"), to_agent__name=agent
    )
    return Q(Exists(consents))


def accessible_to(actor: Actor) -> QuerySet[Memory]:
    """Return the memories that the actor may see, backups included."""
    return _within_binding(not_hidden(), bool(actor.key), actor.subject_digest, actor.agent)


def accessible_among(actor: Actor, ids: Iterable[UUID]) -> QuerySet[Memory]:
    """Return those of some memories that the actor may see, backups included.

    The query leaves the tenant to row security, so that the planner goes by the ids.
    """
    listed = id_array(memory_id.hex for memory_id in ids)
    return base_query_for(actor).filter(RawSQL(AMONG, [listed], output_field=BooleanField()))


def base_query_for(actor: Actor | None) -> QuerySet[Memory]:
    """Return `accessible_to` without a filter for the tenant, or `not_hidden` for no actor."""
    if actor is None:
        return _base_query(False, "", "")
    return _base_query(bool(actor.key), actor.subject_digest, actor.agent)


@lru_cache(maxsize=1024)
def _base_query(is_key: bool, digest: str, agent: str) -> QuerySet[Memory]:
    """Build the query once for each binding. It is only ever copied, so it caches no rows."""
    return _within_binding(Memory.unfiltered.filter(concealment=None), is_key, digest, agent)


def _within_binding(
    memories: QuerySet[Memory], is_key: bool, digest: str, agent: str
) -> QuerySet[Memory]:
    if is_key:
        memories = memories.filter(Q(subject=None) | Q(subject__restricted=False), restricted=False)
    if digest:
        memories = memories.filter(_TENANT_WIDE | Q(subject__digest=digest))
    if agent:
        own = _TENANT_WIDE | Q(subject__isnull=False, agent=None) | Q(agent__name=agent)
        memories = memories.filter(own | _shared_with(agent))
    return memories


def visible_to(actor: Actor) -> QuerySet[Memory]:
    """Return the memories that the actor may see, without backups."""
    return accessible_to(actor).exclude(state=State.DELETED)


def learnable(memories: QuerySet[Memory]) -> QuerySet[Memory]:
    """Keep the subjects' memories that may go into a count: none restricted or in doubt."""
    return memories.filter(
        state__in=[*SEARCHED, State.ARCHIVED],
        restricted=False,
        subject__restricted=False,
        subject__erased_at=None,
    )


def learnable_events(memories: QuerySet[Memory]) -> QuerySet[Memory]:
    """Keep the events that patterns may use: none of a subject who objects to profiling."""
    return learnable(memories).filter(event_label__isnull=False, subject__profiling=True)


def lapsed(now: datetime) -> Q:
    """Return a filter for memories that have expired, though no sweep has recorded it yet."""
    return Q(state=State.ACTIVE, expires_at__lte=now, protected=False)


def in_state(state: str, now: datetime) -> Q:
    """Return the filter that corresponds to `Memory.effective_state`."""
    if state == State.ACTIVE:
        return Q(state=state) & ~lapsed(now)
    return Q(state=state) | lapsed(now) if state == State.DEMOTED else Q(state=state)


def uncertain(policy: Policy, now: datetime) -> Q:
    """Return the filter that corresponds to `Memory.is_uncertain`."""
    stale = Q(ttl_class=TtlClass.ENVIRONMENT, expires_at__lte=now)
    return stale | Q(confidence__lt=policy.verify_below)


def load_memories(
    actor: Actor | None, ids: Iterable[UUID], condition: Q | None = None
) -> dict[UUID, Memory]:
    """Load, with their names, those of these memories that the actor may see, backups included.

    Without an actor, that is all that are not being erased.
    """
    return Lookup(base_query_for(actor), condition or Q()).memories(ids)


def get_memories(actor: Actor, ids: Collection[UUID], *, backups: bool = False) -> list[Memory]:
    """Return the memories in the order of `ids`, or raise NotFoundError."""
    found = load_memories(actor, ids, Q() if backups else ~Q(state=State.DELETED))
    for memory_id in ids:
        if memory_id not in found:
            raise NotFoundError(f"There is no memory {memory_id}.")
    return [found[memory_id] for memory_id in dict.fromkeys(ids)]


def get_memory(actor: Actor, memory_id: UUID, *, backups: bool = False) -> Memory:
    return get_memories(actor, [memory_id], backups=backups)[0]


def check_subject(actor: Actor, name: str | None) -> None:
    """Raise ForbiddenError if the key is bound to a subject other than `name`."""
    if name and actor.subject_digest and subject_digest(actor.tenant, name) != actor.subject_digest:
        raise ForbiddenError("This key is bound to another subject.")


def may_link_others(actor: Actor) -> bool:
    """Return whether the actor may link a memory to a person other than its subject.

    A linked memory follows that person's holds, restriction and erasure. A subject's key could
    find those out by trying names, and could put its text into a stranger's export.
    """
    return not actor.subject_digest


def check_mentions(actor: Actor, names: Iterable[str]) -> None:
    """Raise ForbiddenError if the actor may not link a memory to one of these names."""
    if may_link_others(actor):
        return
    if any(subject_digest(actor.tenant, name) != actor.subject_digest for name in names):
        raise ForbiddenError(
            "mentions: A key that is bound to a subject can name nobody else. Leave the other "
            "names out, or use a key that is bound only to an agent."
        )


def owns(actor: Actor, memory: Memory) -> bool:
    """Return whether the memory is within the key's binding, and so may be changed by it.

    A bound key also reads tenant-wide and shared memories, but does not own them.
    """
    agent = memory.agent.name if memory.agent else None
    return actor.subject_digest in ("", memory.subject_digest) and actor.agent in ("", agent)


def check_changeable(actor: Actor, memory: Memory) -> None:
    if not owns(actor, memory):
        raise ForbiddenError("This key may change only the memories of its own subject and agent.")
    if memory.is_restricted:
        raise ConflictError(_("The memory's subject is restricted."), code="restricted")


def get_changeable(actor: Actor, ids: Collection[UUID], *, backups: bool = False) -> list[Memory]:
    memories = get_memories(actor, ids, backups=backups)
    for memory in memories:
        check_changeable(actor, memory)
    return memories


def knows_subject(actor: Actor, subject: Subject) -> bool:
    """Return whether the actor may learn that the subject exists.

    An agent's key needs a memory of the subject that it may see, or the subject's consent.
    """
    if actor.subject_digest:
        return subject.digest == actor.subject_digest
    if not actor.agent:
        return True
    consents = Consent.unfiltered.filter(content_object=subject, to_agent__name=actor.agent)
    return consents.exists() or accessible_to(actor).filter(subject=subject).exists()


def visible_mentions(actor: Actor, memory: Memory, names: Collection[str]) -> list[str]:
    """Filter a memory's mentions. A subject's key sees its own name; an agent's, what it wrote."""
    if actor.subject_digest:
        return [n for n in names if subject_digest(actor.tenant, n) == actor.subject_digest]
    return list(names) if owns(actor, memory) else []


def hidden_sources(actor: Actor, ids: Collection[UUID]) -> set[UUID]:
    """Return the ids in `derived_from` that a bound key may not learn of."""
    if not (ids and actor.is_bound):
        return set()
    return set(ids).difference(accessible_to(actor).filter(pk__in=ids).values_list("pk", flat=True))


def visible_history(
    actor: Actor, memory: Memory, history: Sequence[tuple[Event, str]]
) -> list[tuple[Event, str]]:
    """Filter a memory's events and their notes.

    A note may name anybody, so a bound key reads only its own. Of a memory that it does not own,
    it sees only what it did itself.
    """
    if not actor.is_bound:
        return list(history)
    return [
        (event, note if event.actor == actor.id else "")
        for event, note in history
        if event.actor == actor.id or owns(actor, memory)
    ]


def owned_by(actor: Actor, subject: str | None = None) -> Q:
    """Return the filter that corresponds to `owns`, narrowed to `subject` if one is given."""
    check_subject(actor, subject)
    digest = subject_digest(actor.tenant, subject) if subject else actor.subject_digest
    own = Q(subject__digest=digest) if digest else Q()
    return own & Q(agent__name=actor.agent) if actor.agent else own
