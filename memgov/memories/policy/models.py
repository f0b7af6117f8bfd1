"""A tenant's policy: its fields, validators, presets and current version."""

import math
from datetime import timedelta
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo, available_timezones

import regex
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator, MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.timezone import now
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from memgov.text.masking import compile_pattern
from tenants.ids import new_id
from tenants.isolation import TenantModel
from tenants.models import Tenant
from tenants.scope import brief_read, current_tenant, tenant_scope

MAX_PATTERNS = 20
MAX_PATTERN_LENGTH = 200
MAX_INSTRUCTIONS = 4000

PRESETS: dict[str, dict[str, Any]] = {
    "default": {"alpha": 0.4, "beta": 0.3, "gamma": 0.3},
    "assistant": {"alpha": 0.5, "beta": 0.2, "gamma": 0.3},
    "support": {"alpha": 0.3, "beta": 0.5, "gamma": 0.2},
    "knowledge_base": {"alpha": 0.2, "beta": 0.3, "gamma": 0.5},
    "never_delete": {"disposal": "archive", "archive_below": 0.3, "archive_fallback": True},
    "gdpr_strict": {"max_age_days": 180},
}

CENTURY_DAYS = 36_500
MAX_PATTERN_WINDOW_DAYS = 90


@cache
def timezone_names() -> frozenset[str]:
    return frozenset(available_timezones() - {"localtime", "Factory"})


def validate_finite(value: float) -> None:
    if not math.isfinite(value):
        raise ValidationError(gettext("Give a finite number."))


def validate_timezone(name: str) -> None:
    if name not in timezone_names():
        raise ValidationError(gettext("Give the name of a time zone, such as Europe/Berlin."))


def validate_patterns(patterns: object) -> None:
    if not isinstance(patterns, list) or len(patterns) > MAX_PATTERNS:
        raise ValidationError(gettext("Give a list of at most %d patterns.") % MAX_PATTERNS)
    for number, pattern in enumerate(patterns, 1):
        if not isinstance(pattern, str) or not 0 < len(pattern) <= MAX_PATTERN_LENGTH:
            raise ValidationError(
                gettext("Pattern %(number)d must be a text of 1 to %(most)d characters.")
                % {"number": number, "most": MAX_PATTERN_LENGTH}
            )
        try:
            compile_pattern(pattern)
        except regex.error as error:
            raise ValidationError(
                gettext("Pattern %(number)d is no regular expression: %(cause)s.")
                % {"number": number, "cause": error}
            ) from None


class Sensitive(models.TextChoices):
    HEALTH = "health", _("Health, allergies and medication")
    FINANCE = "finance", _("Finances and account numbers")
    IDENTITY_NUMBERS = "identity_numbers", _("Identity numbers")
    CREDENTIALS = "credentials", _("Passwords and keys")


def validate_never_store(names: object) -> None:
    if not isinstance(names, list) or any(name not in Sensitive.values for name in names):
        raise ValidationError(gettext("Choose from %s.") % ", ".join(Sensitive.values))


# A preset sets the fields that it names and leaves the others as they are.


def _share(label: Any, default: float | None, help_text: Any, **options: Any) -> Any:
    limits: list[Any] = [validate_finite, MinValueValidator(0.0), MaxValueValidator(1.0)]
    return models.FloatField(
        label, default=default, help_text=help_text, validators=limits, **options
    )


def _count(
    label: Any, default: int | None, help_text: Any, minimum: int = 0, maximum: int = CENTURY_DAYS
) -> Any:
    return models.IntegerField(
        label,
        default=default,
        help_text=help_text,
        validators=[MinValueValidator(minimum), MaxValueValidator(maximum)],
        null=default is None,
        blank=default is None,
    )


class Disposal(models.TextChoices):
    DELETE = "delete", _("Back up and delete")
    ARCHIVE = "archive", _("Archive")


class ConflictStrategy(models.TextChoices):
    NEWER_WINS = "newer_wins", _("The newer statement wins")
    CONFIRM = "confirm", _("Ask for confirmation")
    COEXIST = "coexist", _("Keep both, told apart by tags")


class Policy(TenantModel):
    """One version of a tenant's policy. It is immutable: a change saves a new version."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    version = models.PositiveIntegerField(default=1, editable=False)
    created_at = models.DateTimeField(default=now, editable=False)
    created_by = models.CharField(max_length=50, editable=False)

    alpha = _share(_("weight of importance"), 0.4, _("How much it matters what a memory says."))
    beta = _share(_("weight of use"), 0.3, _("How much it matters that answers and tasks used it."))
    gamma = _share(_("weight of frequency"), 0.3, _("How much it matters that searches find it."))
    decay_lambda = _share(
        _("decay a day"), 0.01, _("How fast an access stops counting. 0.01 halves it in 69 days.")
    )
    protect_at = _share(
        _("protect at"), 0.9, _("A lasting memory of this importance is protected when written.")
    )

    task_ttl_days = _count(_("days for a task"), 30, _("A task's memory then expires."), 1)
    environment_ttl_days = _count(
        _("days for an environment fact"),
        30,
        _("Unconfirmed for this long, it expires and is marked uncertain."),
        1,
    )
    buffer_size = _count(
        _("conversation buffer"), 50, _("Ephemeral memories that a conversation holds."), 1, 1000
    )
    ignored_limit = _count(
        _("times ignored"), 5, _("Ignored this often in a row, a memory is demoted."), 1, 1000
    )
    observe_days = _count(
        _("days of observation"), 21, _("A demoted memory waits this long, unused, to be queued.")
    )
    grace_days = _count(_("days of grace"), 7, _("A sweep spares memories younger than this."))
    keep_above = _share(_("keep above"), 0.7, _("A sweep spares memories of this value or more."))

    timezone = models.CharField(
        _("time zone"),
        max_length=64,
        default="UTC",
        validators=[validate_timezone],
        help_text=_("For the daily sweep, and for times that name no offset."),
    )
    sweep_hour = _count(_("hour of the sweep"), 2, _("The daily sweep starts then."), 0, 23)
    trigger_at = _share(_("start at"), 0.8, _("This full, a sweep starts to relieve the quota."))
    target_at = _share(_("relieve to"), 0.6, _("The share of the quota that a sweep leaves."))
    urgent_at = _share(
        _("urgent at"),
        0.95,
        _("This full, a sweep starts early and archives what awaits review. Empty for never."),
        null=True,
        blank=True,
    )
    max_per_subject = _count(
        _("quota of one subject"),
        None,
        _("A sweep relieves each subject's own quota first. Empty for none."),
        1,
        1_000_000_000,
    )

    auto_approve_below = _share(
        _("approve below"), 0.3, _("Queued memories below this value go without review.")
    )
    review_timeout_days = _count(
        _("days to review"), None, _("An undecided item is then approved. Empty waits for ever.")
    )
    second_approver = models.BooleanField(
        _("second approver"),
        default=False,
        help_text=_("A reviewer's approval takes effect when another person gives one too."),
    )
    disposal = models.CharField(
        _("disposal"),
        max_length=10,
        choices=Disposal,
        default=Disposal.DELETE,
        help_text=_("What happens to a memory that is approved."),
    )
    backup_days = _count(_("days in backup"), 7, _("A deletion can be undone for this long."))
    important_backup_days = _count(
        _("days in backup, if important"), 90, _("For preferences, and importance 0.6 or more.")
    )

    archive_below = _share(
        _("archive below"), 0.0, _("A sweep archives memories below this value. 0 for none.")
    )
    archive_unused_days = _count(
        _("archive when unused for"),
        None,
        _("Once a month, archive what had no access in this many days. Empty for never."),
        1,
    )
    archive_fallback = models.BooleanField(
        _("search the archive"),
        default=False,
        help_text=_("When nothing else matches, a search looks in the archive."),
    )
    max_age_days = _count(
        _("legal limit of age, in days"),
        None,
        _("Older memories are deleted for good, protected or not. Empty for no limit."),
        1,
    )

    verify_below = _share(
        _("verify below"), 0.3, _("Below this confidence a memory is marked uncertain.")
    )
    min_confidence = _share(
        _("least confidence"), 0.05, _("Search leaves out memories below this confidence.")
    )
    confidence_half_life_days = _count(
        _("half-life of confidence"), 180, _("Days in which unused, unconfirmed trust halves."), 1
    )

    conflict_strategy = models.CharField(
        _("conflicts"),
        max_length=10,
        choices=ConflictStrategy,
        default=ConflictStrategy.NEWER_WINS,
        help_text=_("What happens when two statements cannot both hold."),
    )
    conflict_gap_hours = _count(
        _("hours between statements"), 24, _("Closer together than this, neither wins unasked.")
    )
    propose_confidence = _share(
        _("confidence for knowledge"), 0.8, _("A proposal needs at least this confidence.")
    )
    propose_references = _count(
        _("references for knowledge"), 5, _("A proposal needs at least this many uses."), 1
    )
    consolidate = models.BooleanField(
        _("consolidate weekly"),
        default=False,
        help_text=_(
            "Sum up rarely used near-duplicates and ended conversations, and archive them."
        ),
    )
    use_language_model = models.BooleanField(
        _("use the language model"),
        default=False,
        help_text=_(
            "Sends memories and messages to the model that the operator configured, if any."
        ),
    )

    never_store = models.JSONField(
        _("never store"),
        default=list,
        blank=True,
        validators=[validate_never_store],
        help_text=_("Extraction leaves out facts of these kinds. What is stored already stays."),
    )
    instructions = models.TextField(
        _("instructions"),
        default="",
        blank=True,
        validators=[MaxLengthValidator(MAX_INSTRUCTIONS)],
        help_text=_("Tells the language model what to extract. Without one, it has no effect."),
    )

    profiling = models.BooleanField(
        _("profiles"),
        default=True,
        db_default=True,
        help_text=_("Infer each subject's interests, and how they change, from their memories."),
    )
    profile_special_categories = models.BooleanField(
        _("special categories in profiles"),
        default=False,
        db_default=False,
        help_text=_(
            "Also infer interests in health, faith, politics, unions, origin, sex life and crime."
        ),
    )

    visual_weight = _share(
        _("weight of a video's pictures"),
        0.4,
        _("In a search, what a video shows counts this much, and what is said in it the rest."),
    )
    pattern_window_days = _count(
        _("days between a pattern's events"),
        7,
        _("One event counts as following another for this long."),
        1,
        MAX_PATTERN_WINDOW_DAYS,
    )
    privacy_budget = models.FloatField(
        _("privacy budget"),
        default=10.0,
        validators=[validate_finite, MinValueValidator(0.0), MaxValueValidator(10_000.0)],
        help_text=_("The epsilon that statistics may spend in 30 days. Less is more private."),
    )

    audit_days = _count(
        _("days of audit trail"), 730, _("Events and receipts are kept for this long."), 180
    )
    erasure_deadline_days = _count(
        _("days to answer a request"), 30, _("For requests under neither GDPR nor CCPA."), 1, 365
    )
    redact = models.BooleanField(
        _("redact output"),
        default=False,
        help_text=_(
            "Mask card numbers, national ids, secrets and the patterns below for all keys."
        ),
    )
    redact_patterns = models.JSONField(
        _("patterns to redact"),
        default=list,
        blank=True,
        validators=[validate_patterns],
        help_text=_("Regular expressions of your own."),
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "version"], name="one_version")]

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def time_to_live(self, ttl_class: str) -> timedelta | None:
        days = {"task": self.task_ttl_days, "environment": self.environment_ttl_days}
        return timedelta(days[ttl_class]) if ttl_class in days else None

    def check_consistency(self) -> None:
        """Validate the rules between fields. Each field must already be valid by itself."""
        problems: dict[str, Any] = {}
        total = self.alpha + self.beta + self.gamma
        if not math.isclose(total, 1, abs_tol=1e-6):
            problems["weights"] = _("The weights must sum to 1, not %(sum)g.") % {"sum": total}
        if self.target_at >= self.trigger_at:
            problems["target_at"] = _("The target must be below the share at which relief starts.")
        if self.urgent_at is not None and self.urgent_at < self.trigger_at:
            problems["urgent_at"] = _("This must not be below the share at which relief starts.")
        if self.important_backup_days < self.backup_days:
            problems["important_backup_days"] = _(
                "Important backups must be kept at least as long as the others."
            )
        if problems:
            raise ValidationError(problems)


def threshold(share: float, quota: int) -> int:
    """Return the lowest usage that reaches `share` of the quota.

    It uses Decimal because in floats 0.07 * 100 exceeds 7.
    """
    return math.ceil(Decimal(str(share)) * quota)


def allowance(share: float, quota: int) -> int:
    """Return the highest usage that stays within `share` of the quota."""
    return math.floor(Decimal(str(share)) * quota)


SETTINGS = tuple(field.name for field in Policy._meta.concrete_fields if field.editable)


@lru_cache(maxsize=4096)
def _version(tenant: Tenant, policy_id: UUID) -> Policy:
    with tenant_scope(tenant), brief_read():
        return Policy.objects.get(pk=policy_id)


def policy_of(tenant: Tenant) -> Policy:
    """Return the tenant's current policy. The instance is cached, so do not modify it."""
    return _version(tenant, tenant.policy_id)


def current_policy() -> Policy:
    return policy_of(current_tenant())


def llm_enabled() -> bool:
    """Return whether a language model is configured and the tenant's policy allows its use."""
    configured = settings.MEMGOV_LLM_URL and settings.MEMGOV_LLM_MODEL
    return bool(configured) and current_policy().use_language_model
