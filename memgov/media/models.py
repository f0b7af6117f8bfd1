"""Models for a file, its links to the memories that were read from it, and its previews."""

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memgov.core.jobs.models import Job, JobState
from memgov.media import formats
from memgov.memories.models import Memory
from tenants.fields import DigestField, EncryptedJSONField, EncryptedTextField
from tenants.ids import new_id
from tenants.isolation import TenantModel


class Kind(models.TextChoices):
    IMAGE = formats.IMAGE, _("Picture")
    AUDIO = formats.AUDIO, _("Recording")
    VIDEO = formats.VIDEO, _("Video")
    DOCUMENT = formats.DOCUMENT, _("Document")


class MediaFile(TenantModel):
    """A file in the file store. It has no owner of its own: its memories govern it.

    One that could not be read has neither memories nor a key, and stays a while for its error.
    """

    id = models.UUIDField(primary_key=True, default=new_id)
    kind = models.CharField(max_length=10, choices=Kind)
    # A key of `formats.FORMATS`.
    format = models.CharField(max_length=4)
    bytes = models.PositiveIntegerField()
    pages = models.PositiveIntegerField(null=True)
    seconds = models.FloatField(null=True)
    name = EncryptedTextField(null=True)
    # In hex. Without it, no copy of the file can be read.
    key = EncryptedTextField(null=True)
    # Of its bytes and its owner.
    digest = DigestField(null=True)
    requested_by = models.CharField(max_length=50)
    created_at = models.DateTimeField(default=timezone.now)

    state = models.CharField(max_length=10, choices=JobState, default=JobState.PENDING)
    # It never quotes the file.
    error = models.TextField(blank=True)
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="+")
    # A `reading.Progress`, until the file is read.
    progress = EncryptedJSONField(null=True, default=dict)

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "created_at"], name="file_in_order"),
            models.Index(fields=["digest"], name="file_repeat", condition=Q(digest__isnull=False)),
        ]

    @property
    def content_type(self) -> str:
        return formats.FORMATS[self.format].content_type


class MediaLink(TenantModel):
    """Links a memory to its file. A memory's metadata says the same, but can be edited."""

    memory = models.OneToOneField(
        Memory, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="media_link"
    )
    file = models.ForeignKey(
        MediaFile, models.DO_NOTHING, db_constraint=False, related_name="links"
    )
    # 0 for the memory that was written with the upload.
    number = models.PositiveIntegerField()
    page = models.PositiveIntegerField(null=True)
    start = models.FloatField(null=True)


class Preview(TenantModel):
    """A small copy of a picture, a page or a video's frame. See `messages.Picture`."""

    file = models.ForeignKey(
        MediaFile, models.DO_NOTHING, db_constraint=False, related_name="previews"
    )
    page = models.PositiveIntegerField(null=True)
    start = models.FloatField(null=True)
    jpeg = EncryptedTextField()
    vector = EncryptedTextField(null=True)
    clip_vector = EncryptedTextField(null=True)
