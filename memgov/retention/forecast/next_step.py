"""Forecasts what happens next to one memory if nobody uses it, by planning sweeps for it alone."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta
from django.db import models
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from memgov.core.sql import execute, fetch
from memgov.memories.guards import FREEZING, Assessment, Guard
from memgov.memories.models import SEARCHED, Memory, Reason, State, TtlClass
from memgov.memories.policy.models import Policy, current_policy, threshold
from memgov.retention.conversations import outlives_conversation
from memgov.retention.disposal import purge_at
from memgov.retention.forecast.sweeps import (
    SWEEP_DELAY,
    needs_plan,
    next_plan,
    next_sweep_time,
    sweep_from,
)
from memgov.retention.models import Backup, Rule
from memgov.retention.sweep.planner import STORED, Cutoffs, Limits, Planner, current_arm, score
from memgov.retention.sweep.schedule import audits_use, latest_day, sweep_time
from tenants.scope import current_tenant

# The months ahead at which to look for a change: each for five years, then each year for a century.
_MONTHS_AHEAD = (*range(1, 60), *range(60, 1213, 12))

_PLANNED = """
SELECT swept_at, next, reason, rule, since, settle FROM plan
WHERE id = %(id)s AND {condition} ORDER BY swept_at LIMIT 1
"""
_START_FROM = """
UPDATE plan SET state = %(state)s, next = %(state)s, reason = %(reason)s, since = %(since)s,
    queued_at = CASE WHEN %(state)s = 'queued' AND %(reason)s = 'quota' THEN %(since)s END
"""


class Step(models.TextChoices):
    STAY = "stay", _("It stays. No sweep will touch it.")
    COMPETE = (
        "compete",
        _("A sweep that has to relieve the quota queues it, if it is among the lowest in value."),
    )
    DEMOTE = (
        "demote",
        _("It expires and is demoted. Confirming it, or using it after that, restarts its time."),
    )
    QUEUE = "queue", _("It is queued, unless it is used before then.")
    REVIEW = "review", _("It waits for a reviewer.")
    RELEASE = "release", _("It leaves the queue, because a guard now covers it.")
    REPRIEVE = "reprieve", _("It is active again, because its grounds for leaving no longer hold.")
    DELETE = "delete", _("It is deleted, with a backup.")
    ARCHIVE = "archive", _("It is archived.")
    RECLASSIFY = "reclassify", _("It outlives its conversation as a general memory.")
    PURGE = "purge", _("Its backup is purged.")


_STEP_TO: dict[str, Step] = {
    State.DELETED: Step.DELETE,
    State.ARCHIVED: Step.ARCHIVE,
    State.QUEUED: Step.QUEUE,
    State.DEMOTED: Step.DEMOTE,
    State.ACTIVE: Step.REPRIEVE,
}


@dataclass(frozen=True)
class NextStep:
    step: Step
    at: datetime | None = None
    reason: str | None = None
    # The rule that approves it in a reviewer's place.
    rule: str | None = None
    # Whether the quota stays under pressure, so that a sweep may take the memory sooner.
    may_be_sooner: bool = False

    @property
    def reversible(self) -> bool:
        return self.step != Step.PURGE and self.rule != Rule.MAX_AGE

    @property
    def detail(self) -> StrOrPromise:
        return _("It is deleted for good.") if self.rule == Rule.MAX_AGE else self.step.label


class _Planned(NamedTuple):
    """A memory's row in a plan."""

    swept_at: datetime
    state: str
    reason: str
    rule: str
    since: datetime
    settle: str


def _planned(memory: Memory, condition: str) -> _Planned | None:
    """Return the memory's first row that meets the condition, and drop the plan."""
    rows = fetch(_PLANNED.format(condition=condition), {"id": memory.pk})
    execute("DROP TABLE plan")
    return _Planned(*rows[0]) if rows else None


class _Sweeps:
    """The coming sweeps, as one memory meets them."""

    def __init__(self, memory: Memory) -> None:
        tenant, self.policy, arm = current_tenant(), current_policy(), current_arm()
        self.memory, self.limits = memory, Limits.of(tenant)
        self.first = next_sweep_time(self.policy) + SWEEP_DELAY
        self.audits_use = audits_use(self.policy, self.first)
        self.cutoffs, self.stays_full, in_arm = Cutoffs(), False, False
        trigger = threshold(self.policy.trigger_at, tenant.max_memories)
        plan = next_plan() if needs_plan() else None
        if arm:
            [(in_arm,)] = fetch(f"SELECT {arm.covers('%(id)s::bigint')}", {"id": memory.subject_id})
            self.policy = arm.policy(self.policy) if in_arm else self.policy
        if plan:
            self.cutoffs, self.stays_full = plan.cutoffs[in_arm], plan.usage_after >= trigger

    def next(self) -> _Planned | None:
        memory = self.memory
        # A subject's own quota ranks its memories against each other.
        with_subject = self.policy.max_per_subject is not None and memory.subject_id
        condition = f"subject_id = {memory.subject_id}" if with_subject else f"id = '{memory.pk}'"
        score(self.policy, [self.first], STORED.only(condition))
        Planner(self.limits, self.policy, self.first, self.cutoffs).apply_rules(
            str(self.audits_use)
        )
        return _planned(memory, "true")

    def _first_change(self, start: _Planned, days: Sequence[date]) -> _Planned | None:
        """Plan the sweep of each day for the memory as `start` has it. Return the first change."""
        # Later usage is unknown, so the quotas take nothing more and give nothing back.
        policy = copy(self.policy)
        policy.max_per_subject = None
        cutoffs = Cutoffs(archive_is_full=self.cutoffs.archive_is_full, last_taken={"quota": True})
        times = [sweep_time(policy, day) + SWEEP_DELAY for day in days]
        score(policy, times, STORED.only(f"id = '{self.memory.pk}'"))
        execute(_START_FROM, start._asdict())
        monthly = [f"'{at}'" for day, at in zip(days, times, strict=True) if day.day == 1]
        is_monthly = f"swept_at IN ({', '.join(monthly)})" if monthly else "false"
        Planner(self.limits, policy, self.first, cutoffs).apply_rules(is_monthly)
        return _planned(self.memory, "next <> state")

    def later(self, start: _Planned) -> _Planned | None:
        """Find the first later sweep that changes the memory: its month, and then its day."""
        today = latest_day(self.policy, self.first)
        months = [today.replace(day=1) + relativedelta(months=ahead) for ahead in _MONTHS_AHEAD]
        if not (found := self._first_change(start, months)):
            return None
        end = latest_day(self.policy, found.swept_at)
        after = max(day for day in (today, *months) if day < end)
        days = [after + timedelta(ahead) for ahead in range(1, (end - after).days + 1)]
        return self._first_change(start, days)


def _step_for(memory: Memory, planned: _Planned, assessment: Assessment) -> NextStep:
    step, at = _STEP_TO[planned.state], planned.swept_at - SWEEP_DELAY
    if memory.state == State.QUEUED and step in (Step.DEMOTE, Step.REPRIEVE):
        step = Step.RELEASE if assessment.guards else Step.REPRIEVE
    elif step == Step.DEMOTE:
        at = memory.expires_at or at
    return NextStep(step, at, planned.reason or None, planned.rule or None)


def _by_sweeps(memory: Memory, assessment: Assessment, now: datetime) -> NextStep:
    sweeps, state = _Sweeps(memory), memory.effective_state(now)[0]
    if (first := sweeps.next()) is None:
        return NextStep(Step.STAY)
    # Recording an expiry that has already passed changes nothing that anybody sees.
    if first.state != state:
        return _step_for(memory, first, assessment)
    is_safe = assessment.has([Guard.PROTECTED, Guard.HIGH_VALUE]) or state not in SEARCHED
    if later := sweeps.later(first):
        step = _step_for(memory, later, assessment)
        if state == State.ACTIVE and later.settle == State.DEMOTED:
            step = NextStep(Step.DEMOTE, memory.expires_at, Reason.EXPIRED)
        return replace(step, may_be_sooner=sweeps.stays_full and not is_safe)
    if state == State.QUEUED:
        return NextStep(Step.REVIEW, None, memory.reason)
    if is_safe:
        return NextStep(Step.STAY)
    if not sweeps.stays_full:
        return NextStep(Step.COMPETE)
    grace_ends = memory.created_at + timedelta(sweeps.policy.grace_days)
    unguarded = max(grace_ends, memory.spared_until or now, sweeps.first + SWEEP_DELAY)
    return NextStep(Step.COMPETE, sweep_from(sweeps.policy, unguarded), Reason.QUOTA)


def _end_of_conversation(memory: Memory, assessment: Assessment) -> NextStep:
    if outlives_conversation(memory):
        return NextStep(Step.RECLASSIFY, memory.expires_at, Reason.EXPIRED)
    if assessment.deletable_by_rule:
        return NextStep(Step.DELETE, memory.expires_at, Reason.EXPIRED, Rule.CONVERSATION)
    return NextStep(Step.DEMOTE, memory.expires_at, Reason.EXPIRED)


def _purge(memory: Memory, policy: Policy) -> NextStep:
    backup = Backup.objects.select_related("memory").get(memory=memory)
    return NextStep(Step.PURGE, sweep_from(policy, purge_at(backup, policy)))


def next_step(memory: Memory, assessment: Assessment, now: datetime) -> NextStep:
    """Return the memory's next change, if nobody uses it and the policy stays as it is."""
    if assessment.has(FREEZING):
        return NextStep(Step.STAY)
    if memory.state == State.DELETED:
        return _purge(memory, current_policy())
    step = _by_sweeps(memory, assessment, now)
    if memory.ttl_class == TtlClass.EPHEMERAL and memory.state == State.ACTIVE:
        is_sooner = step.at and memory.expires_at and step.at < memory.expires_at
        if step.step == Step.COMPETE or not is_sooner:
            return _end_of_conversation(memory, assessment)
    return step
