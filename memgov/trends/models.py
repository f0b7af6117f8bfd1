from django.db import models

from tenants.isolation import TenantModel


class DailyUsage(TenantModel):
    """What counted toward the quota at the last reading of a day, in the tenant's time zone."""

    day = models.DateField()
    memories = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "day"], name="one_reading_a_day")]
