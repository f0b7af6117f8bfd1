"""Carrying out a plan, a chunk at a time. Under the lock, each change must still be right."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.utils import timezone

from memgov.memories.guards import FREEZING, Assessment
from memgov.memories.models import State
from memgov.memories.policy.current import current_policy
from memgov.memories.policy.models import Policy
from memgov.memories.quota import archive_room
from memgov.memories.transitions import move
from memgov.memories.value import Score
from memgov.retention.disposal import dispose
from memgov.retention.models import PlannedChange, Rule, Sweep
from memgov.retention.queue import enqueue
from memgov.retention.sweep.trials import assess_by_side
from tenants.actors import Actor
from tenants.scope import locked_tenant

CHUNK = 1000

Key = TypeVar("Key", bound=Hashable)


class Change(NamedTuple):
    """The columns of a `PlannedChange` that say what to do."""

    memory_id: UUID
    revision: int
    settle: str
    settle_reason: str
    queue: bool
    dispose: str
    reason: str
    rule: str


def _still_right(change: Change, now: Assessment | None, policy: Policy) -> Change | None:
    """As much of the change as the memory's present state allows."""
    if now is None or now.state == State.DELETED or now.has(FREEZING):
        return None
    if change.rule == Rule.MAX_AGE:
        return change
    if now.revision != change.revision:
        return None
    if now.guards:
        return change._replace(queue=False, dispose="")
    if change.dispose == State.DELETED and not now.deletable_by_rule:
        return change._replace(dispose="")
    limits = {
        Rule.AUTO_APPROVE: policy.auto_approve_below,
        Rule.ARCHIVE_BELOW: policy.archive_below,
    }
    if change.rule in limits and now.score.value >= limits[Rule(change.rule)]:
        return change._replace(dispose="")
    return change


def _within_archive(changes: Iterable[Change]) -> list[Change]:
    room, fitting = archive_room(locked_tenant()), []
    for change in changes:
        room -= change.dispose == State.ARCHIVED
        full = room < 0 and change.dispose == State.ARCHIVED
        fitting.append(change._replace(dispose="") if full else change)
    return fitting


def _grouped(
    changes: Iterable[Change], assessed: Mapping[UUID, Assessment], key: Callable[[Change], Key]
) -> Iterable[tuple[Key, dict[UUID, Score]]]:
    groups: dict[Key, dict[UUID, Score]] = defaultdict(dict)
    for change in changes:
        groups[key(change)][change.memory_id] = assessed[change.memory_id].score
    return groups.items()


def apply_chunk(*, actor: Actor, sweep: Sweep) -> Counter[str]:
    """Apply the next chunk of the sweep's plan, and count what was done."""
    planned = PlannedChange.objects.filter(
        sweep=sweep, position__range=(sweep.changes_applied + 1, sweep.changes_applied + CHUNK)
    )
    wanted = [Change(*row) for row in planned.values_list(*Change._fields)]
    ids = [change.memory_id for change in wanted]
    assessed, policies = assess_by_side(ids, current_policy(), timezone.now())
    checked = (_still_right(c, assessed.get(c.memory_id), policies[c.memory_id]) for c in wanted)
    changes = _within_archive(filter(None, checked))
    origin: dict[str, Any] = {"sweep": str(sweep.pk), "policy_version": sweep.policy_version}

    settling = [change for change in changes if change.settle]
    for (state, reason), group in _grouped(
        settling, assessed, lambda c: (c.settle, c.settle_reason)
    ):
        move(actor=actor, ids=group, to=State(state), reason=reason, **origin)

    # What a rule approves as it is queued leaves in one move, below.
    queueing = [change for change in changes if change.queue and not change.dispose]
    for reason, group in _grouped(queueing, assessed, lambda c: c.reason):
        enqueue(actor=actor, scored=group, reason=reason, **origin)

    leaving = [change for change in changes if change.dispose]
    for (state, reason, rule), group in _grouped(
        leaving, assessed, lambda c: (c.dispose, c.reason, c.rule)
    ):
        approver = Rule(rule).approver
        dispose(
            actor=actor,
            scored=group,
            to=State(state),
            reason=reason,
            approved_by=approver,
            sweep=sweep.pk,
        )

    sweep.changes_applied = min(sweep.changes_planned, sweep.changes_applied + CHUNK)
    done = Counter(change.dispose for change in leaving)
    done["queued"] = sum(change.queue for change in changes)
    done["demoted"] = sum(assessed[c.memory_id].state == State.ACTIVE for c in settling)
    return done
