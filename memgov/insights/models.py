"""Models for simulations, tunings and health. They hold no data on a single memory or subject."""

from django.db import models
from django.utils import timezone

from memgov.core.jobs.models import Job
from memgov.memories.policy.models import Policy
from tenants.ids import new_id
from tenants.isolation import TenantModel


class Study(TenantModel):
    """A job that analyses the history up to `created_at`, against the policy of that time."""

    id = models.UUIDField(primary_key=True, default=new_id)
    job = models.OneToOneField(Job, models.PROTECT, related_name="+")
    requested_by = models.CharField(max_length=50)
    created_at = models.DateTimeField(default=timezone.now)
    policy_version = models.PositiveIntegerField()
    max_memories = models.PositiveIntegerField()

    class Meta:
        abstract = True

    @property
    def base(self) -> Policy:
        policy: Policy = Policy.objects.get(version=self.policy_version)
        return policy


class Simulation(Study):
    changes = models.JSONField()
    plan = models.JSONField(null=True)
    replay = models.JSONField(null=True)

    class Meta:
        indexes = [models.Index(fields=["tenant", "created_at"], name="simulation_in_order")]


class Tuning(Study):
    # The search uses the history up to this time, and the check uses the rest.
    split_at = models.DateTimeField(null=True)
    basis = models.CharField(max_length=10, blank=True)
    tried = models.JSONField(default=list)
    result = models.JSONField(null=True)
    # Set only if the check confirmed the search's result.
    proposal = models.JSONField(null=True)
    adopted_version = models.PositiveIntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["tenant", "created_at"], name="tuning_in_order")]


class HealthReading(TenantModel):
    """A tenant's latest health figures, so that a scrape or a page need not read every memory."""

    at = models.DateTimeField()
    figures = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], name="one_health_reading")]
