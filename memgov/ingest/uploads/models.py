"""Models for an uploaded import and its lines."""

from typing import ClassVar

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from memgov.core.jobs.models import Job
from tenants.fields import EncryptedJSONField, EncryptedTextField
from tenants.ids import new_id
from tenants.isolation import TenantModel


class Upload(TenantModel):
    """An uploaded import: its counts and, for a week, its headings.

    The file's name is never stored, because it may be a person's.
    """

    id = models.UUIDField(primary_key=True, default=new_id)
    job = models.OneToOneField(Job, models.PROTECT, related_name="+")
    requested_by = models.CharField(max_length=50)
    created_at = models.DateTimeField(default=timezone.now)
    # A check of what importing it would do.
    dry_run = models.BooleanField(db_default=False, default=False)
    total = models.PositiveIntegerField(default=0)
    created = models.PositiveIntegerField(default=0)
    reinforced = models.PositiveIntegerField(default=0)
    skipped = models.PositiveIntegerField(default=0)
    refused = models.PositiveIntegerField(default=0)
    # The headings of its lines' `original`, the reader's warnings, which may quote them, and the
    # language of its error messages.
    layout = EncryptedJSONField(null=True, default=dict)
    # The counts of the sweep that would have followed, as of the end of the import.
    next_sweep = models.JSONField(default=dict)

    @property
    def done(self) -> int:
        return self.created + self.reinforced + self.skipped + self.refused


class UploadLine(TenantModel):
    """One record of an upload. It is deleted once imported, or kept for a week with its error."""

    upload = models.ForeignKey(Upload, models.DO_NOTHING, db_index=False, related_name="lines")
    number = models.PositiveIntegerField()
    # Digests of its subject and of those it mentions, by which an erasure finds it.
    subjects = ArrayField(models.CharField(max_length=64), default=list)
    # The fields of its memory as JSON, while it waits.
    text = EncryptedTextField(null=True)
    # Its cells as the file had them, for the list of refused rows.
    original = EncryptedJSONField(null=True, default=list)
    error = EncryptedTextField(null=True)

    sensitive_columns: ClassVar[tuple[str, ...]] = ("subjects",)

    class Meta:
        indexes = [models.Index(fields=["upload", "number"], name="line_in_order")]
