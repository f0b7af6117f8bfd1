"""Counts the people in each group exactly. Only `noise.release` may be given the result."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from dateutil.relativedelta import relativedelta
from django.db.models.functions import TruncMonth
from django.utils import timezone

from memgov.compliance.identity import linked_subjects
from memgov.insights.statistics.models import GroupBy
from memgov.memories.models import TtlClass
from memgov.memories.policy.models import current_policy
from memgov.memories.visibility import learnable, not_hidden

MONTHS = 12


def fixed_groups(group_by: str) -> list[str] | None:
    """Return the groups, if they are known without looking at the data."""
    if group_by == GroupBy.MONTH:
        today = timezone.localdate(timezone=current_policy().zone)
        return [f"{today - relativedelta(months=ago):%Y-%m}" for ago in reversed(range(MONTHS))]
    return TtlClass.values if group_by == GroupBy.CLASS else None


def _memberships(group_by: str) -> Iterator[tuple[int, str]]:
    """Yield (subject, group), in the order of the subjects."""
    memories = learnable(not_hidden()).order_by("subject")
    if group_by == GroupBy.TAG:
        tagged = memories.filter(tags__isnull=False).values_list("subject", "tags")
        yield from ((subject, tag) for subject, tags in tagged.iterator() for tag in tags or ())
    elif group_by == GroupBy.EVENT:
        events = memories.filter(event_label__isnull=False).order_by("subject", "event_label")
        distinct = events.distinct("subject", "event_label").values_list("subject", "event")
        yield from ((subject, str(event)) for subject, event in distinct.iterator())
    elif group_by == GroupBy.MONTH:
        dated = memories.annotate(month=TruncMonth("created_at", tzinfo=current_policy().zone))
        months = dated.values_list("subject", "month").distinct()
        yield from ((subject, f"{month:%Y-%m}") for subject, month in months.iterator())
    else:
        column = "agent__name" if group_by == GroupBy.AGENT else "ttl_class"
        named = memories.filter(**{f"{column}__isnull": False})
        yield from named.values_list("subject", column).distinct().iterator()


def _groups_of_people(group_by: str) -> Iterator[set[str]]:
    people, of_linked = linked_subjects(), defaultdict[int, set[str]](set)
    for subject, rows in groupby(_memberships(group_by), key=itemgetter(0)):
        groups = {group for _, group in rows}
        if subject in people:
            of_linked[people[subject]] |= groups
        else:
            yield groups
    yield from of_linked.values()


def count_people(group_by: str, max_groups: int) -> Counter[str]:
    """Count each person once in each of their groups, or in `max_groups` of them at random."""
    counts, chance, fixed = Counter[str](), secrets.SystemRandom(), fixed_groups(group_by)
    for groups in _groups_of_people(group_by):
        own = list(groups.intersection(fixed) if fixed else groups)
        counts.update(chance.sample(own, max_groups) if len(own) > max_groups else own)
    return counts
