from django.db import models

from memgov.core.jobs.models import Job
from tenants.isolation import TenantModel


class Rekeying(TenantModel):
    """The progress of re-encrypting a tenant's rows under its newest key."""

    job = models.OneToOneField(Job, models.DO_NOTHING, primary_key=True, related_name="+")
    table = models.CharField(max_length=63, blank=True)
    # The primary key of the last re-encrypted row in that table.
    after = models.TextField(blank=True)
    rows = models.PositiveBigIntegerField(default=0)
