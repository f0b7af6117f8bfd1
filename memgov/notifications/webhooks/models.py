"""The models of webhook endpoints and deliveries."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from tenants.fields import EncryptedTextField
from tenants.ids import new_id
from tenants.isolation import TenantModel


class EventType(models.TextChoices):
    ERASED = "memory.erased", _("Memories were erased for good")
    ERASURE_CLOSED = "erasure.closed", _("An erasure is complete")
    DELETED = "memory.deleted", _("Memories were deleted, with a backup")
    RESTORED = "memory.restored", _("Memories were restored")
    QUOTA_NEAR = "quota.near", _("The quota is nearly full")
    QUOTA_FULL = "quota.full", _("The quota is full")
    QUOTA_SHORTFALL = "quota.shortfall", _("A sweep did not reach its target")
    QUEUED = "review.queued", _("Memories await review")
    DECIDED = "review.decided", _("A reviewer has decided")
    CONFLICT_FOUND = "conflict.found", _("A conflict awaits a decision")
    PROFILE_DRIFTED = "profile.drifted", _("A subject's interests have changed")
    CONFLICT_RESOLVED = "conflict.resolved", _("A conflict was settled")


class DeliveryState(models.TextChoices):
    PENDING = "pending", _("Pending")
    DELIVERED = "delivered", _("Delivered")
    FAILED = "failed", _("Failed")


class Failure(models.TextChoices):
    """Why a delivery failed. The receiver's response is never stored: it could hold anything."""

    STATUS = "bad_status", _("The answer was no success")
    REDIRECT = "redirect", _("Redirects are not followed")
    TIMEOUT = "timeout", _("No answer in time")
    UNREACHABLE = "unreachable", _("No connection, or a certificate that is not trusted")
    UNKNOWN_HOST = "unknown_host", _("The host's name was not found")
    FORBIDDEN = "forbidden_address", _("The operator does not allow this address")
    EXPIRED = "expired", _("It waited too long")


class Endpoint(TenantModel):
    id = models.UUIDField(primary_key=True, default=new_id)
    # Encrypted, since an address often holds a token.
    url = EncryptedTextField()
    # Empty for all events, including those of later versions.
    events = ArrayField(models.CharField(max_length=30), default=list)
    enabled = models.BooleanField(default=True)
    secret = EncryptedTextField()
    earlier_secret = EncryptedTextField(null=True)
    rotated_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    # Nothing is sent before this: a worker is sending, or the receiver just failed to answer.
    busy_until = models.DateTimeField(default=timezone.now)

    def wants(self, event: str) -> bool:
        return not self.events or event in self.events


class Delivery(TenantModel):
    """One message: in the outbox while pending, and then in the log.

    It holds only ids and counts.
    """

    id = models.UUIDField(primary_key=True, default=new_id)
    endpoint = models.ForeignKey(Endpoint, models.DO_NOTHING, db_index=False, related_name="+")
    type = models.CharField(max_length=30)
    data = models.JSONField()
    state = models.CharField(max_length=10, choices=DeliveryState, default=DeliveryState.PENDING)
    created_at = models.DateTimeField(default=timezone.now)
    # Later than `created_at` if it was resent.
    queued_at = models.DateTimeField(default=timezone.now)
    next_attempt_at = models.DateTimeField(null=True, default=timezone.now)
    attempts = models.PositiveSmallIntegerField(default=0)
    attempted_at = models.DateTimeField(null=True)
    status = models.PositiveSmallIntegerField(null=True)
    failure = models.CharField(max_length=20, choices=Failure, blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["endpoint", "created_at"], name="delivery_log"),
            models.Index(
                fields=["tenant", "next_attempt_at"],
                name="delivery_due",
                condition=models.Q(next_attempt_at__isnull=False),
            ),
        ]
