"""Models for facts, conflicts, promotions, and the LLM review and consolidation jobs."""

from typing import ClassVar

from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from pgvector.django import HalfVectorField

from memgov.core.jobs.models import Job
from memgov.memories.models import Memory
from tenants.fields import EncryptedJSONField, EncryptedTextField
from tenants.ids import new_id
from tenants.isolation import TenantModel


class Fact(TenantModel):
    """One claim of one memory. A relation has a row for each of its ends.

    Entities have no table: they are what facts name, so none outlives its last memory.
    """

    memory = models.ForeignKey(Memory, models.DO_NOTHING, related_name="facts")
    # A keyed hash of the owner and the name, so that names never join across subjects.
    entity = models.UUIDField()
    name = EncryptedTextField()
    # A keyed hash of the name alone, to look it up by.
    label = models.BigIntegerField()
    target = models.UUIDField(null=True)
    inverse = models.BooleanField(default=False)
    claim = EncryptedJSONField()
    # Keyed hashes. `topic` is equal for claims that may contradict each other. `gist` is the
    # statement key, equal for two wordings of one statement.
    topic = models.BigIntegerField(null=True)
    gist = models.BigIntegerField(null=True)
    # Whether the parsed claims cover the memory's whole text.
    whole = models.BooleanField(default=False)
    # When it was last stated. A duplicate write advances it.
    stated_at = models.DateTimeField()

    sensitive_columns: ClassVar[tuple[str, ...]] = ("entity", "label", "target", "topic", "gist")

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "entity", "stated_at"], name="fact_entity"),
            models.Index(
                fields=["topic", "stated_at"], name="fact_topic", condition=Q(topic__isnull=False)
            ),
            models.Index(fields=["gist"], name="fact_gist", condition=Q(gist__isnull=False)),
        ]


class Cause(models.TextChoices):
    """Why a conflict was not resolved automatically."""

    STRATEGY = "strategy", _("The policy asks for confirmation")
    TOO_CLOSE = "too_close", _("Stated close together")
    PROTECTED = "protected", _("Protected or on hold")
    SECURITY = "security", _("Bears on security or safety")
    UNSURE = "unsure", _("Both may be true")
    ELSEWHERE = "elsewhere", _("Kept by another agent or system")
    REVISED = "revised", _("Found after an edit, an import or a restore")
    MODEL = "model", _("Found by the language model")


class Outcome(models.TextChoices):
    OLDER = "older", _("The earlier statement holds")
    NEWER = "newer", _("The later statement holds")
    BOTH = "both", _("Both hold")
    NEITHER = "neither", _("Neither holds")


class Conflict(TenantModel):
    """Two memories that contradict each other. `outcome` is empty until it is resolved."""

    id = models.UUIDField(primary_key=True, default=new_id)
    older = models.ForeignKey(
        Memory, models.DO_NOTHING, db_constraint=False, related_name="conflicts_as_older"
    )
    newer = models.ForeignKey(
        Memory, models.DO_NOTHING, db_constraint=False, related_name="conflicts_as_newer"
    )
    cause = models.CharField(max_length=10, choices=Cause, blank=True)
    outcome = models.CharField(max_length=8, choices=Outcome, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    decided_at = models.DateTimeField(null=True)
    decided_by = models.CharField(max_length=50, blank=True)

    class Meta:
        indexes = [models.Index(fields=["tenant", "outcome", "id"], name="conflict_in_order")]


class Promotion(TenantModel):
    """A reviewer's decision on a proposal. It is deleted when the memory's content changes."""

    memory = models.OneToOneField(
        Memory, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="promotion"
    )
    approved = models.BooleanField()
    decided_at = models.DateTimeField(default=timezone.now)
    decided_by = models.CharField(max_length=50)


class Consultation(TenantModel):
    """A new memory that is waiting for review by the language model."""

    job = models.ForeignKey(Job, models.DO_NOTHING, related_name="+")
    memory = models.ForeignKey(Memory, models.DO_NOTHING, db_constraint=False, related_name="+")
    # Whether the caller left the importance and the protection for memgov to decide.
    may_rate = models.BooleanField()
    may_protect = models.BooleanField()


class SentenceVector(TenantModel):
    """A searchable memory's multilingual embedding, to compare new texts with."""

    memory = models.OneToOneField(
        Memory, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+"
    )
    # Keyed hashes. The last three are set only for a statement that another may repeat or update.
    owner = models.BigIntegerField()
    agent = models.BigIntegerField()
    scope = models.BigIntegerField(null=True)
    category = models.BigIntegerField(null=True)
    attribute = models.BigIntegerField(null=True)
    # Turned by its owner's secret rotation: see `search.vector_keys`.
    vector = HalfVectorField(dimensions=384)
    is_rotated = models.BooleanField(default=True, db_default=False)

    sensitive_columns: ClassVar[tuple[str, ...]] = (
        *("owner", "agent", "scope", "category", "attribute", "vector"),
    )

    class Meta:
        indexes = [models.Index(fields=["tenant", "owner", "memory"], name="vector_of_owner")]


class Unread(TenantModel):
    """A memory that the worker has yet to read."""

    memory = models.OneToOneField(
        Memory, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+"
    )
    # Whether the caller left these to memgov.
    may_classify = models.BooleanField()
    may_protect = models.BooleanField()

    class Meta:
        indexes = [models.Index(fields=["tenant", "memory"], name="unread_in_order")]


class Consolidation(TenantModel):
    """One run of the consolidation job. It holds only counts."""

    job = models.OneToOneField(Job, models.DO_NOTHING, primary_key=True, related_name="+")
    # Subjects are taken in the order of their ids, after the memories that have none.
    next_subject = models.BigIntegerField(default=0)
    summaries = models.PositiveIntegerField(default=0)
    archived = models.PositiveIntegerField(default=0)
