"""Bounds the growth of each table by pruning old rows.

A test fails for a table that is not here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Exists, Model, OuterRef, Q, QuerySet, Subquery, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from memgov.accounts.models import Invitation
from memgov.compliance.models import HeldMemory, Hold
from memgov.core.jobs.models import Job
from memgov.ingest.models import StoredResponse
from memgov.ingest.uploads.models import Upload, UploadLine
from memgov.insights.models import Simulation, Tuning
from memgov.insights.statistics.budget import PERIOD, todays_answers
from memgov.insights.statistics.models import Answer, Spending
from memgov.insights.trends.models import DailyUsage
from memgov.knowledge.models import Consolidation
from memgov.knowledge.patterns.models import PatternRun
from memgov.knowledge.profiles.models import CurrentInterests
from memgov.knowledge.repair.models import Flag
from memgov.media.models import MediaFile
from memgov.memories.guards import frozen
from memgov.memories.models import (
    Access,
    Agent,
    Conversation,
    Memory,
    Recall,
    Subject,
    Task,
    TaskUse,
)
from memgov.memories.value import ACCESSES_COUNTED
from memgov.notifications.notices.models import Notice
from memgov.operations.models import Rekeying
from memgov.retention.audit_expiry import audit_cutoff
from memgov.retention.models import Backup, Experiment, PlannedChange, QueueItem, Regret, Sweep
from memgov.retention.review import open_items
from tenants.models import ApiKey, Tenant
from tenants.scope import current_tenant, locked, tenant_scope

SCAN_BATCH = 50_000
DELETE_BATCH = 1000

MONTH, QUARTER, YEAR = 30, 90, 365
TASK_USES_KEPT = 1000


@dataclass(frozen=True)
class Bound:
    """The rule that limits one table's growth."""

    # The rule, in words.
    statement: str
    # Selects the current tenant's rows for the nightly pruning. None if other code removes them.
    expired: Callable[[], QuerySet[Any]] | None = None
    # Dependent tables to delete from first, each with its foreign key's name.
    parts: tuple[tuple[type[Model], str], ...] = ()


def days_ago(days: int) -> datetime:
    return timezone.now() - timedelta(days)


def unreferenced(rows: QuerySet[Any]) -> QuerySet[Any]:
    """Filter to the rows that no other row references.

    Relations are discovered from the models, so a new table is covered.
    """
    for relation in rows.model._meta.get_fields(include_hidden=True):
        if relation.auto_created and not relation.concrete:
            referrers = relation.related_model.objects.filter(
                **{relation.field.name: OuterRef("pk")}
            )
            rows = rows.filter(~Exists(referrers))
    return rows


def _remove(bound: Bound, expired: QuerySet[Any]) -> int:
    ids = list(expired.values_list("pk", flat=True))
    for model, field in bound.parts:
        model._default_manager.filter(**{f"{field}__in": ids}).delete()
    expired.model._default_manager.filter(pk__in=ids).delete()
    return len(ids)


def prune(tenant: Tenant, bound: Bound) -> int:
    """Delete a table's expired rows, and return their number.

    Rows are found without the tenant's lock, then checked again under it, a chunk at a time.
    """
    removed = 0
    while bound.expired:
        with tenant_scope(tenant):
            ids = list(bound.expired().values_list("pk", flat=True)[:SCAN_BATCH])
        for start in range(0, len(ids), DELETE_BATCH):
            with locked(tenant):
                chunk = bound.expired().filter(pk__in=ids[start : start + DELETE_BATCH])
                removed += _remove(bound, chunk)
        if len(ids) < SCAN_BATCH:
            break
    return removed


Rows = QuerySet[Any]


def _history_cutoff() -> datetime:
    return days_ago(settings.MEMGOV_HISTORY_DAYS)


def _audit_cutoff() -> datetime:
    return audit_cutoff(current_tenant())


def _unfrozen(model: Any) -> Rows:
    """Return the rows whose memory is not held or restricted.

    A hold or a restriction also keeps the records of a memory's use.
    """
    rows: Rows = model.objects.filter(memory__in=Memory.objects.exclude(frozen()))
    return rows


def _accesses() -> Rows:
    counted = Access.objects.filter(memory=OuterRef("memory"), ignored=False).order_by("-at")
    last_counted = Subquery(counted.values("at")[ACCESSES_COUNTED - 1 : ACCESSES_COUNTED])
    return _unfrozen(Access).filter(
        Q(ignored=True) | Q(at__lt=last_counted), at__lt=_history_cutoff()
    )


def _recalls() -> Rows:
    frozen_subjects = Subject.objects.filter(
        Q(held=True) | Q(restricted=True), pk=OuterRef("subject")
    )
    return Recall.objects.filter(~Exists(frozen_subjects), at__lt=_history_cutoff())


def _task_uses() -> Rows:
    position = Window(RowNumber(), partition_by="memory", order_by="-pk")
    surplus = _unfrozen(TaskUse).annotate(position=position).filter(position__gt=TASK_USES_KEPT)
    long_done = Q(task__completed_at__lt=_history_cutoff())
    return _unfrozen(TaskUse).filter(long_done | Q(pk__in=surplus.values("pk")))


def _tasks() -> Rows:
    return unreferenced(Task.objects.exclude(completed_at__gte=_history_cutoff()))


def _subjects() -> Rows:
    keys = ApiKey.objects.filter(tenant=current_tenant(), subject_digest=OuterRef("digest"))
    plain = Subject.objects.filter(restricted=False, held=False, profiling=True, erased_at=None)
    return unreferenced(plain.filter(~Exists(keys), created_at__lt=_history_cutoff()))


def _agents() -> Rows:
    keys = ApiKey.objects.filter(tenant=current_tenant(), agent=OuterRef("name"))
    return unreferenced(Agent.objects.filter(~Exists(keys), created_at__lt=_history_cutoff()))


def _keys() -> Rows:
    ended = Q(revoked_at__lt=_audit_cutoff()) | Q(expires_at__lt=_audit_cutoff())
    return ApiKey.objects.filter(ended, tenant=current_tenant())


def _sweeps() -> Rows:
    old = Q(dry_run=True, job__finished_at__lt=days_ago(MONTH))
    old |= Q(job__finished_at__lt=_audit_cutoff())
    return Sweep.objects.filter(old, ~Exists(Backup.objects.filter(sweep=OuterRef("pk"))))


def _queue_items() -> Rows:
    old = (
        _unfrozen(QueueItem)
        .filter(queued_at__lt=_history_cutoff())
        .exclude(decided_at__gte=_history_cutoff())
    )
    return old.filter(~Exists(open_items().filter(pk=OuterRef("pk"))))


def _jobs() -> Rows:
    finished = Job.objects.filter(tenant=current_tenant(), finished_at__lt=days_ago(MONTH))
    return unreferenced(finished)


def _bound_after_job(model: Any, **options: Any) -> Bound:
    return Bound(
        f"{QUARTER} days after it finished",
        lambda: model.objects.filter(job__finished_at__lt=days_ago(QUARTER)),
        **options,
    )


def _same_bound(statement: str, labels: str) -> dict[str, Bound]:
    return dict.fromkeys(labels.split(), Bound(statement))


# In the order of pruning: a table comes before the tables that it references.
PRUNED: dict[type[Any], Bound] = {
    Access: Bound("the history, and always a memory's last 100", _accesses),
    Regret: Bound("the history", lambda: _unfrozen(Regret).filter(at__lt=_history_cutoff())),
    Recall: Bound("the history", _recalls),
    TaskUse: Bound("the history after its task was completed; 1,000 for a memory", _task_uses),
    QueueItem: Bound("while it is open, then the history", _queue_items),
    Flag: Bound(
        "while it is open, then the history",
        lambda: _unfrozen(Flag).filter(closed_at__lt=_history_cutoff()),
    ),
    StoredResponse: Bound(
        "7 days; emptied by an erasure, `audit_days`, to refuse the retry",
        lambda: StoredResponse.objects.filter(request_digest=None, created_at__lt=_audit_cutoff()),
    ),
    Sweep: Bound(
        "`audit_days`, and while it has backups; a dry run, 30 days",
        _sweeps,
        parts=((PlannedChange, "sweep"),),
    ),
    Hold: Bound(
        "`audit_days` after its release",
        lambda: Hold.objects.filter(released_at__lt=_audit_cutoff()),
        parts=((HeldMemory, "hold"),),
    ),
    ApiKey: Bound("`audit_days` after it was revoked or expired", _keys),
    Invitation: Bound(
        "30 days after it expired",
        lambda: Invitation.objects.filter(expires_at__lt=days_ago(MONTH)),
    ),
    Notice: Bound("a year", lambda: Notice.objects.filter(created_at__lt=days_ago(YEAR))),
    DailyUsage: Bound("a year", lambda: DailyUsage.objects.filter(day__lt=days_ago(YEAR).date())),
    Experiment: Bound(
        "a year after it ended", lambda: Experiment.objects.filter(ended_at__lt=days_ago(YEAR))
    ),
    Simulation: _bound_after_job(Simulation),
    Tuning: _bound_after_job(Tuning),
    Consolidation: _bound_after_job(Consolidation),
    PatternRun: _bound_after_job(PatternRun),
    Spending: Bound("30 days", lambda: Spending.objects.filter(at__lt=timezone.now() - PERIOD)),
    Answer: Bound("its day", lambda: Answer.objects.exclude(pk__in=todays_answers())),
    Rekeying: _bound_after_job(Rekeying),
    Upload: _bound_after_job(Upload, parts=((UploadLine, "upload"),)),
    MediaFile: Bound(
        "while it has memories; the error of one that was not kept, 30 days",
        lambda: MediaFile.objects.filter(key__isnull=True, created_at__lt=days_ago(MONTH)),
    ),
    Job: Bound("30 days after it finished, once nothing points to it", _jobs),
    Task: Bound("while anything points to it; once completed, at least the history", _tasks),
    Conversation: Bound("while it has memories", lambda: unreferenced(Conversation.objects.all())),
    CurrentInterests: Bound(
        "one for a subject, while they have memories",
        lambda: CurrentInterests.objects.filter(subject__memories=None),
    ),
    Subject: Bound("while anything points to it, and at least the history", _subjects),
    Agent: Bound("while anything points to it, and at least the history", _agents),
}

BOUNDS: dict[str, Bound] = {
    **{model._meta.label: bound for model, bound in PRUNED.items()},
    **_same_bound(
        "the tenant's quotas; once deleted, the policy's days of backup",
        "memories.Memory retention.Backup",
    ),
    **_same_bound(
        "a limited number for a memory, which go with it",
        """memories.Version memories.Mention memories.Derivation search.Entry search.CompactEntry
        trends.Frequency search.IndexStats knowledge.Fact knowledge.Conflict knowledge.Promotion
        knowledge.SentenceVector knowledge.Unread compliance.Overlap compliance.ExportRelease""",
    ),
    **_same_bound("a limited number for a file, which go with it", "media.MediaLink media.Preview"),
    "compliance.FormerLink": Bound(
        "one for each link that an edit removed; it goes with its memory"
    ),
    **_same_bound("one forecast for a tenant", "retention.Outlook retention.UpcomingChange"),
    **_same_bound("a limited number for a subject", "compliance.Alias sharing.Consent"),
    **_same_bound(
        "one for each pair of agents that was given a consent",
        "auth.Group auth.Group_permissions tenants.TenantGroupPermission",
    ),
    **_same_bound(
        "`audit_days`",
        """audit.Event audit.Note compliance.Erasure compliance.Receipt compliance.TextMatch
        compliance.HeldMemory""",
    ),
    **_same_bound(
        "until its work is done",
        """memories.Concealment knowledge.Consultation compliance.ScrubRequest
        recovery.PendingRestore""",
    ),
    "retention.PlannedChange": Bound("the latest sweep's plan, and the latest dry run's"),
    "ingest.ResponseReference": Bound("7 days, with its stored response"),
    "uploads.UploadLine": Bound("until it is imported; a rejected line, 7 days"),
    "audit.JournalFile": Bound("one for each change of access, as in the file store"),
    "patterns.Pattern": Bound("500, and those that were reviewed and still have 20 subjects"),
    "patterns.StrategyFeedback": Bound("100 for a pattern"),
    "webhooks.Endpoint": Bound("10 for a tenant"),
    "jobs.LastRun": Bound("one for each tenant and periodic task"),
    "webhooks.Delivery": Bound("30 days, and 10,000 for an endpoint"),
    "tenants.Grant": Bound("one for a key, with which it goes"),
    "tenants.FormerDigest": Bound("one for each name that the upgrade normalised"),
    "tenants.PendingUpgrade": Bound("until its work is done"),
    "sessions.Session": Bound("two weeks"),
    "console.CacheEntry": Bound("100,000 rows"),
    **_same_bound(
        "one or two for a tenant",
        "search.EmbeddingModel insights.HealthReading trends.FrequencyReading closing.Closure",
    ),
    **_same_bound("fixed by the code", "auth.Permission contenttypes.ContentType jobs.Pulse"),
    **_same_bound(
        "unused",
        """guardian.UserObjectPermission guardian.GroupObjectPermission tenants.User_groups
        tenants.User_user_permissions account.EmailConfirmation socialaccount.SocialApp
        socialaccount.SocialToken""",
    ),
    **_same_bound(
        "a few for a member",
        """tenants.Membership tenants.TenantUserPermission account.EmailAddress mfa.Authenticator
        socialaccount.SocialAccount""",
    ),
    # The rest are kept on purpose. They grow with what people do, never with searches or time.
    **_same_bound(
        "one for each that an operator or admin makes",
        "tenants.Tenant tenants.Plan tenants.User tenants.InstanceKey policy.Policy",
    ),
    "ingest.ImportedRow": Bound("two for each row that was imported, until an erasure"),
    **_same_bound(
        "one for each thing erased, until the tenant closes, so that nothing comes back",
        "compliance.LedgerEntry compliance.Tombstone",
    ),
}


def prune_tenant(tenant: Tenant) -> dict[str, int]:
    """Prune every table, and return the number of deleted rows by table."""
    with tenant_scope(tenant):
        if not any(bound.expired and bound.expired().exists() for bound in PRUNED.values()):
            return {}
    counts = {model._meta.label: prune(tenant, bound) for model, bound in PRUNED.items()}
    return {label: count for label, count in counts.items() if count}
