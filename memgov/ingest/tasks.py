from datetime import timedelta

from memgov.core.jobs.kinds import JobKind, register
from memgov.core.jobs.periodic import for_each_tenant, repeat
from memgov.ingest.consolidate import (
    CONSOLIDATION_JOB,
    consolidation_step,
    start_weekly_consolidation,
)
from memgov.ingest.idempotency import forget_old_responses


def forget_all_old_responses() -> None:
    for_each_tenant(forget_old_responses)


def start_weekly_consolidations() -> None:
    for_each_tenant(start_weekly_consolidation)


register(JobKind(CONSOLIDATION_JOB, consolidation_step))
repeat(start_weekly_consolidations, timedelta(hours=1))
repeat(forget_all_old_responses, timedelta(hours=1))
