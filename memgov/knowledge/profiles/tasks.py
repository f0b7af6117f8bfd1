"""Background work for profiles."""

from datetime import timedelta

from memgov.core.jobs.due import for_due_tenants
from memgov.core.jobs.runner import JobKind, register, repeat
from memgov.knowledge.profiles.current import PROFILE_JOB, profile_step, start_profiling


def start_all_profiling() -> None:
    for_due_tenants(start_profiling)


register(JobKind(PROFILE_JOB, profile_step))
repeat(start_all_profiling, timedelta(minutes=1))
