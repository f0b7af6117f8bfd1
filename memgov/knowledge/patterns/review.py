"""Starts the search for patterns, and records what reviewers decide about them."""

from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from memgov.audit.trail import record, save_note
from memgov.core.errors import ConflictError, NotFoundError
from memgov.core.jobs.models import JobState
from memgov.core.jobs.runner import start_job
from memgov.knowledge.patterns.models import Pattern, PatternRun, PatternState
from memgov.memories.policy.models import current_policy
from tenants.actors import Actor
from tenants.scope import locked, locked_tenant

MINING_JOB = "patterns"


def counted_patterns() -> QuerySet[Pattern]:
    """Return the patterns that are not hidden until a run can count them again."""
    return Pattern.objects.filter(subjects__isnull=False)


def get_pattern(pattern_id: UUID) -> Pattern:
    if pattern := counted_patterns().filter(pk=pattern_id).first():
        return pattern
    raise NotFoundError(f"There is no pattern {pattern_id}.")


def queue_run() -> PatternRun:
    """Return a run that has yet to begin, and so will see every change until now."""
    waiting = PatternRun.objects.filter(job__state=JobState.PENDING).select_related("job").first()
    return waiting or PatternRun.objects.create(job=start_job(locked_tenant(), MINING_JOB))


def start_run(*, actor: Actor) -> PatternRun:
    with locked(actor.tenant):
        if not current_policy().profiling:
            raise ConflictError(
                _("The policy turns profiles off, and patterns with them."), code="profiling_off"
            )
        run = queue_run()
        record(actor, "patterns.run_started", run=str(run.pk))
        return run


def decide_pattern(
    *, actor: Actor, pattern_id: UUID, approve: bool, wording: str | None = None, note: str = ""
) -> Pattern:
    """Approve or reject a pattern, in any state. An empty `wording` restores the default text.

    A strategy starts without feedback, and so does one whose text changes.
    """
    with locked(actor.tenant):
        pattern = get_pattern(pattern_id)
        before = (pattern.state, pattern.text)
        pattern.state = PatternState.APPROVED if approve else PatternState.REJECTED
        if wording is not None:
            pattern.wording = wording.strip()
        if (pattern.state, pattern.text) == before:
            return pattern
        if approve:
            pattern.feedback.all().delete()
            pattern.used = pattern.wrong = pattern.ignored = 0
        pattern.decided_at, pattern.decided_by = timezone.now(), actor.id
        pattern.save()
        record(
            actor,
            "pattern.approved" if approve else "pattern.rejected",
            note=save_note(note),
            pattern=str(pattern.pk),
            reworded=pattern.text != before[1],
        )
        return pattern
