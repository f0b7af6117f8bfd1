"""Models for memories, their owners, links and versions, and the recalls that return them."""

import re
from datetime import datetime
from typing import ClassVar

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memgov.memories.policy.models import Policy
from tenants.fields import DigestField, EncryptedJSONField, EncryptedTextField
from tenants.ids import new_id
from tenants.isolation import TenantModel

TENANT_WIDE = 0
STATED_CONFIDENCE = 0.95
# From this importance up, a memory outlives its conversation and its backup is kept longer.
IMPORTANT = 0.6
# How much feedback that a memory was missed raises its importance.
IMPORTANCE_STEP = 0.3
# A memory that was read from a file has the external id "media:FILE:NUMBER".
FILE_PREFIX = "media:"
_READ_FROM_FILE = re.compile(rf"{FILE_PREFIX}[0-9a-f-]{{36}}:\d+")


def is_from_file(external_id: str) -> bool:
    return bool(_READ_FROM_FILE.fullmatch(external_id))


class State(models.TextChoices):
    ACTIVE = "active", _("Active")
    DEMOTED = "demoted", _("Demoted")
    QUEUED = "queued", _("Queued")
    ARCHIVED = "archived", _("Archived")
    QUARANTINED = "quarantined", _("Quarantined")
    # The row serves as the backup. No read or index includes it until it is restored.
    DELETED = "deleted", _("Deleted")


SEARCHED = (State.ACTIVE, State.DEMOTED, State.QUEUED)
COUNTED = (*SEARCHED, State.QUARANTINED)
DORMANT = (State.ARCHIVED, State.DELETED)


class Reason(models.TextChoices):
    EXPIRED = "expired", _("Expired")
    TASK_COMPLETED = "task_completed", _("Task completed")
    IGNORED = "ignored", _("Ignored by agents")
    SUPERSEDED = "superseded", _("Superseded")
    QUOTA = "quota", _("Quota")
    UNUSED = "unused", _("Unused")
    LOW_VALUE = "low_value", _("Low value")
    MAX_AGE = "max_age", _("Legal limit of age")
    MANUAL = "manual", _("By hand")


class TtlClass(models.TextChoices):
    PREFERENCE = "preference", _("Preference")
    GENERAL = "general", _("General")
    TASK = "task", _("Task")
    ENVIRONMENT = "environment", _("Environment")
    EPHEMERAL = "ephemeral", _("Ephemeral")


class Subject(TenantModel):
    """An end user whom memories belong to."""

    name = EncryptedTextField()
    # `keyring.subject_digest` of the name, by which events and the ledger refer to the subject.
    digest = models.CharField(max_length=64)
    restricted = models.BooleanField(default=False)
    held = models.BooleanField(default=False)
    # False once they have objected to it.
    profiling = models.BooleanField(default=True, db_default=True)
    # Set when it is being erased. The name is then free for a subject who returns.
    erased_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "digest"], condition=Q(erased_at=None), name="one_subject"
            )
        ]


class Agent(TenantModel):
    name = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_agent")]


class Conversation(TenantModel):
    name = EncryptedTextField()
    digest = DigestField()
    turns = models.PositiveIntegerField(default=0)
    # Empty once it has ended. Another write opens it again.
    active_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant", "digest"], name="one_conversation")
        ]


class Task(TenantModel):
    name = EncryptedTextField()
    digest = DigestField()
    completed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "digest"], name="one_task")]


def faded_confidence(confidence: float, since: datetime, policy: Policy, now: datetime) -> float:
    """Halve a confidence for each of the policy's half-lives that has passed."""
    days = max(0.0, (now - since).total_seconds() / 86_400)
    return float(confidence * 0.5 ** (days / policy.confidence_half_life_days))


class Memory(TenantModel):
    """One stored statement.

    Read it through `visibility`; change its state through `transitions`.
    """

    id = models.UUIDField(primary_key=True, default=new_id)
    subject = models.ForeignKey(Subject, models.DO_NOTHING, null=True, related_name="memories")
    agent = models.ForeignKey(
        Agent, models.DO_NOTHING, null=True, db_index=False, related_name="memories"
    )
    conversation = models.ForeignKey(
        Conversation, models.DO_NOTHING, null=True, db_index=False, related_name="memories"
    )
    turn = models.PositiveIntegerField(null=True)
    task = models.ForeignKey(
        Task, models.DO_NOTHING, null=True, db_index=False, related_name="memories"
    )

    content = EncryptedTextField()
    metadata = EncryptedJSONField(null=True, default=dict)
    tags = EncryptedJSONField(null=True, default=list)
    external_id = EncryptedTextField(null=True)
    # Who said it, in a chat of several people.
    speaker = EncryptedTextField(null=True)
    # What happened, as a short label.
    event = EncryptedTextField(null=True)
    entity = EncryptedTextField(null=True)
    attribute = EncryptedTextField(null=True)
    relations = EncryptedJSONField(null=True, default=list)
    # Keyed hashes, from `lookups`.
    labels = ArrayField(models.BigIntegerField(), default=list)
    # Keyed hashes, from `knowledge.topics`. Empty until its text has been read.
    topics = ArrayField(models.BigIntegerField(), default=list, db_default=[])
    # Where its secrets are, and what a long text must be kept for. `knowledge.topics` reads it.
    spans = EncryptedJSONField(null=True, default=list)
    event_label = models.BigIntegerField(null=True)
    external_digest = DigestField(null=True)
    fingerprint = DigestField(null=True)
    # Shared by copies of one statement in several mem0 runs. A search returns one of them.
    duplicate_group = models.UUIDField(null=True)

    ttl_class = models.CharField(max_length=12, choices=TtlClass)
    state = models.CharField(max_length=12, choices=State, default=State.ACTIVE)
    reason = models.CharField(max_length=16, choices=Reason, blank=True)
    protected = models.BooleanField(default=False)
    # Under a legal hold of its own. `Subject.held` covers all of a subject's.
    held = models.BooleanField(default=False)
    # It mentions a restricted subject, or derives from one's memory. `Subject.restricted` covers
    # a subject's own.
    restricted = models.BooleanField(default=False, db_default=False)

    importance = models.FloatField()
    # The rater's codes; empty when the caller gave the importance.
    importance_reasons = EncryptedJSONField(null=True, default=list)
    # Whether the caller gave the importance, or the rater is sure of its own. Without that, no
    # rule may delete it. Null until `ingest.upgrade` has examined a row of an earlier release.
    importance_trusted = models.BooleanField(null=True)
    confidence = models.FloatField(default=STATED_CONFIDENCE)
    errors = models.PositiveIntegerField(default=0)
    tasks_served = models.PositiveIntegerField(default=0)
    reference_count = models.PositiveIntegerField(default=0)
    ignored_streak = models.PositiveIntegerField(default=0)

    version = models.PositiveIntegerField(default=1)
    # Rises with each change of state, edit or use. A plan or queue item is valid for one revision.
    revision = models.PositiveIntegerField(default=0)
    # The actor that wrote it.
    source = models.CharField(max_length=50)

    # When it was stated, which the caller may say; `written_at` is when it arrived.
    created_at = models.DateTimeField()
    written_at = models.DateTimeField()
    updated_at = models.DateTimeField()
    # When its text was last stated or edited, if after `created_at`. An older write loses to it.
    restated_at = models.DateTimeField(null=True)
    # When its present text was first stated, if not at `created_at`.
    first_stated_at = models.DateTimeField(null=True)
    # When its successor was stated. Unlike `reason`, it lasts until the memory is active again.
    superseded_at = models.DateTimeField(null=True)
    state_changed_at = models.DateTimeField()
    # Confidence decays from this time: the memory's arrival, last use or last confirmation.
    confirmed_at = models.DateTimeField()
    # Its time to live runs from here.
    renewed_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True)
    # Whether `expires_at` was given, rather than derived from the class and the policy. It is also
    # set, with no date, on a memory that lasts until its task is completed.
    expiry_given = models.BooleanField(default=False)
    spared_until = models.DateTimeField(null=True)

    sensitive_columns: ClassVar[tuple[str, ...]] = ("labels", "topics", "event_label")

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "created_at", "id"], name="memory_in_order"),
            models.Index(
                fields=["conversation", "turn"],
                name="memory_turn",
                condition=Q(conversation__isnull=False),
            ),
            models.Index(
                fields=["tenant", "id"],
                name="memory_to_upgrade",
                condition=Q(importance_trusted=None),
            ),
            models.Index(fields=["task"], name="memory_task", condition=Q(task__isnull=False)),
            models.Index(
                fields=["fingerprint"], name="memory_repeat", condition=Q(fingerprint__isnull=False)
            ),
            models.Index(
                fields=["external_digest"],
                name="memory_external",
                condition=Q(external_digest__isnull=False),
            ),
            models.Index(
                fields=["tenant", "conversation"],
                name="memory_buffered",
                condition=Q(ttl_class="ephemeral", state__in=["active", "demoted", "queued"]),
            ),
            models.Index(
                fields=["tenant", "subject", "conversation"],
                name="memory_protected",
                condition=Q(protected=True),
            ),
            models.Index(
                fields=["subject", "importance", "id"],
                name="memory_preference",
                condition=Q(ttl_class="preference"),
            ),
            models.Index(
                fields=["tenant", "subject", "created_at"],
                name="memory_event",
                condition=Q(event_label__isnull=False),
            ),
            models.Index(
                fields=["tenant", "subject"],
                name="memory_restated",
                condition=Q(restated_at__isnull=False) | Q(first_stated_at__isnull=False),
            ),
        ]

    @property
    def owner(self) -> int:
        """Return the id of its index: its subject's, else its conversation's, else the tenant's."""
        return self.subject_id or -(self.conversation_id or TENANT_WIDE)

    @property
    def stated_at(self) -> datetime:
        """Return when its text was last stated or edited."""
        return self.restated_at or self.created_at

    @property
    def valid_from(self) -> datetime:
        """Return when its present text began to hold."""
        return self.first_stated_at or self.created_at

    def valid_until(self, now: datetime) -> datetime | None:
        """Return when it was superseded or reached a given expiry, or None while it holds.

        A time to live only says how long to keep it. `validity` has the same in SQL.
        """
        has_ended = self.expiry_given and self.is_expired(now) and not self.protected
        ends = [at for at in (self.superseded_at, self.expires_at if has_ended else None) if at]
        return max(min(ends), self.valid_from) if ends else None

    @property
    def is_mergeable(self) -> bool:
        """Return whether it can be a duplicate. Each event and external id stands alone."""
        return not (self.external_id or self.event)

    @property
    def subject_digest(self) -> str | None:
        return self.subject.digest if self.subject else None

    @property
    def is_from_file(self) -> bool:
        return is_from_file(self.external_id)

    @property
    def is_restricted(self) -> bool:
        return self.restricted or bool(self.subject and self.subject.restricted)

    @property
    def frozen(self) -> bool:
        """Return whether it is under a legal hold or a restriction.

        `guards` has the same in SQL.
        """
        return self.held or self.is_restricted or bool(self.subject and self.subject.held)

    @property
    def task_is_done(self) -> bool:
        return self.ttl_class == TtlClass.TASK and bool(self.task and self.task.completed_at)

    def earns_protection(self, policy: Policy, importance: float | None = None) -> bool:
        """Return whether its importance, or this one, protects it automatically."""
        importance = self.importance if importance is None else importance
        return importance >= policy.protect_at and self.expires_at is None

    def is_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def effective_state(self, now: datetime) -> tuple[str, str]:
        """Return its state and reason at `now`, counting an expiry that no sweep has recorded."""
        if self.state == State.ACTIVE and self.is_expired(now) and not self.protected:
            return State.DEMOTED, Reason.TASK_COMPLETED if self.task_is_done else Reason.EXPIRED
        return self.state, self.reason

    def clear_error_reports(self) -> None:
        """Restore the confidence that it had before feedback reported it as wrong."""
        self.confidence = min(1.0, round(self.confidence * (1 + self.errors) ** 2, 6))
        self.errors = 0

    def current_confidence(self, policy: Policy, now: datetime) -> float:
        return faded_confidence(self.confidence, self.confirmed_at, policy, now)

    def is_uncertain(self, policy: Policy, now: datetime) -> bool:
        stale = self.ttl_class == TtlClass.ENVIRONMENT and self.is_expired(now)
        return stale or self.confidence < policy.verify_below


class Version(TenantModel):
    """A memory's fields before an edit, or the wording of a duplicate."""

    memory = models.ForeignKey(Memory, models.DO_NOTHING, db_index=False, related_name="versions")
    number = models.PositiveIntegerField()
    fields = EncryptedJSONField()
    created_at = models.DateTimeField()
    # The wording of a merged duplicate. These are pruned separately from edits.
    is_repeat = models.BooleanField(db_default=False, default=False)
    # When its text began to hold. Null for a duplicate's wording.
    valid_from = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["memory", "number"], name="one_number")]


class Mention(TenantModel):
    """Links a memory to another subject that it names."""

    memory = models.ForeignKey(
        Memory, models.DO_NOTHING, db_constraint=False, related_name="mentions"
    )
    subject = models.ForeignKey(Subject, models.DO_NOTHING, related_name="mentions")


class Derivation(TenantModel):
    """Links a memory to a memory that it was derived from."""

    memory = models.ForeignKey(
        Memory, models.DO_NOTHING, db_constraint=False, related_name="sources"
    )
    # The link outlives a purged source, so that erasing the source's subject still finds this.
    source = models.ForeignKey(
        Memory, models.DO_NOTHING, db_constraint=False, related_name="derivatives"
    )
    source_subject = models.ForeignKey(
        Subject, models.DO_NOTHING, null=True, related_name="derivations"
    )


class TaskUse(TenantModel):
    """Records that a memory was used for a task."""

    memory = models.ForeignKey(
        Memory, models.DO_NOTHING, db_index=False, db_constraint=False, related_name="task_uses"
    )
    task = models.ForeignKey(Task, models.DO_NOTHING, related_name="uses")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["memory", "task"], name="one_task_use")]


class Concealment(TenantModel):
    """Hides a memory from every read while it awaits erasure.

    It is a separate table because an erasure hides memories before it responds, and inserting these
    rows is several times faster than updating the memories. A hidden memory counts toward no quota.
    """

    memory = models.OneToOneField(
        Memory, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="concealment"
    )
    # No index: the table is nearly always empty, and a second index would slow the hiding.
    erasure = models.UUIDField()


class Recall(TenantModel):
    """One search. Its results are its accesses; its query is not kept."""

    id = models.UUIDField(primary_key=True, default=new_id)
    # Searches only insert, and check no constraint, so that they never wait for each other.
    subject = models.ForeignKey(
        Subject, models.DO_NOTHING, null=True, db_constraint=False, related_name="recalls"
    )
    actor = models.CharField(max_length=50)
    at = models.DateTimeField()
    result_count = models.PositiveSmallIntegerField()
    # The memories and strategies that a context included whatever its query. Only feedback that
    # names such a memory makes it an access.
    background = ArrayField(models.UUIDField(), default=list, db_default=[])
    feedback_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["tenant", "at"], name="recall_in_order")]


class Access(TenantModel):
    """A memory returned by a recall, or an access that was carried over from another system."""

    memory = models.ForeignKey(
        Memory, models.DO_NOTHING, db_constraint=False, db_index=False, related_name="accesses"
    )
    recall = models.ForeignKey(
        Recall,
        models.DO_NOTHING,
        null=True,
        db_constraint=False,
        db_index=False,
        related_name="accesses",
    )
    at = models.DateTimeField()
    used = models.BooleanField(db_default=False, default=False)
    wrong = models.BooleanField(db_default=False, default=False)
    ignored = models.BooleanField(db_default=False, default=False)

    class Meta:
        indexes = [
            models.Index(
                fields=["memory", "at"], include=["tenant", "ignored"], name="access_recent"
            ),
            models.Index(
                fields=["recall"], name="access_recall", condition=Q(recall__isnull=False)
            ),
        ]
