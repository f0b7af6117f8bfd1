"""The model of a tenant's closing."""

from django.db import models
from django.utils import timezone

from tenants.isolation import TenantModel


class Closure(TenantModel):
    """The record of a closing or closed tenant. Cancelling deletes it."""

    requested_by = models.CharField(max_length=50)
    requested_at = models.DateTimeField(default=timezone.now)
    waiting_days = models.PositiveSmallIntegerField()
    destroy_at = models.DateTimeField()
    # Restored on cancelling, so that a suspended tenant stays suspended.
    status_before = models.CharField(max_length=10)
    closed_at = models.DateTimeField(null=True)

    outlives_tenant = True

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], name="one_closure")]
