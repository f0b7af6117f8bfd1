"""Completing a task."""

from django.db.models import F
from django.utils import timezone

from memgov.audit.trail import record
from memgov.memories.guards import frozen
from memgov.memories.lookups import ensure_named
from memgov.memories.models import Reason, State, Task, TtlClass
from memgov.memories.transitions import move
from memgov.memories.visibility import owned_by, unconcealed
from tenants.actors import Actor
from tenants.scope import locked


def _is_all_its_own(actor: Actor, task: Task) -> bool:
    """A bound key finishes only its own part of a task that is, or may yet be, somebody else's."""
    if not (actor.agent or actor.subject_digest):
        return True
    of_task = unconcealed().filter(task=task)
    own = of_task.filter(owned_by(actor)).count()
    served = unconcealed().filter(owned_by(actor), task_uses__task=task)
    return own == of_task.count() and bool(own or served.exists())


def complete_task(*, actor: Actor, name: str) -> int:
    """Expire its memories of class `task`, and credit those that served it. Count the demoted."""
    with locked(actor.tenant):
        now, task = timezone.now(), ensure_named(Task, [name])[name]
        if task.completed_at:
            return 0
        own = unconcealed().filter(owned_by(actor), task=task, ttl_class=TtlClass.TASK)
        if _is_all_its_own(actor, task):
            task.completed_at = now
            task.save(update_fields=["completed_at"])
            unconcealed().filter(task_uses__task=task).update(tasks_served=F("tasks_served") + 1)
        own.exclude(expires_at__lte=now).update(expires_at=now, expiry_given=True)
        unguarded = own.filter(protected=False).exclude(frozen())
        ids = list(unguarded.filter(state=State.ACTIVE).values_list("pk", flat=True))
        record(actor, "task.completed", task=task.pk, demoted=len(ids))
        move(actor=actor, ids=ids, to=State.DEMOTED, reason=Reason.TASK_COMPLETED)
        return len(ids)
