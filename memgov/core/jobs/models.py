"""The models of background jobs and periodic tasks."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from tenants.ids import new_id
from tenants.models import Tenant


class JobState(models.TextChoices):
    PENDING = "pending", _("Pending")
    RUNNING = "running", _("Running")
    DONE = "done", _("Done")
    FAILED = "failed", _("Failed")


UNFINISHED = (JobState.PENDING, JobState.RUNNING)


class Job(models.Model):
    """The state of a background job.

    The table is global and holds no content. The job's details are in a tenant's row that points
    here.
    """

    id = models.UUIDField(primary_key=True, default=new_id)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=30)
    state = models.CharField(max_length=10, choices=JobState, default=JobState.PENDING)
    # Attempts since the last progress, so that a job which crashes its worker fails in the end.
    attempts = models.PositiveIntegerField(default=0)
    # The exception's class only: its message could quote data.
    error = models.CharField(max_length=100, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    heartbeat_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["heartbeat_at"],
                name="job_unfinished",
                condition=models.Q(state__in=["pending", "running"]),
            )
        ]


class Pulse(models.Model):
    """The heartbeat of a periodic task: when it last finished.

    A recent one shows that beat and a worker are running.
    """

    name = models.CharField(max_length=100, primary_key=True)
    at = models.DateTimeField()


class LastRun(models.Model):
    """When some periodic work last ran for a tenant, and when it is due again. See `due`."""

    # No constraint: checking it would write to the row of every tenant.
    tenant = models.ForeignKey(
        Tenant, models.CASCADE, db_constraint=False, db_index=False, related_name="+"
    )
    name = models.CharField(max_length=50)
    at = models.DateTimeField()
    audit_sequence = models.PositiveBigIntegerField()
    due_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "tenant"], name="one_last_run")]
