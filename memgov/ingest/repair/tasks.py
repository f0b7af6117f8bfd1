from datetime import timedelta

from memgov.core.jobs.periodic import for_each_tenant, repeat
from memgov.ingest.repair.flags import raise_flags


def raise_all_flags() -> None:
    for_each_tenant(raise_flags)


repeat(raise_all_flags, timedelta(minutes=5))
