"""The models of the privacy budget and of the day's answers."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from tenants.fields import EncryptedJSONField
from tenants.ids import new_id
from tenants.isolation import TenantModel


class GroupBy(models.TextChoices):
    TAG = "tag", _("Tag")
    CLASS = "class", _("Class")
    AGENT = "agent", _("Agent")
    EVENT = "event", _("Event")
    MONTH = "month", _("Month")


class Spending(TenantModel):
    """The part of the privacy budget that one answer took."""

    id = models.UUIDField(primary_key=True, default=new_id)
    epsilon = models.FloatField()
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["tenant", "at"], name="spending_in_order")]


class Answer(TenantModel):
    """A question and its noisy counts, kept so that asking again on that day reveals no more."""

    # In UTC.
    day = models.DateField()
    group_by = models.CharField(max_length=10, choices=GroupBy)
    epsilon = models.FloatField()
    max_groups = models.PositiveSmallIntegerField()

    # For each its `group` and `subjects`.
    results = EncryptedJSONField(null=True, default=list)
    margin = models.PositiveIntegerField()
    # Null where the groups are fixed.
    threshold = models.PositiveIntegerField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "day", "group_by", "epsilon", "max_groups"], name="one_answer"
            )
        ]
