"""The models of erasure requests, receipts, holds, aliases and tombstones."""

from typing import ClassVar

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memgov.core.jobs.models import Job, JobState
from memgov.memories.models import Memory, Subject
from tenants.fields import EncryptedJSONField, EncryptedTextField
from tenants.ids import new_id
from tenants.isolation import TenantModel
from tenants.models import Tenant


class Regime(models.TextChoices):
    GDPR = "gdpr", _("GDPR")
    CCPA = "ccpa", _("CCPA")
    PIPL = "pipl", _("PIPL")
    USER = "user", _("A user's own wish")


class Stage(models.TextChoices):
    RECEIVED = "received", _("Received")
    ERASING = "erasing", _("Erasing")
    SCANNING = "scanning", _("Looking for the names in other memories")
    WAITING = "waiting", _("Waiting for a hold or a decision")
    CLOSED = "closed", _("Closed")


class Outcome(models.TextChoices):
    ERASED = "erased", _("Erased")
    PARTLY_ERASED = "partly_erased", _("Partly erased")
    NOTHING_FOUND = "nothing_found", _("Nothing found")
    REFUSED = "refused", _("Refused")


class Level(models.TextChoices):
    DELETED = "deleted", _("Deleted, and checked by a second read")
    SCRUBBED = "scrubbed", _("Scrubbed from the database's files")


class Place(models.TextChoices):
    MEMORY = "memory", _("In the memory")
    VERSION = "version", _("In an earlier version")
    BACKUP = "backup", _("In a backup")


class Verdict(models.TextChoices):
    ERASE = "erase", _("Erase")
    KEEP = "keep", _("Keep")


class Erasure(TenantModel):
    """An erasure request. Once closed, it identifies its subject only by keyed hashes."""

    id = models.UUIDField(primary_key=True, default=new_id)
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="+")
    stage = models.CharField(max_length=10, choices=Stage, default=Stage.RECEIVED)
    outcome = models.CharField(max_length=16, choices=Outcome, blank=True)
    regime = models.CharField(max_length=4, choices=Regime)
    requested_by = models.CharField(max_length=50)
    # Who carried it out. Empty until then.
    started_by = models.CharField(max_length=50, blank=True)
    reference = EncryptedTextField(null=True)
    # The reasons for an extension and for a refusal.
    extension_reason = EncryptedTextField(null=True)
    refusal_reason = EncryptedTextField(null=True)

    # The subject's name, then the aliases. All are searched for in texts. Empty for a list of
    # memories.
    names = EncryptedJSONField(null=True, default=list)
    subject_digest = models.CharField(max_length=64, blank=True)
    # The digests of the names whose memories are erased.
    digests = ArrayField(models.CharField(max_length=64), default=list)
    # The memories that it names, until it is carried out.
    memory_ids = ArrayField(models.UUIDField(), default=list)

    created_at = models.DateTimeField(default=timezone.now)
    received_at = models.DateTimeField()
    due_at = models.DateTimeField()
    extended_at = models.DateTimeField(null=True)
    # Under CCPA, when the subject must be told that the request arrived, and when they were told.
    confirm_by = models.DateTimeField(null=True)
    confirmed_at = models.DateTimeField(null=True)
    # When its memories were hidden from all reads.
    hidden_at = models.DateTimeField(null=True)
    # When the last memory that no hold covers was removed from every store.
    removed_at = models.DateTimeField(null=True)
    scanned_at = models.DateTimeField(null=True)
    scanned_to = models.UUIDField(null=True)
    closed_at = models.DateTimeField(null=True)
    # When it was last carried out again, from the ledger.
    replayed_at = models.DateTimeField(null=True)

    found = models.PositiveIntegerField(default=0)
    # Counts by store, and by cause.
    removed = models.JSONField(default=dict)
    retained = models.JSONField(default=dict)
    level = models.CharField(max_length=10, choices=Level, default=Level.DELETED)
    scrubbed_at = models.DateTimeField(null=True)
    # The codes of what the last scrub did, and of what it could not do.
    scrub_steps = models.JSONField(default=list, db_default=[])
    scrub_gaps = models.JSONField(default=list)

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "created_at", "id"], name="erasure_in_order"),
            models.Index(fields=["subject_digest"], name="erasure_subject"),
            models.Index(
                fields=["tenant", "due_at"], name="erasure_open", condition=models.Q(closed_at=None)
            ),
        ]

    @property
    def state(self) -> JobState:
        """The job's state: done when all that can be removed now is removed.

        An erasure never fails, because it is retried.
        """
        if self.stage == Stage.RECEIVED:
            return JobState.PENDING
        return JobState.DONE if self.stage in (Stage.WAITING, Stage.CLOSED) else JobState.RUNNING

    @property
    def overdue(self) -> bool:
        return self.closed_at is None and self.due_at < timezone.now()

    @property
    def awaits_confirmation(self) -> bool:
        return bool(self.confirm_by and not self.confirmed_at and not self.closed_at)

    @property
    def confirmation_overdue(self) -> bool:
        passed = self.confirm_by is not None and self.confirm_by < timezone.now()
        return passed and self.awaits_confirmation


class Overlap(TenantModel):
    """A memory in an erasure's scope that an earlier erasure had already hidden."""

    pk = models.CompositePrimaryKey("erasure", "memory")
    erasure = models.ForeignKey(Erasure, models.DO_NOTHING, db_index=False, related_name="+")
    memory = models.ForeignKey(Memory, models.DO_NOTHING, db_constraint=False, related_name="+")


class TextMatch(TenantModel):
    """Somebody else's memory, in whose text one of the subject's names occurs."""

    id = models.UUIDField(primary_key=True, default=new_id)
    erasure = models.ForeignKey(Erasure, models.DO_NOTHING, related_name="matches")
    memory = models.ForeignKey(Memory, models.DO_NOTHING, db_constraint=False, related_name="+")
    place = models.CharField(max_length=10, choices=Place)
    decision = models.CharField(max_length=5, choices=Verdict, blank=True)
    decided_by = models.CharField(max_length=50, blank=True)
    decided_at = models.DateTimeField(null=True)


class Receipt(TenantModel):
    """One issue of an erasure's receipt.

    Earlier issues are kept. The statement is the payload of `jws`.
    """

    id = models.UUIDField(primary_key=True, default=new_id)
    erasure = models.ForeignKey(
        Erasure, models.DO_NOTHING, db_constraint=False, related_name="receipts"
    )
    number = models.PositiveIntegerField()
    jws = models.TextField()
    issued_at = models.DateTimeField()

    outlives_tenant: ClassVar[bool] = True


class Alias(TenantModel):
    subject = models.ForeignKey(Subject, models.DO_NOTHING, related_name="aliases")
    name = EncryptedTextField()
    digest = models.CharField(max_length=64, db_index=True)


class FormerLink(TenantModel):
    """A mention or a source that an edit removed. The versions written until then still have it."""

    memory = models.ForeignKey(
        Memory, models.DO_NOTHING, db_constraint=False, related_name="former_links"
    )
    # The subject that was mentioned, or the source's subject.
    subject = models.ForeignKey(Subject, models.DO_NOTHING, null=True, related_name="+")
    source = models.ForeignKey(
        Memory, models.DO_NOTHING, null=True, db_constraint=False, related_name="+"
    )
    # The memory's last version that had the link.
    version = models.PositiveIntegerField()
    ended_at = models.DateTimeField(default=timezone.now)
    # The erasure that hides those versions and is going to remove them.
    erasure = models.UUIDField(null=True, db_index=True)


class ExportRelease(TenantModel):
    """An officer's permission to put a withheld memory or note in a subject's access export."""

    subject = models.ForeignKey(Subject, models.DO_NOTHING, related_name="+")
    memory = models.ForeignKey(
        Memory, models.DO_NOTHING, null=True, db_constraint=False, related_name="+"
    )
    note = models.UUIDField(null=True)
    # The memory's version that the officer read. A later one is withheld again.
    version = models.PositiveIntegerField(null=True)
    # Exported in place of the original. Empty if the original is released whole.
    text = EncryptedTextField(null=True)
    released_at = models.DateTimeField(default=timezone.now)


class Hold(TenantModel):
    """A legal hold.

    The flags `Subject.held` and `Memory.held` are derived from the active holds.
    """

    id = models.UUIDField(primary_key=True, default=new_id)
    subject = models.ForeignKey(Subject, models.DO_NOTHING, null=True, related_name="holds")
    # The digests of every name that the subject has had since the hold was placed. Empty for a list
    # of memories.
    digests = ArrayField(models.CharField(max_length=64), default=list)
    memory_count = models.PositiveIntegerField(default=0)
    reason = EncryptedTextField(null=True)
    placed_by = models.CharField(max_length=50)
    placed_at = models.DateTimeField(default=timezone.now)
    released_by = models.CharField(max_length=50, blank=True)
    released_at = models.DateTimeField(null=True)


class HeldMemory(TenantModel):
    hold = models.ForeignKey(Hold, models.DO_NOTHING, related_name="items")
    memory = models.ForeignKey(Memory, models.DO_NOTHING, db_constraint=False, related_name="+")


class LedgerEntry(TenantModel):
    """Marks the ledger file with the same id as applied to this database."""

    id = models.UUIDField(primary_key=True, default=new_id)


class Tombstone(TenantModel):
    """The keyed hash of an erased subject, memory id or external id."""

    pk = models.CompositePrimaryKey("digest", "tenant_id")
    digest = models.CharField(max_length=64)
    erased_at = models.DateTimeField(null=True)
    lifted_at = models.DateTimeField(null=True)


class ScrubRequest(models.Model):
    """A tenant that needs a scrub.

    The table is global, so that the scrub finds these tenants, even closed ones.
    """

    tenant = models.ForeignKey(Tenant, models.CASCADE, db_constraint=False, related_name="+")
