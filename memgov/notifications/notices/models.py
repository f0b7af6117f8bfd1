from django.db import models
from django.utils import timezone

from memgov.core.jobs.models import Job
from memgov.notifications.notices.kinds import KINDS
from tenants.ids import new_id
from tenants.isolation import TenantModel


class Notice(TenantModel):
    id = models.UUIDField(primary_key=True, default=new_id)
    kind = models.CharField(max_length=30)
    # What it is about, such as a day or a sweep. One kind is told once for each.
    occasion = models.CharField(max_length=80)
    data = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)
    dismissed_at = models.DateTimeField(null=True)
    mail_job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant", "kind", "occasion"], name="told_once")
        ]

    @property
    def title(self) -> str:
        return str(KINDS[self.kind].title)

    @property
    def level(self) -> str:
        return KINDS[self.kind].level

    @property
    def message(self) -> str:
        shown = {k: f"{v:,}" if isinstance(v, int) else v for k, v in self.data.items()}
        return str(KINDS[self.kind].message) % shown
