"""Models for daily usage, and for the cached access frequencies that lists sort by."""

from django.db import models

from memgov.memories.models import Memory
from tenants.isolation import TenantModel


class DailyUsage(TenantModel):
    """The usage at a day's last measurement. Days are in the tenant's time zone."""

    day = models.DateField()
    memories = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "day"], name="one_reading_a_day")]


class Frequency(TenantModel):
    """A memory's decaying sum of accesses, in a time-independent form. Only lists use it."""

    memory = models.OneToOneField(
        Memory, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="noted"
    )
    # At `t` seconds since 1970 the sum is exp(level - decay * t).
    level = models.FloatField()


class FrequencyReading(TenantModel):
    """The decay and the last access for which the tenant's `Frequency` rows were computed."""

    decay_lambda = models.FloatField()
    # A memory with a later access has a sum that is out of date.
    last_access = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant"], name="one_frequency_reading")]
