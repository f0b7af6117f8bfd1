"""Models for idempotent requests and for the rows that imports have written."""

from django.db import models
from django.utils import timezone

from tenants.fields import DigestField, EncryptedJSONField
from tenants.isolation import TenantModel


class StoredResponse(TenantModel):
    """The response to a request with an Idempotency-Key, kept for its retries."""

    key_digest = DigestField()
    # Both are emptied when something in the response is erased. The row stays, to refuse a retry.
    request_digest = DigestField(null=True)
    body = EncryptedJSONField(null=True, default=dict)
    # A hash of the rules that shaped the response. If they change, it is not replayed as it is.
    rules_digest = DigestField(null=True)
    status = models.PositiveSmallIntegerField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant", "key_digest"], name="one_response")
        ]
        indexes = [models.Index(fields=["tenant", "created_at"], name="response_in_order")]


class ImportedRow(TenantModel):
    """A keyed hash of an imported row.

    It outlives the memory, so that a re-import skips the row.
    """

    digest = DigestField()
    # Erasing the subject removes the row: from then on their tombstone refuses it.
    subject_digest = models.CharField(max_length=64, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant", "digest"], name="one_imported_row")
        ]


class ResponseReference(TenantModel):
    """An id or a subject that occurs in a stored response, by which an erasure finds it."""

    response = models.ForeignKey(StoredResponse, models.DO_NOTHING, related_name="references")
    target = models.UUIDField(null=True, db_index=True)
    subject_digest = models.CharField(max_length=64, blank=True)
