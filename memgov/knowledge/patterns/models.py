"""The models of patterns, of the runs that find them, and of feedback on strategies."""

from typing import ClassVar

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from memgov.core.jobs.models import Job
from memgov.memories.models import Subject
from tenants.fields import EncryptedTextField
from tenants.ids import new_id
from tenants.isolation import TenantModel

MAX_WORDING = 500


class PatternState(models.TextChoices):
    PROPOSED = "proposed", _("Proposed")
    APPROVED = "approved", _("Approved")
    REJECTED = "rejected", _("Rejected")


class Pattern(TenantModel):
    """One event is often followed by another. While it is approved, it is a strategy."""

    id = models.UUIDField(primary_key=True, default=new_id)
    if_event = EncryptedTextField()
    then_event = EncryptedTextField()
    # As `Memory.event_label`.
    if_label = models.BigIntegerField()
    then_label = models.BigIntegerField()
    window_days = models.PositiveIntegerField()
    # These three are null, and the pattern is hidden, after an erasure or with too few subjects.
    subjects = models.PositiveIntegerField(null=True)
    confidence = models.FloatField(null=True)
    lift = models.FloatField(null=True)
    found_at = models.DateTimeField(default=timezone.now)

    state = models.CharField(max_length=10, choices=PatternState, default=PatternState.PROPOSED)
    # The reviewer's text, if any.
    wording = EncryptedTextField(null=True)
    decided_at = models.DateTimeField(null=True)
    decided_by = models.CharField(max_length=50, blank=True)
    # The counts of its `StrategyFeedback`.
    used = models.PositiveIntegerField(default=0)
    wrong = models.PositiveIntegerField(default=0)
    ignored = models.PositiveIntegerField(default=0)

    sensitive_columns: ClassVar[tuple[str, ...]] = ("if_label", "then_label")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant", "if_label", "then_label"], name="one_pattern")
        ]

    @property
    def text(self) -> str:
        """Return what a context says."""
        days = "a day" if self.window_days == 1 else f"{self.window_days} days"
        return self.wording or (
            f'"{self.if_event}" is often followed by "{self.then_event}" within {days}.'
        )

    @property
    def kept_failing(self) -> bool:
        """Return whether feedback sent it back to review."""
        return self.state == PatternState.PROPOSED and self.decided_at is not None


class Outcome(models.TextChoices):
    USED = "used"
    WRONG = "wrong"
    IGNORED = "ignored"


class StrategyFeedback(TenantModel):
    """What an agent said of a strategy in one context, since the strategy was last approved."""

    pattern = models.ForeignKey(Pattern, models.DO_NOTHING, db_index=False, related_name="feedback")
    recall = models.UUIDField()
    subject = models.ForeignKey(Subject, models.DO_NOTHING, related_name="+")
    outcome = models.CharField(max_length=10, choices=Outcome)
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["pattern", "recall"], name="one_strategy_feedback")
        ]


class PatternRun(TenantModel):
    """One search for patterns, with what it read and found."""

    job = models.OneToOneField(Job, models.DO_NOTHING, primary_key=True, related_name="+")
    events = models.PositiveIntegerField(default=0)
    patterns = models.PositiveIntegerField(default=0)
