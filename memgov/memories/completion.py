"""Completing a task."""

from django.db.models import F
from django.utils import timezone

from memgov.audit.trail import record
from memgov.memories.guards import frozen
from memgov.memories.lookups import ensure_named, find_named
from memgov.memories.models import Reason, State, Task, TaskUse, TtlClass
from memgov.memories.transitions import move
from memgov.memories.visibility import owned_by, unconcealed
from tenants.actors import Actor
from tenants.scope import locked


def complete_task(*, actor: Actor, name: str, subject: str | None = None) -> int:
    """Expire its memories of class `task`, and credit those that served it. Count the demoted.

    A bound key, or a `subject`, completes only that part. The task stays open, because others may
    use the same name, now or later.
    """
    with locked(actor.tenant):
        now, part = timezone.now(), unconcealed().filter(owned_by(actor, subject))
        is_whole = not (actor.is_bound or subject)
        task = ensure_named(Task, [name])[name] if is_whole else find_named(Task, name)
        if task is None or task.completed_at:
            return 0
        part.filter(task_uses__task=task).update(tasks_served=F("tasks_served") + 1)
        if is_whole:
            task.completed_at = now
            task.save(update_fields=["completed_at"])
        else:
            # These uses have had their credit, and must not get it again.
            TaskUse.objects.filter(task=task, memory__in=part).delete()
        own = part.filter(task=task, ttl_class=TtlClass.TASK)
        own.exclude(expires_at__lte=now).update(expires_at=now, expiry_given=True)
        unguarded = own.filter(protected=False).exclude(frozen())
        ids = list(unguarded.filter(state=State.ACTIVE).values_list("pk", flat=True))
        record(actor, "task.completed", task=task.pk, demoted=len(ids))
        move(actor=actor, ids=ids, to=State.DEMOTED, reason=Reason.TASK_COMPLETED)
        return len(ids)
