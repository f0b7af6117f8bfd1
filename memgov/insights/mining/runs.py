"""Reads a tenant's events without its lock, and stores the patterns among them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter
from typing import Any

from django.db.models import Count, FloatField, Func, Max, QuerySet
from django.utils import timezone

from memgov.audit.models import Event
from memgov.audit.trail import record
from memgov.compliance.identity import linked_subjects
from memgov.core import binary_sql
from memgov.core.binary_sql import Compiled
from memgov.core.jobs.models import Job
from memgov.insights.mining.sequences import MIN_SUBJECTS, Finding, History, Tally
from memgov.knowledge.patterns.models import Pattern, PatternRun, StrategyFeedback
from memgov.knowledge.patterns.review import MINING_JOB, start_run
from memgov.memories.models import Memory
from memgov.memories.policy.models import current_policy
from memgov.memories.visibility import learnable_events, not_hidden
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

HISTORY_DAYS = 5 * 365
MAX_KINDS = 1000
MAX_EVENTS_OF_PERSON = 200
MAX_PATTERNS = 500
PAGE = 50_000

# The keyed hashes of two events.
Pair = tuple[int, int]
_SECONDS = Func(
    "created_at", template="date_part('epoch', %(expressions)s)", output_field=FloatField()
)


def _frequent_labels(events: QuerySet[Memory]) -> list[int]:
    counts = events.values("event_label").annotate(subjects=Count("subject", distinct=True))
    frequent = counts.filter(subjects__gte=MIN_SUBJECTS).order_by("-subjects", "event_label")
    return [row["event_label"] for row in frequent[:MAX_KINDS]]


def _histories(
    events: QuerySet[Memory], labels: list[int], start: float
) -> Iterator[list[History]]:
    """Yield each person's latest events, a page of people at a time."""
    kinds, people = {label: kind for kind, label in enumerate(labels)}, linked_subjects()
    of_linked: dict[int, list[tuple[Any, ...]]] = defaultdict(list)

    def history(rows: list[tuple[Any, ...]]) -> History:
        return [kinds[label] for _, _, label in rows], [at - start for _, at, _ in rows]

    def latest(rows: Any) -> list[tuple[Any, ...]]:
        frequent = (row for row in rows if row[2] in kinds)
        return sorted(frequent, key=itemgetter(1))[-MAX_EVENTS_OF_PERSON:]

    query = Compiled.of(
        events.annotate(at=_SECONDS).values_list("subject", "at", "event_label").order_by("subject")
    )
    subject_id, own = 0, list[tuple[Any, ...]]()
    for page in binary_sql.stream(query.sql, query.params, PAGE):
        complete = []
        for next_id, rows in groupby(page, key=itemgetter(0)):
            if next_id in people:
                of_linked[people[next_id]] = latest([*of_linked[people[next_id]], *rows])
            elif next_id == subject_id:
                own = latest([*own, *rows])
            else:
                complete.append(own)
                subject_id, own = next_id, latest(rows)
        yield list(map(history, filter(None, complete)))
    yield list(map(history, filter(None, [own, *of_linked.values()])))


def _names(events: QuerySet[Memory], labels: set[int]) -> dict[int, str]:
    one_of_each = (
        events.filter(event_label__in=labels).order_by("event_label").distinct("event_label")
    )
    rows = one_of_each.values_list("event_label", "event")
    return {label: event for label, event in rows if label is not None and event}


def _still_common(reviewed: QuerySet[Pattern]) -> set[int]:
    """Return those of these patterns' labels that enough subjects have, whether or not they count.

    A restriction, an objection or a deletion can be undone, and must not cost a reviewer's work.
    """
    labels = {label for pair in reviewed.values_list("if_label", "then_label") for label in pair}
    return set(_frequent_labels(not_hidden().filter(event_label__in=labels)))


def _save(
    found: Mapping[Pair, Finding], names: Mapping[int, str], window_days: int, common: set[int]
) -> int:
    """Replace the stored patterns, keeping the ids and decisions of those that stay.

    A reviewed one that has too few subjects is only hidden, while its labels are `common`.
    """
    stored = {(each.if_label, each.then_label): each for each in Pattern.objects.all()}
    patterns = [
        Pattern(
            if_label=first,
            then_label=second,
            if_event=names[first],
            then_event=names[second],
            window_days=window_days,
            **vars(finding),
        )
        for (first, second), finding in found.items()
        if first in names and second in names
    ]
    Pattern.objects.bulk_create(
        patterns,
        update_conflicts=True,
        unique_fields=["tenant", "if_label", "then_label"],
        update_fields=["window_days", "subjects", "confidence", "lift"],
    )
    missing = stored.keys() - {(each.if_label, each.then_label) for each in patterns}
    hidden = {pair for pair in missing if stored[pair].decided_at and common.issuperset(pair)}
    kept = Pattern.objects.filter(pk__in=[stored[pair].pk for pair in hidden])
    kept.update(subjects=None, confidence=None, lift=None)
    gone = [stored[pair].pk for pair in missing - hidden]
    StrategyFeedback.objects.filter(pattern__in=gone).delete()
    Pattern.objects.filter(pk__in=gone).delete()
    return len(patterns)


def mining_step(job: Job) -> bool:
    """Find the tenant's patterns. One that was reviewed stays while it has enough subjects."""
    now, window_days = timezone.now(), current_policy().pattern_window_days
    since = now - timedelta(HISTORY_DAYS)
    events = learnable_events(not_hidden()).filter(created_at__range=(since, now))
    labels = _frequent_labels(events)
    tally = Tally(len(labels), HISTORY_DAYS + 1, window_days)
    for histories in _histories(events, labels, since.timestamp()) if labels else ():
        tally.add(histories)

    kinds = {label: kind for kind, label in enumerate(labels)}
    reviewed = Pattern.objects.exclude(decided_at=None)
    counted = reviewed.filter(if_label__in=labels, then_label__in=labels)
    also = [(kinds[a], kinds[b]) for a, b in counted.values_list("if_label", "then_label")]
    findings = tally.findings(MAX_PATTERNS, also)
    found = {(labels[a], labels[b]): finding for (a, b), finding in findings.items()}
    names = _names(events, {label for pair in found for label in pair})
    common = _still_common(reviewed)
    with locked(job.tenant):
        counts = {"events": tally.events, "patterns": _save(found, names, window_days, common)}
        PatternRun.objects.filter(job=job).update(**counts)
        actor = Actor.system(job.tenant, MINING_JOB)
        record(actor, "patterns.run_finished", run=str(job.pk), counts=counts)
    return True


def start_nightly_run(tenant: Tenant) -> datetime | None:
    """Start a run, once a night, if the tenant has events or patterns and has changed since."""
    with tenant_scope(tenant):
        has_events = Memory.objects.filter(event_label__isnull=False).exists()
        if not (current_policy().profiling and (has_events or Pattern.objects.exists())):
            return None
        last = PatternRun.objects.aggregate(at=Max("job__created_at"))["at"]
        changes = Event.objects.filter(action__regex=r"^(memory|subject|profiling|policy)\.")
        if last is None or changes.filter(at__gte=last).exists():
            start_run(actor=Actor.system(tenant, MINING_JOB))
    return None
