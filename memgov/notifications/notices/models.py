"""Notices, and the wording of each kind."""

from dataclasses import dataclass

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from memgov.core.jobs.models import Job
from tenants.ids import new_id
from tenants.isolation import TenantModel
from tenants.roles import Permission


@dataclass(frozen=True)
class Kind:
    title: StrOrPromise
    # Filled from the notice's data.
    message: StrOrPromise
    level: str = "warning"
    # The members with this permission receive it.
    audience: Permission = Permission.MANAGE_POLICY
    # True if it describes a lasting condition, so that a newer notice replaces the last.
    persistent: bool = True


KINDS = {
    "quota_near": Kind(
        _("The quota is nearly full"),
        _("%(memories)s of %(max_memories)s memories are in use."),
    ),
    "shortfall": Kind(
        _("A sweep did not reach its target"),
        _("Usage ended %(shortfall)s above the target of %(target)s. The sweep's report says why."),
    ),
    "reviews_waiting": Kind(
        _("Reviews are waiting"),
        _("Memories in the review queue: %(count)s."),
        level="info",
        audience=Permission.REVIEW,
    ),
    "deleted": Kind(
        _("A sweep deleted memories"),
        _("Memories deleted: %(count)s. All can be restored until %(until)s."),
        level="info",
        persistent=False,
    ),
    "archived": Kind(
        _("A sweep archived memories"),
        _("Memories archived: %(count)s. An ordinary search no longer finds them."),
        level="info",
        persistent=False,
    ),
    "deleted_by_age": Kind(
        _("Memories reached the legal limit of age"),
        _("Memories deleted for good, being older than %(days)s days: %(count)s."),
        persistent=False,
    ),
    "max_age_ahead": Kind(
        _("Memories are near the legal limit of age"),
        _("Memories that will be deleted for good by %(by)s, protected or not: %(count)s."),
    ),
    "closing": Kind(
        _("This tenant is closing"),
        _("Its data will be destroyed on %(on)s. Until then an owner can export it, or cancel."),
        level="danger",
    ),
    "closing_held": Kind(
        _("A legal hold keeps this tenant from closing"),
        _("Its data will be destroyed as soon as every hold is released."),
        audience=Permission.MANAGE_COMPLIANCE,
    ),
    "erasure_due": Kind(
        _("A request is near its deadline"),
        _("Request %(erasure)s must be answered by %(due)s."),
        audience=Permission.MANAGE_COMPLIANCE,
        persistent=False,
    ),
    "erasure_overdue": Kind(
        _("A request is overdue"),
        _("Request %(erasure)s was due on %(due)s and is still open."),
        level="danger",
        audience=Permission.MANAGE_COMPLIANCE,
        persistent=False,
    ),
    "confirmation_due": Kind(
        _("A request must be confirmed soon"),
        _("Tell the subject of request %(erasure)s by %(due)s that you received it."),
        audience=Permission.MANAGE_COMPLIANCE,
        persistent=False,
    ),
    "confirmation_overdue": Kind(
        _("A request's confirmation is overdue"),
        _("The subject of request %(erasure)s had to be told by %(due)s that you received it."),
        level="danger",
        audience=Permission.MANAGE_COMPLIANCE,
        persistent=False,
    ),
    "text_matches": Kind(
        _("An erasure awaits decisions"),
        _("Other memories that name the subject of request %(erasure)s: %(count)s."),
        audience=Permission.MANAGE_COMPLIANCE,
        persistent=False,
    ),
    "flags_raised": Kind(
        _("Some memories are flagged"),
        _("Flags that await a decision, under Repair: %(count)s."),
        audience=Permission.EDIT_MEMORIES,
    ),
    "sweep_failed": Kind(
        _("A sweep failed"),
        _("It stopped with %(error)s. What it had deleted is in backup; the next sweep goes on."),
        level="danger",
    ),
}


class Notice(TenantModel):
    id = models.UUIDField(primary_key=True, default=new_id)
    kind = models.CharField(max_length=30)
    # What it is about, such as a day or a sweep. Each kind is sent once for each occasion.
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
        params = {k: f"{v:,}" if isinstance(v, int) else v for k, v in self.data.items()}
        return str(KINDS[self.kind].message) % params
