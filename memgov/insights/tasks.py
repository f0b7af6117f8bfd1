"""Background work for simulations, tuning, health readings, trends and patterns."""

from datetime import timedelta

from celery.schedules import crontab

from memgov.core.jobs.due import for_due_tenants
from memgov.core.jobs.runner import JobKind, register, repeat
from memgov.insights.health import READ_EVERY, refresh_health
from memgov.insights.mining.runs import mining_step, start_nightly_run
from memgov.insights.notices import withdraw_ended_notices
from memgov.insights.simulations import SIMULATION_JOB, simulation_step
from memgov.insights.trends.usage import record_usage
from memgov.insights.trends.value_order import record_frequencies
from memgov.insights.tuning import TUNING_JOB, tuning_step
from memgov.knowledge.patterns.review import MINING_JOB


def note_all_health() -> None:
    for_due_tenants(refresh_health, after_reads=True)


def note_all_usage() -> None:
    for_due_tenants(record_usage)


def note_all_frequencies() -> None:
    for_due_tenants(record_frequencies, after_reads=True)


def withdraw_all_ended_notices() -> None:
    for_due_tenants(withdraw_ended_notices)


def start_all_pattern_runs() -> None:
    for_due_tenants(start_nightly_run)


register(JobKind(MINING_JOB, mining_step))
register(JobKind(SIMULATION_JOB, simulation_step))
register(JobKind(TUNING_JOB, tuning_step))
repeat(start_all_pattern_runs, crontab(hour=1, minute=40))
repeat(note_all_health, READ_EVERY)
repeat(note_all_usage, timedelta(minutes=15))
repeat(note_all_frequencies, timedelta(hours=1))
repeat(withdraw_all_ended_notices, timedelta(minutes=10))
