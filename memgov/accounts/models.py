"""The model of invitations."""

from django.db import models
from django.utils import timezone

from tenants.fields import EncryptedTextField
from tenants.ids import new_id
from tenants.isolation import TenantModel
from tenants.roles import Role


class Invitation(TenantModel):
    """A pending invitation.

    It is deleted once accepted or withdrawn. The audit trail keeps what happened.
    """

    id = models.UUIDField(primary_key=True, default=new_id)
    email = EncryptedTextField()
    role = models.CharField(max_length=20, choices=Role)
    token_hash = models.CharField(max_length=64, unique=True)
    invited_by = models.CharField(max_length=50)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()

    @property
    def is_expired(self) -> bool:
        return self.expires_at <= timezone.now()
