from django.db import models

from memgov.memories.models import Memory
from tenants.isolation import TenantModel


class DailyUsage(TenantModel):
    """What counted toward the quota at the last reading of a day, in the tenant's time zone."""

    day = models.DateField()
    memories = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "day"], name="one_reading_a_day")]


class Frequency(TenantModel):
    """A memory's decaying sum of accesses, in a form that time leaves alone. Only lists use it."""

    memory = models.OneToOneField(
        Memory, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="noted"
    )
    # At `t` seconds since 1970 the sum is exp(level - decay * t).
    level = models.FloatField()


class FrequencyReading(TenantModel):
    """What the tenant's rows of `Frequency` hold for."""

    decay_lambda = models.FloatField()
    # A memory with a later access has a sum that is out of date.
    last_access = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], name="one_frequency_reading")]
