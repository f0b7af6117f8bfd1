"""The model of what is stored of a profile."""

from django.db import models

from memgov.memories.models import Subject
from tenants.fields import EncryptedJSONField
from tenants.isolation import TenantModel


class CurrentInterests(TenantModel):
    """The strongest interests of a subject, so that a context need not work them out."""

    subject = models.OneToOneField(Subject, models.DO_NOTHING, primary_key=True, related_name="+")
    # For each its `label`, the ids of the label's `sources`, and its `last_day` as an ordinal.
    interests = EncryptedJSONField(null=True, default=list)
    inferred_at = models.DateTimeField()
    # The version and size of the subject's index at that time. A size of 0 asks for a refresh.
    stamp = models.BigIntegerField()
    size = models.IntegerField()
    # The last drift that was announced.
    drifted_on = models.DateField(null=True)
