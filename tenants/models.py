"""The global tables. They are read before a tenant is known, so they hold no content."""

import uuid
from datetime import timedelta
from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.models import PermissionsMixin
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from guardian.models import GroupObjectPermissionBase, UserObjectPermissionBase

from tenants.ids import new_id
from tenants.roles import Permission, Role, Scope

ARCHIVE_FACTOR = 10
DEFAULT_MEDIA_BYTES = 1_000_000_000
LAST_USED_RESOLUTION = timedelta(minutes=1)


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(email=(username or "").lower())


class User(AbstractBaseUser, PermissionsMixin):
    email = models.EmailField(_("e-mail address"), unique=True)
    is_active = models.BooleanField(default=True)
    # Runs the installation. That grants nothing inside a tenant.
    is_operator = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    objects: ClassVar[UserManager] = UserManager()

    USERNAME_FIELD = EMAIL_FIELD = "email"


class Plan(models.Model):
    name = models.SlugField(_("name"), unique=True)
    max_memories = models.PositiveIntegerField(_("memories"))
    requests_per_minute = models.PositiveIntegerField(
        _("requests a minute"), null=True, blank=True, help_text=_("Empty for no limit.")
    )
    max_media_bytes = models.PositiveBigIntegerField(
        default=DEFAULT_MEDIA_BYTES, db_default=DEFAULT_MEDIA_BYTES
    )

    def __str__(self) -> str:
        return self.name


class Tenant(models.Model):
    """An organisation with its own memories, members and keys.

    Its row is also the lock that orders writes: see `tenants.scope.locked`.
    """

    class Status(models.TextChoices):
        ACTIVE = "active", _("Active")
        SUSPENDED = "suspended", _("Suspended")
        CLOSING = "closing", _("Closing")
        CLOSED = "closed", _("Closed")

    # The id is small for the sake of indexes; this one is never reused, even after a restore.
    uid = models.UUIDField(default=uuid.uuid4, unique=True)
    slug = models.SlugField(unique=True)
    name = models.CharField(max_length=100)
    status = models.CharField(max_length=10, choices=Status, default=Status.ACTIVE)
    plan = models.ForeignKey(Plan, models.PROTECT, related_name="tenants")
    memory_quota = models.PositiveIntegerField(null=True, blank=True)
    archive_quota = models.PositiveIntegerField(null=True, blank=True)
    wrapped_key = models.BinaryField()
    policy_id = models.UUIDField(null=True)
    memory_count = models.PositiveIntegerField(default=0)
    archived_count = models.PositiveIntegerField(default=0)
    audit_sequence = models.PositiveBigIntegerField(default=0)
    audit_head = models.CharField(max_length=64, default="0" * 64)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()
        permissions = [(permission.value, permission.value) for permission in Permission]

    def __str__(self) -> str:
        return self.slug

    @property
    def max_memories(self) -> int:
        return self.plan.max_memories if self.memory_quota is None else self.memory_quota

    @property
    def max_archived(self) -> int:
        if self.archive_quota is None:
            return ARCHIVE_FACTOR * self.max_memories
        return self.archive_quota


NOT_CLOSED = [status for status in Tenant.Status if status != Tenant.Status.CLOSED]


class Membership(models.Model):
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "user"], name="one_membership")]


class TenantUserPermission(UserObjectPermissionBase):
    content_object = models.ForeignKey(Tenant, models.CASCADE)


class TenantGroupPermission(GroupObjectPermissionBase):
    content_object = models.ForeignKey(Tenant, models.CASCADE)


class ApiKey(models.Model):
    id = models.UUIDField(primary_key=True, default=new_id)
    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="api_keys")
    name = models.CharField(max_length=100)
    prefix = models.CharField(max_length=12)
    secret_hash = models.CharField(max_length=64, unique=True)
    scopes = ArrayField(models.CharField(max_length=10, choices=Scope))
    agent = models.CharField(max_length=200, blank=True)
    subject_digest = models.CharField(max_length=64, blank=True)
    # The person responsible for the key, so that nobody becomes a second approver by making one.
    principal = models.CharField(max_length=50)
    redact = models.BooleanField(default=False)
    # Its own limit, within the plan's, which all of a tenant's keys share.
    requests_per_minute = models.PositiveIntegerField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, blank=True)

    @property
    def is_bound_to_subject(self) -> bool:
        return bool(self.subject_digest)


class InstanceKey(models.Model):
    """A secret of the whole installation, wrapped by the master key."""

    purpose = models.CharField(max_length=20, primary_key=True)
    wrapped_key = models.BinaryField()
    created_at = models.DateTimeField(default=timezone.now)


class Grant(models.Model):
    """The OAuth tokens through which an MCP host uses a key. Only their hashes are stored."""

    key = models.OneToOneField(ApiKey, models.CASCADE, primary_key=True)
    client_hash = models.CharField(max_length=64)
    redirect_hash = models.CharField(max_length=64)
    code_hash = models.CharField(max_length=64, unique=True)
    code_challenge = models.CharField(max_length=43)
    # These stay empty until the code is exchanged.
    issued_at = models.DateTimeField(null=True)
    access_hash = models.CharField(max_length=64, blank=True, db_index=True)
    refresh_hash = models.CharField(max_length=64, blank=True, db_index=True)
    # If this one comes again, two parties hold the grant.
    used_refresh_hash = models.CharField(max_length=64, blank=True, db_index=True)


class FormerDigest(models.Model):
    """The keyed hash that a subject had before its name was normalised, and still has.

    The audit trail, the ledger and the journal cannot be rewritten, so the hash may not change.
    """

    of_name = models.CharField(max_length=64, primary_key=True)
    digest = models.CharField(max_length=64)


class PendingUpgrade(models.Model):
    """Work that a migration leaves to `memgov prepare`, because it needs the tenants' keys."""

    name = models.CharField(max_length=50, primary_key=True)
