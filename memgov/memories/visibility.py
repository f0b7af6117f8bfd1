"""The one definition of which memories an actor may see and change."""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from memgov.memories.models import Concealment, Memory, State, TtlClass
from memgov.policy.models import Policy
from memgov.sharing.models import Consent
from tenants.actors import Actor
from tenants.errors import ConflictError, ForbiddenError, NotFoundError
from tenants.keyring import subject_digest


def unconcealed() -> QuerySet[Memory]:
    """All of the tenant's memories, backups included, that are not being erased."""
    return Memory.objects.filter(~Exists(Concealment.objects.filter(memory=OuterRef("pk"))))


def with_names(memories: QuerySet[Memory]) -> QuerySet[Memory]:
    return memories.select_related("subject", "agent", "conversation", "task")


def _shared_with(agent: str) -> Q:
    consents = Consent.unfiltered.filter(
        content_object=OuterRef("subject"), from_agent=OuterRef("agent"), to_agent__name=agent
    )
    return Q(Exists(consents))


def reachable_by(actor: Actor) -> QuerySet[Memory]:
    """What the actor may see, backups included."""
    memories = unconcealed()
    if actor.key:
        memories = memories.filter(Q(subject=None) | Q(subject__restricted=False), restricted=False)
    if actor.subject_digest:
        memories = memories.filter(Q(subject=None) | Q(subject__digest=actor.subject_digest))
    if actor.agent:
        own = Q(subject=None) | Q(agent=None) | Q(agent__name=actor.agent)
        memories = memories.filter(own | _shared_with(actor.agent))
    return memories


def visible_to(actor: Actor) -> QuerySet[Memory]:
    return reachable_by(actor).exclude(state=State.DELETED)


def lapsed(now: datetime) -> Q:
    """Expired, though no sweep has recorded it yet."""
    return Q(state=State.ACTIVE, expires_at__lte=now, protected=False)


def in_state(state: str, now: datetime) -> Q:
    """Filters as `Memory.standing` reads."""
    if state == State.ACTIVE:
        return Q(state=state) & ~lapsed(now)
    return Q(state=state) | lapsed(now) if state == State.DEMOTED else Q(state=state)


def uncertain(policy: Policy, now: datetime) -> Q:
    """Filters as `Memory.is_uncertain` reads."""
    stale = Q(ttl_class=TtlClass.ENVIRONMENT, expires_at__lte=now)
    return stale | Q(confidence__lt=policy.verify_below)


def get_memories(actor: Actor, ids: Collection[UUID], *, backups: bool = False) -> list[Memory]:
    """Each of the memories, in the order of `ids`, or NotFoundError."""
    found = with_names(reachable_by(actor) if backups else visible_to(actor)).in_bulk(ids)
    for memory_id in ids:
        if memory_id not in found:
            raise NotFoundError(f"There is no memory {memory_id}.")
    return [found[memory_id] for memory_id in dict.fromkeys(ids)]


def get_memory(actor: Actor, memory_id: UUID, *, backups: bool = False) -> Memory:
    return get_memories(actor, [memory_id], backups=backups)[0]


def check_subject(actor: Actor, name: str | None) -> None:
    """A key that is bound to a subject may name no other."""
    if name and actor.subject_digest and subject_digest(actor.tenant, name) != actor.subject_digest:
        raise ForbiddenError("This key is bound to another subject.")


def owns(actor: Actor, memory: Memory) -> bool:
    """A bound key reads what is tenant-wide or shared with it, but changes only its own."""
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


def owned_by(actor: Actor) -> Q:
    """Filters as `owns` reads."""
    own = Q(subject__digest=actor.subject_digest) if actor.subject_digest else Q()
    return own & Q(agent__name=actor.agent) if actor.agent else own
