"""The model for flags on memories that need a person's attention."""

from collections.abc import Collection
from uuid import UUID

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memgov.core.binary_sql import fetch
from memgov.memories.models import Memory
from tenants.ids import new_id
from tenants.isolation import TenantModel


class FlagReason(models.TextChoices):
    SPIKE = "spike", _("Sudden spike in use")
    WRONG = "wrong", _("Often called wrong")
    WRITER = "writer", _("One of several wrong memories of its writer")
    FORGET = "forget", _("Maybe asked to forget")


class Flag(TenantModel):
    """Asks a person to look at a memory. The memory stays as it is."""

    id = models.UUIDField(primary_key=True, default=new_id)
    memory = models.ForeignKey(Memory, models.DO_NOTHING, db_constraint=False, related_name="flags")
    sign = models.CharField(max_length=8, choices=FlagReason)
    # Accesses, complaints, memories of the writer, or requests to forget.
    count = models.PositiveIntegerField()
    raised_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["tenant", "closed_at", "id"], name="flag_in_order")]


_UNWANTED = f"""
SELECT m.id FROM repair_flag flag JOIN memories_memory m ON m.id = flag.memory_id
WHERE flag.memory_id = ANY(%(ids)b::uuid[]) AND sign = '{FlagReason.FORGET}' AND closed_at IS NULL
    AND coalesce(m.restated_at <= raised_at, true)
"""


def maybe_unwanted(ids: Collection[UUID]) -> set[UUID]:
    """Select the memories that a request to forget may mean, unless they were said again since."""
    return {pk for (pk,) in fetch(_UNWANTED, {"ids": list(ids)})} if ids else set()
