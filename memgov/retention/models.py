"""Models for sweeps, plans and forecasts, the review queue, backups, regrets and experiments."""

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memgov.core.jobs.models import Job
from memgov.memories.models import Memory, Reason, Recall, State
from memgov.memories.value import Score
from tenants.ids import new_id
from tenants.isolation import TenantModel


class Trigger(models.TextChoices):
    SCHEDULE = "schedule", _("On schedule")
    URGENT = "urgent", _("Quota nearly full")
    REQUEST = "request", _("On request")


class Stage(models.TextChoices):
    PLAN = "plan", _("Planning")
    APPLY = "apply", _("Applying the plan")
    PURGE = "purge", _("Purging backups")
    FINISHED = "finished", _("Finished")


class Rule(models.TextChoices):
    """The rules that approve a disposal without a reviewer."""

    AUTO_APPROVE = "auto_approve", _("Below the value that needs review")
    REVIEW_TIMEOUT = "review_timeout", _("Not reviewed in time")
    URGENT = "urgent", _("Archived so that writes can go on")
    ARCHIVE_BELOW = "archive_below", _("Below the value that is archived")
    ARCHIVE_UNUSED = "archive_unused", _("Unused for too long")
    SUPERSEDED = "superseded", _("Archived because it was superseded")
    MAX_AGE = "max_age", _("Past the legal limit of age")
    CONVERSATION = "conversation", _("Left its conversation's buffer")

    @property
    def approver(self) -> str:
        return f"rule:{self.value}"


class Decision(models.TextChoices):
    APPROVE = "approve", _("Approve")
    KEEP = "keep", _("Keep")
    PROTECT = "protect", _("Protect")
    ARCHIVE = "archive", _("Archive")
    RECLASSIFY = "reclassify", _("Change the class")


class Scored(models.Model):
    """A memory's score at the time of a decision about it."""

    value = models.FloatField()
    importance = models.FloatField()
    dynamic = models.FloatField()
    frequency = models.FloatField()

    class Meta:
        abstract = True

    @property
    def score(self) -> Score:
        return Score(self.value, self.importance, self.dynamic, self.frequency)


class Sweep(TenantModel):
    id = models.UUIDField(primary_key=True, default=new_id)
    job = models.OneToOneField(Job, models.PROTECT, related_name="+")
    trigger = models.CharField(max_length=10, choices=Trigger)
    requested_by = models.CharField(max_length=50)
    dry_run = models.BooleanField(default=False)
    # For a scheduled sweep, its day in the tenant's time zone.
    day = models.DateField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    stage = models.CharField(max_length=10, choices=Stage, default=Stage.PLAN)
    policy_version = models.PositiveIntegerField(null=True)
    planned_at = models.DateTimeField(null=True)
    audited_use = models.BooleanField(default=False)
    changes_planned = models.PositiveIntegerField(default=0)
    changes_applied = models.PositiveIntegerField(default=0)

    counts = models.JSONField(default=dict)
    usage_before = models.PositiveIntegerField(null=True)
    usage_after = models.PositiveIntegerField(null=True)
    # Set when the quota had to be relieved.
    target = models.PositiveIntegerField(null=True)
    shortfall_reasons = models.JSONField(default=dict)
    # How many memories had a value in each twentieth of the range.
    value_spread = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "day"], name="one_sweep_a_day")]
        indexes = [models.Index(fields=["tenant", "created_at"], name="sweep_in_order")]

    @property
    def shortfall(self) -> int:
        if self.target is None or self.usage_after is None:
            return 0
        return max(0, self.usage_after - self.target)


class PlannedChange(Scored, TenantModel):
    """A sweep's plan for one memory: up to three moves, in the order of the fields."""

    pk = models.CompositePrimaryKey("sweep", "position")
    sweep = models.ForeignKey(
        Sweep, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="changes"
    )
    position = models.PositiveIntegerField()
    memory = models.ForeignKey(Memory, models.DO_NOTHING, db_constraint=False, related_name="+")
    revision = models.PositiveIntegerField()

    # The first move: demoted because it expired, or taken off the queue because a guard now covers
    # it.
    settle = models.CharField(max_length=12, choices=State, blank=True)
    settle_reason = models.CharField(max_length=16, choices=Reason, blank=True)
    queue = models.BooleanField()
    dispose = models.CharField(max_length=12, choices=State, blank=True)
    reason = models.CharField(max_length=16, choices=Reason, blank=True)
    rule = models.CharField(max_length=16, choices=Rule, blank=True)

    @property
    def outcome(self) -> str:
        return self.dispose or (State.QUEUED if self.queue else self.settle)


class QueueItem(Scored, TenantModel):
    """A memory's entry in the review queue.

    It is open while the memory stays at `revision`: any use, edit or move closes it.
    """

    id = models.UUIDField(primary_key=True, default=new_id)
    memory = models.ForeignKey(
        Memory, models.DO_NOTHING, db_constraint=False, related_name="queue_items"
    )
    revision = models.PositiveIntegerField()
    reason = models.CharField(max_length=16, choices=Reason)
    queued_at = models.DateTimeField()
    assignee = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, db_index=False, related_name="+"
    )
    # The principal who approved first, where the policy asks for two.
    first_approver = models.CharField(max_length=50, blank=True)
    decision = models.CharField(max_length=12, choices=Decision, blank=True)
    decided_by = models.CharField(max_length=50, blank=True)
    decided_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["tenant", "value", "id"], name="queue_by_value")]


class Backup(Scored, TenantModel):
    """The record of a deletion. The memory's row stays, in state `deleted`, until it is purged."""

    memory = models.OneToOneField(
        Memory, models.DO_NOTHING, primary_key=True, related_name="backup"
    )
    deleted_at = models.DateTimeField()
    # A preference, or of high importance: kept for `important_backup_days`.
    important = models.BooleanField()
    policy_version = models.PositiveIntegerField()
    approved_by = models.CharField(max_length=50)
    sweep = models.UUIDField(null=True)
    # It ends in an erasure instead of a purge: see `compliance.requests`.
    to_erase = models.BooleanField(db_default=False, default=False)

    class Meta:
        indexes = [models.Index(fields=["tenant", "deleted_at", "memory"], name="backup_in_order")]


class Regret(TenantModel):
    """A report that an agent missed this memory. It counts against the policy of that time."""

    memory = models.ForeignKey(
        Memory, models.DO_NOTHING, db_constraint=False, related_name="regrets"
    )
    recall = models.ForeignKey(
        Recall, models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )
    found_in = models.CharField(max_length=12, choices=State)
    policy_version = models.PositiveIntegerField()
    at = models.DateTimeField(default=timezone.now)


class Experiment(TenantModel):
    """A second policy, which sweeps apply to a random share of the subjects."""

    id = models.UUIDField(primary_key=True, default=new_id)
    requested_by = models.CharField(max_length=50)
    changes = models.JSONField()
    # The share of the subjects that gets the changes.
    share = models.FloatField()
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    # The results at the time when it ended.
    results = models.JSONField(null=True)
    adopted_version = models.PositiveIntegerField(null=True)

    class Meta:
        db_table = "insights_experiment"
        constraints = [
            models.UniqueConstraint(
                fields=["tenant"], condition=models.Q(ended_at=None), name="one_experiment"
            )
        ]


class Outcome(models.TextChoices):
    """What a sweep does to a memory."""

    DEMOTED = "demoted", _("Demoted")
    QUEUED = "queued", _("Queued")
    ARCHIVED = "archived", _("Archived")
    DELETED = "deleted", _("Deleted")
    PURGED = "purged", _("Purged")


class Outlook(TenantModel):
    """When a tenant's upcoming changes were forecast, and from what."""

    computed_at = models.DateTimeField(null=True)
    basis = models.TextField(blank=True)
    activity = models.TextField(blank=True)
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], name="one_outlook")]

    @property
    def is_updating(self) -> bool:
        return self.job is not None and self.job.finished_at is None


class UpcomingChange(TenantModel):
    """The memories to which one day's sweep is forecast to do one thing, for one reason."""

    day = models.DateField()
    outcome = models.CharField(max_length=12, choices=Outcome)
    reason = models.CharField(max_length=16, choices=Reason, blank=True)
    count = models.PositiveIntegerField()
    # Only ids, as the audit trail has them. Lists look them up among the visible memories.
    memories = ArrayField(models.UUIDField())
