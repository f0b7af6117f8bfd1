"""Chooses the strategies for a context, and learns from feedback on them."""

import random
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone

from memgov.audit.trail import record
from memgov.core import binary_sql
from memgov.core.binary_sql import Compiled, Parameter
from memgov.knowledge.patterns.models import Outcome, Pattern, PatternState, StrategyFeedback
from memgov.memories.models import Memory
from memgov.memories.policy.models import MAX_PATTERN_WINDOW_DAYS, current_policy
from memgov.memories.visibility import base_query_for, learnable_events
from tenants.actors import Actor

MAX_IN_CONTEXT = 2
FEEDBACK_KEPT = 100
# A strategy fails if, of its latest verdicts, this many and more than half call it wrong.
MIN_WRONG, LATEST_VERDICTS = 5, 20
MAX_IGNORED_STREAK = 50

# The first event is within the window, and the second has not come since.
_MATCHING = f"""
WITH recent (label, at) AS MATERIALIZED ({{recent}})
SELECT {binary_sql.columns(Pattern)} FROM patterns_pattern
WHERE tenant_id = %(tenant)s AND state = 'approved' AND subjects IS NOT NULL
    AND (SELECT max(at) FROM recent WHERE label = if_label) >= greatest(
        %(now)s - window_days * interval '1 day',
        (SELECT max(at) FROM recent WHERE label = then_label)
    )
"""


@lru_cache(maxsize=1024)
def _recent_events(base: QuerySet[Memory]) -> Compiled:
    since = f"%s::timestamptz - interval '{MAX_PATTERN_WINDOW_DAYS} days'"
    recent = learnable_events(base).filter(
        subject=RawSQL("%s::bigint", [Parameter("subject")]),
        created_at__gte=RawSQL(since, [Parameter("now")]),
    )
    return Compiled.of(recent.values_list("event_label", "created_at"))


def choose_strategies(actor: Actor, subject_id: int | None) -> list[Pattern]:
    """Return the best strategies that match those recent events which the actor may see.

    The order is by Thompson sampling: a strategy's turn comes as often as it is likely to be best.
    """
    if not (subject_id and current_policy().profiling):
        return []
    recent = _recent_events(base_query_for(actor))
    params = {**recent.params, "subject": subject_id, "now": timezone.now()}
    rows = binary_sql.fetch_instances(_MATCHING.format(recent=recent.sql), params, Pattern)
    matching: list[Pattern] = [pattern for (pattern,) in rows]
    matching.sort(
        key=lambda each: -random.betavariate(1 + each.used, 1 + each.wrong + each.ignored)
    )
    return matching[:MAX_IN_CONTEXT]


def count_feedback(pattern: Pattern) -> list[str]:
    """Update the pattern's counts, drop its oldest feedback, and return the rest, latest first."""
    rows = list(pattern.feedback.order_by("-pk").values_list("pk", "outcome"))
    if surplus := rows[FEEDBACK_KEPT:]:
        pattern.feedback.filter(pk__lte=surplus[0][0]).delete()
    outcomes = [outcome for _, outcome in rows[:FEEDBACK_KEPT]]
    counts = Counter(outcomes)
    Pattern.objects.filter(pk=pattern.pk).update(**{name: counts[name] for name in Outcome.values})
    return outcomes


def _keeps_failing(outcomes: Sequence[str]) -> bool:
    verdicts = [each for each in outcomes if each != Outcome.IGNORED][:LATEST_VERDICTS]
    wrong = verdicts.count(Outcome.WRONG)
    is_ignored = outcomes[:MAX_IGNORED_STREAK].count(Outcome.IGNORED) == MAX_IGNORED_STREAK
    return is_ignored or (wrong >= MIN_WRONG and 2 * wrong > len(verdicts))


def record_strategy_feedback(
    *,
    actor: Actor,
    recall_id: UUID,
    subject_id: int,
    shown: Collection[UUID],
    used: Collection[UUID],
    wrong: Collection[UUID],
    is_first: bool,
) -> dict[UUID, Outcome]:
    """Record feedback on the strategies among `shown`, and return the outcomes that are new.

    One that keeps failing goes back to review. The caller holds the tenant's lock.
    """
    new = {}
    for pattern in Pattern.objects.filter(pk__in=shown, state=PatternState.APPROVED):
        named = (
            Outcome.WRONG if pattern.pk in wrong else Outcome.USED if pattern.pk in used else None
        )
        earlier = pattern.feedback.filter(recall=recall_id)
        if not is_first and (not named or earlier.filter(outcome__in=[named, "wrong"]).exists()):
            continue
        # Everybody relies on a strategy, so one subject's own key has one vote.
        (pattern.feedback.filter(subject=subject_id) if actor.subject_digest else earlier).delete()
        new[pattern.pk] = outcome = named or Outcome.IGNORED
        StrategyFeedback.objects.create(
            pattern=pattern, recall=recall_id, subject_id=subject_id, outcome=outcome
        )
        if _keeps_failing(count_feedback(pattern)):
            Pattern.objects.filter(pk=pattern.pk).update(state=PatternState.PROPOSED)
            record(actor, "pattern.returned_to_review", pattern=str(pattern.pk))
    return new
