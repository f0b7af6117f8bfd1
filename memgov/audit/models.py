from typing import Any

from django.db import models

from memgov.audit.chain import event_body, timestamp
from memgov.audit.immutability import AppendOnly
from tenants.fields import EncryptedTextField
from tenants.ids import new_id
from tenants.isolation import TenantModel


class Event(TenantModel):
    """Ids, scores and reason codes. Never content, a subject's name, or what a person typed."""

    pk = models.CompositePrimaryKey("tenant", "sequence")
    sequence = models.PositiveBigIntegerField()
    at = models.DateTimeField()
    action = models.TextField()
    actor = models.TextField()
    memory = models.UUIDField(null=True)
    subject_digest = models.TextField(null=True)  # noqa: DJ001
    note = models.UUIDField(null=True)
    data = models.JSONField(default=dict)
    previous = models.TextField()
    hash = models.TextField()

    outlives_tenant = True

    class Meta:
        indexes = [
            models.Index(
                fields=["memory"], name="event_memory", condition=models.Q(memory__isnull=False)
            ),
            models.Index(
                fields=["subject_digest"],
                name="event_subject",
                condition=models.Q(subject_digest__isnull=False),
            ),
        ]
        constraints = [AppendOnly(name="audit_event_append_only")]

    def document(self) -> dict[str, Any]:
        """Return the event as it was hashed, with its hash."""
        body = event_body(self, sequence=self.sequence, at=timestamp(self.at), actor=self.actor)
        return {**body, "previous": self.previous, "hash": self.hash}


class JournalFile(TenantModel):
    """A file of the access journal that this database wrote, has yet to write, or has read."""

    id = models.UUIDField(primary_key=True, default=new_id)
    first_sequence = models.PositiveBigIntegerField(default=0)
    last_sequence = models.PositiveBigIntegerField(default=0)
    saved = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["tenant"], name="journal_unsaved", condition=models.Q(saved=False))
        ]


class Note(TenantModel):
    """What a person typed. Events only point here, so erasing it leaves the chain whole."""

    id = models.UUIDField(primary_key=True, default=new_id)
    text = EncryptedTextField()
