from datetime import timedelta

from memgov.ingest.idempotency import forget_old_responses
from memgov.jobs.periodic import for_each_tenant, repeat


def forget_all_old_responses() -> None:
    for_each_tenant(forget_old_responses)


repeat(forget_all_old_responses, timedelta(hours=1))
