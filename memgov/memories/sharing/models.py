"""The consent model. It imports nothing from `memories`, whose `visibility` imports it."""

from django.db import models
from django.utils import timezone
from guardian.managers import GroupObjectPermissionManager
from guardian.models import GroupObjectPermissionBase

from tenants.isolation import TenantModel


class Consent(TenantModel, GroupObjectPermissionBase):
    """A grant on a subject, held by the group that stands for one agent reading another.

    Revoking deletes it; the audit trail keeps both events.
    """

    content_object = models.ForeignKey(
        "memories.Subject", models.DO_NOTHING, related_name="consents"
    )
    # What the group stands for, kept here so that a search joins no global table.
    from_agent = models.ForeignKey(
        "memories.Agent", models.DO_NOTHING, db_index=False, related_name="consents_from"
    )
    to_agent = models.ForeignKey("memories.Agent", models.DO_NOTHING, related_name="consents_to")
    given_at = models.DateTimeField(default=timezone.now)
    given_by = models.CharField(max_length=50)

    objects = GroupObjectPermissionManager()  # type: ignore[misc, assignment]

    class Meta(GroupObjectPermissionBase.Meta):
        abstract = False
