"""Explains a memory's state, and predicts what happens to it next if nobody uses it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memgov.audit.models import Event, Note
from memgov.memories.guards import FREEZING, Assessment, Guard, assess
from memgov.memories.models import COUNTED, SEARCHED, Memory, Reason, State, TtlClass
from memgov.memories.policy.models import Disposal, Policy, allowance, current_policy, threshold
from memgov.memories.visibility import get_memory, not_hidden
from memgov.retention.conversations import outlives_conversation
from memgov.retention.disposal import purge_at
from memgov.retention.models import Backup
from memgov.retention.sweep.schedule import next_audit_of_use, next_sweep_after
from tenants.actors import Actor
from tenants.scope import current_tenant, tenant_scope

MAX_HISTORY = 200
SWEEP_DELAY = timedelta(minutes=5)


class Step(models.TextChoices):
    STAY = "stay", _("It stays. No sweep will touch it.")
    COMPETE = (
        "compete",
        _("A sweep that has to relieve the quota queues it, if it is among the lowest in value."),
    )
    DEMOTE = (
        "demote",
        _("It expires and is demoted. Using or confirming it starts its time afresh."),
    )
    QUEUE = "queue", _("It is queued, unless it is used before then.")
    REVIEW = "review", _("It waits for a reviewer.")
    RELEASE = "release", _("It leaves the queue, because a guard now covers it.")
    REPRIEVE = "reprieve", _("It is active again, because its grounds for leaving no longer hold.")
    DELETE = "delete", _("It is deleted, with a backup.")
    ARCHIVE = "archive", _("It is archived.")
    RECLASSIFY = "reclassify", _("It outlives its conversation as a general memory.")
    PURGE = "purge", _("Its backup is purged.")


@dataclass(frozen=True)
class NextStep:
    step: Step
    at: datetime | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Explanation:
    memory: Memory
    policy: Policy
    at: datetime
    assessment: Assessment
    next: NextStep
    # Oldest first, each with the note that was typed for it.
    history: list[tuple[Event, str]]


class _Forecast:
    def __init__(self, memory: Memory, assessment: Assessment, policy: Policy, now: datetime):
        self.memory, self.assessment, self.policy, self.now = memory, assessment, policy, now
        self.value = assessment.score.value

    def sweep_from(self, *times: datetime | None) -> datetime:
        """Return the first sweep after these times. A sweep starts a little after its hour."""
        return next_sweep_after(
            self.policy, max([self.now, *(t - SWEEP_DELAY for t in times if t)])
        )

    def unguarded_sweep(self, *times: datetime | None) -> datetime:
        grace_ends = self.memory.created_at + timedelta(self.policy.grace_days)
        return self.sweep_from(grace_ends, self.memory.spared_until, *times)

    def is_over_quota(self) -> bool:
        """Return whether the quota of its tenant or its subject requires its removal."""
        policy, tenant, subject = self.policy, current_tenant(), self.memory.subject_id

        def is_over(used: int, quota: int) -> bool:
            if self.memory.state == State.QUEUED:
                return used > allowance(policy.target_at, quota)
            return used >= threshold(policy.trigger_at, quota)

        if is_over(tenant.memory_count, tenant.max_memories):
            return True
        if policy.max_per_subject is None or subject is None:
            return False
        used = not_hidden().filter(subject=subject, state__in=COUNTED).count()
        return is_over(used, policy.max_per_subject)

    def reason_has_lapsed(self) -> bool:
        """Return whether the reason for demoting or queueing it no longer applies."""
        memory = self.memory
        if memory.reason == Reason.EXPIRED:
            return memory.expires_at is not None and memory.expires_at > self.now
        if memory.state != State.QUEUED:
            return False
        is_for_quota = memory.reason in (Reason.QUOTA, Reason.IGNORED)
        return is_for_quota and not self.is_over_quota()

    def in_queue(self) -> NextStep:
        memory, policy = self.memory, self.policy
        if self.assessment.guards:
            return NextStep(Step.RELEASE, self.sweep_from())
        if memory.reason == Reason.SUPERSEDED:
            return NextStep(Step.ARCHIVE, self.sweep_from(), memory.reason)
        disposal = Step.DELETE if policy.disposal == Disposal.DELETE else Step.ARCHIVE
        if disposal == Step.DELETE and not self.assessment.deletable_by_rule:
            return NextStep(Step.REVIEW, None, memory.reason)
        if self.value < policy.auto_approve_below:
            return NextStep(disposal, self.sweep_from(), memory.reason)
        if policy.review_timeout_days is None:
            return NextStep(Step.REVIEW, None, memory.reason)
        overdue = memory.state_changed_at + timedelta(policy.review_timeout_days)
        return NextStep(disposal, self.sweep_from(overdue), memory.reason)

    def decay(self) -> NextStep | None:
        memory = self.memory
        state, reason = memory.effective_state(self.now)
        if state == State.ACTIVE:
            expiry = memory.expires_at
            return NextStep(Step.DEMOTE, expiry, Reason.EXPIRED) if expiry else None
        if Guard.HIGH_VALUE in self.assessment.guards or reason == Reason.IGNORED:
            return None
        # Observation starts when a sweep records the expiry.
        demoted_at = memory.state_changed_at if memory.state == state else self.sweep_from()
        quiet_since = max(filter(None, (demoted_at, self.assessment.accessed_at)))
        observed = quiet_since + timedelta(self.policy.observe_days)
        step = Step.ARCHIVE if reason == Reason.SUPERSEDED else Step.QUEUE
        return NextStep(step, self.unguarded_sweep(observed), reason)

    def archiving(self) -> NextStep | None:
        memory, policy = self.memory, self.policy
        if Guard.HIGH_VALUE in self.assessment.guards:
            return None
        if self.value < policy.archive_below:
            return NextStep(Step.ARCHIVE, self.unguarded_sweep(), Reason.LOW_VALUE)
        if policy.archive_unused_days is None:
            return None
        last = max(filter(None, (memory.created_at, self.assessment.accessed_at)))
        unused = self.unguarded_sweep(last + timedelta(policy.archive_unused_days))
        return NextStep(Step.ARCHIVE, next_audit_of_use(policy, unused, self.now), Reason.UNUSED)

    def candidates(self) -> list[NextStep | None]:
        memory = self.memory
        if memory.state not in SEARCHED:
            return []
        if memory.ttl_class == TtlClass.EPHEMERAL and memory.state == State.ACTIVE:
            step = Step.DELETE if self.assessment.deletable_by_rule else Step.DEMOTE
            step = Step.RECLASSIFY if outlives_conversation(memory) else step
            return [NextStep(step, memory.expires_at, Reason.EXPIRED)]
        if self.reason_has_lapsed():
            return [NextStep(Step.REPRIEVE, self.sweep_from())]
        if memory.state == State.QUEUED:
            return [self.in_queue()]
        return [] if memory.protected else [self.decay(), self.archiving()]

    def next_step(self) -> NextStep:
        memory, policy = self.memory, self.policy
        if self.assessment.has(FREEZING):
            return NextStep(Step.STAY)
        if memory.state == State.DELETED:
            backup = Backup.objects.select_related("memory").get(memory=memory)
            return NextStep(Step.PURGE, self.sweep_from(purge_at(backup, policy)))
        steps = list(filter(None, self.candidates()))
        if policy.max_age_days is not None:
            too_old = memory.created_at + timedelta(policy.max_age_days)
            steps.append(NextStep(Step.DELETE, self.sweep_from(too_old), Reason.MAX_AGE))
        if steps:
            return min(steps, key=lambda step: step.at or self.now)
        safe = self.assessment.has([Guard.PROTECTED, Guard.HIGH_VALUE])
        if safe or memory.state not in SEARCHED:
            return NextStep(Step.STAY)
        if not self.is_over_quota():
            return NextStep(Step.COMPETE)
        return NextStep(Step.COMPETE, self.unguarded_sweep(), Reason.QUOTA)


def explain(*, actor: Actor, memory_id: UUID) -> Explanation:
    with tenant_scope(actor.tenant):
        memory, policy = get_memory(actor, memory_id, backups=True), current_policy()
        now = timezone.now()
        assessment = assess([memory_id], policy, now)[memory_id]
        changes = Event.objects.filter(memory=memory_id).exclude(action="content.viewed")
        events = list(changes.order_by("-sequence")[:MAX_HISTORY])
        notes = Note.objects.in_bulk([event.note for event in events if event.note])
        history = [(e, notes[e.note].text if e.note in notes else "") for e in reversed(events)]
        forecast = _Forecast(memory, assessment, policy, now)
        return Explanation(memory, policy, now, assessment, forecast.next_step(), history)
