"""Keeps each subject's current interests ready for a context, and announces drift."""

from datetime import datetime, timedelta
from uuid import UUID

from django.utils import timezone

from memgov.audit.trail import Entry
from memgov.core import binary_sql
from memgov.core.jobs.models import Job
from memgov.core.jobs.runner import start_unless_waiting
from memgov.knowledge.profiles import drift
from memgov.knowledge.profiles.clusters import MIN_SIZE
from memgov.knowledge.profiles.models import CurrentInterests
from memgov.knowledge.profiles.profile import is_profiled, local_day, profile_of
from memgov.knowledge.topics import Topic
from memgov.memories.models import Subject
from memgov.memories.policy.models import current_policy
from memgov.memories.visibility import not_hidden
from memgov.notifications.webhooks.outbox import record_and_publish
from memgov.search.filters import Filter
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

PROFILE_JOB = "profiles"
MAX_CURRENT = 3
MIN_WEIGHT = 0.1
CURRENT_DAYS = 30
# A subject with changes is looked at again after this long, or once their memories grow by this.
REFRESH_AFTER = timedelta(hours=20)
REFRESH_GROWTH = 1.1

_CHANGED = f"""
SELECT s.id, i.stamp, i.size,
    coalesce(c.inferred_at < greatest(%(before)s, %(policy)s)
        OR i.size >= {REFRESH_GROWTH} * c.size, true) AS is_due
FROM search_corpus i JOIN memories_subject s ON s.id = i.owner
LEFT JOIN profiles_currentinterests c ON c.subject_id = s.id
WHERE i.tenant_id = %(tenant)s AND i.size >= {MIN_SIZE}
    AND s.profiling AND NOT s.restricted AND s.erased_at IS NULL
    AND (c.subject_id IS NULL OR c.stamp <> i.stamp OR c.size = 0 OR c.inferred_at < %(policy)s)
"""
_CHECKED = ("pk", "topics", "restricted", "updated_at")
_STORED = f"""
SELECT {binary_sql.columns(CurrentInterests)} FROM profiles_currentinterests
JOIN memories_subject s ON s.id = subject_id WHERE subject_id = %(id)s AND NOT s.restricted
"""


def _changed(ending: str) -> list[tuple[int, int, int, bool]]:
    """Return (id, stamp, size, is due) for the subjects whose memories have changed."""
    if not current_policy().profiling:
        return []
    params = {"before": timezone.now() - REFRESH_AFTER, "policy": current_policy().created_at}
    return binary_sql.fetch(f"SELECT * FROM ({_CHANGED}) changed {ending}", params, prepare=False)


def start_profiling(tenant: Tenant) -> datetime | None:
    """Start the job if a subject is due. Return when to look again for those that are not yet."""
    with tenant_scope(tenant):
        if not current_policy().profiling:
            CurrentInterests.objects.all().delete()
        for *_, is_due in _changed("ORDER BY is_due DESC LIMIT 1"):
            if is_due:
                start_unless_waiting(tenant, PROFILE_JOB)
            return timezone.now() + timedelta(hours=1)
    return None


def profile_step(job: Job) -> bool:
    """Refresh one subject that is due, and return whether there was none."""
    due = _changed("WHERE is_due LIMIT 1")
    for subject_id, stamp, size, _ in due:
        refresh(Actor.system(job.tenant, "profiles"), subject_id, stamp, size)
    return not due


def refresh(actor: Actor, subject_id: int, stamp: int, size: int) -> None:
    """Store a subject's current interests, and announce a drift of the last days once."""
    now, subjects = timezone.now(), Subject.objects.filter(pk=subject_id, erased_at=None)
    profile = profile_of(actor, subjects.get())
    current = [each for each in profile.interests[:MAX_CURRENT] if each.weight >= MIN_WEIGHT]
    drifts = [each.day for each in profile.history(drift.QUIET_DAYS) if each.drifted]
    with locked(actor.tenant):
        # An erasure or an objection may have come meanwhile, and nothing must be left after it.
        subject = subjects.first()
        sources = {pk for each in current for pk in each.sources}
        if not (subject and is_profiled(subject)):
            return
        if not_hidden().filter(pk__in=sources).count() < len(sources):
            return
        interests = [
            {"label": i.label, "sources": list(map(str, i.sources)), "last_day": int(i.days.max())}
            for i in current
        ]
        values = {"interests": interests, "inferred_at": now, "stamp": stamp, "size": size}
        stored, _ = CurrentInterests.objects.update_or_create(subject=subject, defaults=values)
        quiet_until = stored.drifted_on and stored.drifted_on + timedelta(drift.QUIET_DAYS)
        if drifts and not (quiet_until and drifts[-1] <= quiet_until):
            stored.drifted_on = drifts[-1]
            stored.save(update_fields=["drifted_on"])
            # A message names no subject, so it points to a recent memory of theirs.
            data = {"day": drifts[-1].isoformat()}
            entry = Entry("profile.drifted", profile.latest, subject.digest, data=data)
            record_and_publish(actor, [entry])


def current_interests(allowed: Filter) -> list[str]:
    """Return the labels for a context: those whose sources are all allowed, and are unedited."""
    if allowed.is_past or not (allowed.owners.subject_id and current_policy().profiling):
        return []
    rows = binary_sql.fetch_instances(_STORED, {"id": allowed.owners.subject_id}, CurrentInterests)
    stored = rows[0][0] if rows else None
    since = local_day(timezone.now()).toordinal() - CURRENT_DAYS
    sources = {
        each["label"]: {UUID(pk) for pk in each["sources"]}
        for each in (stored.interests if stored else ())
        if each["last_day"] >= since
    }
    if not (stored and sources):
        return []
    unwanted = None if current_policy().profile_special_categories else Topic.SPECIAL.label
    keys = {pk.bytes for ids in sources.values() for pk in ids}
    found = {
        pk
        for pk, topics, restricted, updated_at in allowed.values(keys, _CHECKED)
        if not (restricted or unwanted in topics or updated_at > stored.inferred_at)
    }
    return [label for label, ids in sources.items() if ids <= found]
