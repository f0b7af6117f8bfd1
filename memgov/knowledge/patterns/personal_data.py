"""Registers patterns and feedback on strategies, for erasure and export."""

from typing import Any

from django.db.models import Q, QuerySet

from memgov.core.formats import iso
from memgov.core.jobs.models import UNFINISHED
from memgov.core.personal_data import (
    Ids,
    Store,
    SubjectStore,
    among,
    declare_impersonal,
    delete_rows,
    register,
)
from memgov.knowledge.patterns.models import Pattern, PatternRun, StrategyFeedback
from memgov.knowledge.patterns.review import counted_patterns, queue_run
from memgov.knowledge.patterns.strategies import count_feedback
from memgov.memories.models import Memory, Subject


def _events(ids: Ids) -> QuerySet[Memory]:
    return Memory.objects.filter(pk__in=among(ids), event_label__isnull=False)


def _counted_from(ids: Ids) -> QuerySet[Pattern]:
    labels = _events(ids).values("event_label")
    return counted_patterns().filter(Q(if_label__in=labels) | Q(then_label__in=labels))


def _count_again(ids: Ids) -> int:
    """Clear the counts that these memories went into, and have a run make new ones."""
    if not _events(ids).exists():
        return 0
    # A run that is under way may have read them already.
    if Pattern.objects.exists() or PatternRun.objects.filter(job__state__in=UNFINISHED).exists():
        queue_run()
    return _counted_from(ids).update(subjects=None, confidence=None, lift=None)


def _remove_feedback(rows: QuerySet[StrategyFeedback]) -> int:
    patterns = list(Pattern.objects.filter(pk__in=rows.values("pattern")))
    removed = delete_rows(rows)
    for pattern in patterns:
        count_feedback(pattern)
    return removed


def _export_feedback(subject: Subject) -> list[dict[str, Any]]:
    rows = StrategyFeedback.objects.filter(subject=subject).select_related("pattern")
    return [
        {"strategy": row.pattern.text, "outcome": row.outcome, "at": iso(row.at)}
        for row in rows.order_by("pk")
    ]


# After a purge, the nightly run counts again.
register(Store("patterns", Pattern, _counted_from, _count_again, order=-1, purged=False))
register(
    SubjectStore(
        "strategy_feedback",
        StrategyFeedback,
        lambda person: StrategyFeedback.objects.filter(subject__in=person.ids),
        _remove_feedback,
        export=_export_feedback,
    )
)
declare_impersonal(PatternRun)
