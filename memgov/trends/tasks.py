from datetime import timedelta

from memgov.jobs.periodic import for_each_tenant, repeat
from memgov.trends.history import note_usage


def note_all_usage() -> None:
    for_each_tenant(note_usage)


repeat(note_all_usage, timedelta(minutes=15))
