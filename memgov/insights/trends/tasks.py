from datetime import timedelta

from memgov.core.jobs.periodic import for_each_tenant, repeat
from memgov.insights.trends.history import note_usage
from memgov.insights.trends.value_order import note_frequencies


def note_all_usage() -> None:
    for_each_tenant(note_usage)


def note_all_frequencies() -> None:
    for_each_tenant(note_frequencies)


repeat(note_all_usage, timedelta(minutes=15))
repeat(note_all_frequencies, timedelta(hours=1))
