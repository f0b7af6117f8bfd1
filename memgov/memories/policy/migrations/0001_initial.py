import django.core.validators
import django.db.models.deletion
import django.db.models.manager
import django.utils.timezone
from django.db import migrations, models

import memgov.memories.policy.models
import tenants.ids
import tenants.isolation
import tenants.scope


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Policy",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=tenants.ids.new_id,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("version", models.PositiveIntegerField(default=1, editable=False)),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                ("created_by", models.CharField(editable=False, max_length=50)),
                (
                    "alpha",
                    models.FloatField(
                        default=0.4,
                        help_text="How much it matters what a memory says.",
                        validators=[
                            memgov.memories.policy.models.validate_finite,
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                        verbose_name="weight of importance",
                    ),
                ),
                (
                    "beta",
                    models.FloatField(
                        default=0.3,
                        help_text="How much it matters that answers and tasks used it.",
                        validators=[
                            memgov.memories.policy.models.validate_finite,
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                        verbose_name="weight of use",
                    ),
                ),
                (
                    "gamma",
                    models.FloatField(
                        default=0.3,
                        help_text="How much it matters that searches find it.",
                        validators=[
                            memgov.memories.policy.models.validate_finite,
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                        verbose_name="weight of frequency",
                    ),
                ),
                (
                    "decay_lambda",
                    models.FloatField(
                        default=0.01,
                        help_text="How fast an access stops counting. 0.01 halves it in 69 days.",
                        validators=[
                            memgov.memories.policy.models.validate_finite,
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                        verbose_name="decay a day",
                    ),
                ),
                (
                    "protect_at",
                    models.FloatField(
                        default=0.9,
                        help_text="A lasting memory of this importance is protected when written.",
                        validators=[
                            memgov.memories.policy.models.validate_finite,
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                        verbose_name="protect at",
                    ),
                ),
                (
                    "task_ttl_days",
                    models.IntegerField(
                        default=30,
                        help_text="A task's memory then expires.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="days for a task",
                    ),
                ),
                (
                    "environment_ttl_days",
                    models.IntegerField(
                        default=30,
                        help_text="Unconfirmed for this long, it expires and is marked uncertain.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="days for an environment fact",
                    ),
                ),
                (
                    "buffer_size",
                    models.IntegerField(
                        default=50,
                        help_text="Ephemeral memories that a conversation holds.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                        verbose_name="conversation buffer",
                    ),
                ),
                (
                    "ignored_limit",
                    models.IntegerField(
                        default=5,
                        help_text="Ignored this often in a row, a memory is demoted.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                        verbose_name="times ignored",
                    ),
                ),
                (
                    "observe_days",
                    models.IntegerField(
                        default=21,
                        help_text="A demoted memory waits this long, unused, to be queued.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="days of observation",
                    ),
                ),
                (
                    "grace_days",
                    models.IntegerField(
                        default=7,
                        help_text="A sweep spares memories younger than this.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="days of grace",
                    ),
                ),
                (
                    "keep_above",
                    models.FloatField(
                        default=0.7,
                        help_text="A sweep spares memories of this value or more.",
                        validators=[
                            memgov.memories.policy.models.validate_finite,
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                        verbose_name="keep above",
                    ),
                ),
                (
                    "timezone",
                    models.CharField(
                        default="UTC",
                        help_text="For the daily sweep, and for times that name no offset.",
                        max_length=64,
                        validators=[memgov.memories.policy.models.validate_timezone],
                        verbose_name="time zone",
                    ),
                ),
                (
                    "sweep_hour",
                    models.IntegerField(
                        default=2,
                        help_text="The daily sweep starts then.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(23),
                        ],
                        verbose_name="hour of the sweep",
                    ),
                ),
                (
                    "trigger_at",
                    models.FloatField(
                        default=0.8,
                        help_text="This full, a sweep starts to relieve the quota.",
                        validators=[
                            memgov.memories.policy.models.validate_finite,
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                        verbose_name="start at",
                    ),
                ),
                (
                    "target_at",
                    models.FloatField(
                        default=0.6,
                        help_text="The share of the quota that a sweep leaves.",
                        validators=[
                            memgov.memories.policy.models.validate_finite,
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                        verbose_name="relieve to",
                    ),
                ),
                (
                    "urgent_at",
                    models.FloatField(
                        blank=True,
                        default=0.95,
                        help_text="This full, a sweep starts early and archives what awaits review. Empty for never.",
                        null=True,
                        validators=[
                            memgov.memories.policy.models.validate_finite,
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                        verbose_name="urgent at",
                    ),
                ),
                (
                    "max_per_subject",
                    models.IntegerField(
                        blank=True,
                        default=None,
                        help_text="A sweep relieves each subject's own quota first. Empty for none.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(1000000000),
                        ],
                        verbose_name="quota of one subject",
                    ),
                ),
                (
                    "auto_approve_below",
                    models.FloatField(
                        default=0.3,
                        help_text="Queued memories below this value go without review.",
                        validators=[
                            memgov.memories.policy.models.validate_finite,
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                        verbose_name="approve below",
                    ),
                ),
                (
                    "review_timeout_days",
                    models.IntegerField(
                        blank=True,
                        default=None,
                        help_text="An undecided item is then approved. Empty waits for ever.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="days to review",
                    ),
                ),
                (
                    "second_approver",
                    models.BooleanField(
                        default=False,
                        help_text="A reviewer's approval takes effect when another person gives one too.",
                        verbose_name="second approver",
                    ),
                ),
                (
                    "disposal",
                    models.CharField(
                        choices=[("delete", "Back up and delete"), ("archive", "Archive")],
                        default="delete",
                        help_text="What happens to a memory that is approved.",
                        max_length=10,
                        verbose_name="disposal",
                    ),
                ),
                (
                    "backup_days",
                    models.IntegerField(
                        default=7,
                        help_text="A deletion can be undone for this long.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="days in backup",
                    ),
                ),
                (
                    "important_backup_days",
                    models.IntegerField(
                        default=90,
                        help_text="For preferences, and importance 0.6 or more.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="days in backup, if important",
                    ),
                ),
                (
                    "archive_below",
                    models.FloatField(
                        default=0.0,
                        help_text="A sweep archives memories below this value. 0 for none.",
                        validators=[
                            memgov.memories.policy.models.validate_finite,
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                        verbose_name="archive below",
                    ),
                ),
                (
                    "archive_unused_days",
                    models.IntegerField(
                        blank=True,
                        default=None,
                        help_text="Once a month, archive what had no access in this many days. Empty for never.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="archive when unused for",
                    ),
                ),
                (
                    "archive_fallback",
                    models.BooleanField(
                        default=False,
                        help_text="When nothing else matches, a search looks in the archive.",
                        verbose_name="search the archive",
                    ),
                ),
                (
                    "max_age_days",
                    models.IntegerField(
                        blank=True,
                        default=None,
                        help_text="Older memories are deleted for good, protected or not. Empty for no limit.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="legal limit of age, in days",
                    ),
                ),
                (
                    "verify_below",
                    models.FloatField(
                        default=0.3,
                        help_text="Below this confidence a memory is marked uncertain.",
                        validators=[
                            memgov.memories.policy.models.validate_finite,
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                        verbose_name="verify below",
                    ),
                ),
                (
                    "min_confidence",
                    models.FloatField(
                        default=0.05,
                        help_text="Search leaves out memories below this confidence.",
                        validators=[
                            memgov.memories.policy.models.validate_finite,
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                        verbose_name="least confidence",
                    ),
                ),
                (
                    "confidence_half_life_days",
                    models.IntegerField(
                        default=180,
                        help_text="Days in which unused, unconfirmed trust halves.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="half-life of confidence",
                    ),
                ),
                (
                    "conflict_strategy",
                    models.CharField(
                        choices=[
                            ("newer_wins", "The newer statement wins"),
                            ("confirm", "Ask for confirmation"),
                            ("coexist", "Keep both, told apart by tags"),
                        ],
                        default="newer_wins",
                        help_text="What happens when two statements cannot both hold.",
                        max_length=10,
                        verbose_name="conflicts",
                    ),
                ),
                (
                    "conflict_gap_hours",
                    models.IntegerField(
                        default=24,
                        help_text="Closer together than this, neither wins unasked.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="hours between statements",
                    ),
                ),
                (
                    "propose_confidence",
                    models.FloatField(
                        default=0.8,
                        help_text="A proposal needs at least this confidence.",
                        validators=[
                            memgov.memories.policy.models.validate_finite,
                            django.core.validators.MinValueValidator(0.0),
                            django.core.validators.MaxValueValidator(1.0),
                        ],
                        verbose_name="confidence for knowledge",
                    ),
                ),
                (
                    "propose_references",
                    models.IntegerField(
                        default=5,
                        help_text="A proposal needs at least this many uses.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="references for knowledge",
                    ),
                ),
                (
                    "consolidate",
                    models.BooleanField(
                        default=False,
                        help_text="Sum up rarely used near-duplicates and ended conversations, and archive them.",
                        verbose_name="consolidate weekly",
                    ),
                ),
                (
                    "use_language_model",
                    models.BooleanField(
                        default=False,
                        help_text="Sends memories and messages to the model that the operator configured, if any.",
                        verbose_name="use the language model",
                    ),
                ),
                (
                    "audit_days",
                    models.IntegerField(
                        default=730,
                        help_text="Events and receipts are kept for this long.",
                        validators=[
                            django.core.validators.MinValueValidator(180),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                        verbose_name="days of audit trail",
                    ),
                ),
                (
                    "erasure_deadline_days",
                    models.IntegerField(
                        default=30,
                        help_text="For requests under neither GDPR nor CCPA.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(365),
                        ],
                        verbose_name="days to answer a request",
                    ),
                ),
                (
                    "redact",
                    models.BooleanField(
                        default=False,
                        help_text="Mask card numbers, national ids, secrets and the patterns below for all keys.",
                        verbose_name="redact output",
                    ),
                ),
                (
                    "redact_patterns",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Regular expressions of your own.",
                        validators=[memgov.memories.policy.models.validate_patterns],
                        verbose_name="patterns to redact",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        default=tenants.scope.current_tenant_id,
                        editable=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="tenants.tenant",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("tenant", "version"), name="one_version"),
                    tenants.isolation.RowSecurity(name="policy_policy_own_rows"),
                ],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
    ]
