import django.db.models.deletion
import django.db.models.manager
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import tenants.ids
import tenants.isolation
import tenants.scope


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("jobs", "0001_initial"),
        ("memories", "0001_initial"),
        ("tenants", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Sweep",
            fields=[
                (
                    "id",
                    models.UUIDField(default=tenants.ids.new_id, primary_key=True, serialize=False),
                ),
                (
                    "trigger",
                    models.CharField(
                        choices=[
                            ("schedule", "On schedule"),
                            ("urgent", "Quota nearly full"),
                            ("request", "On request"),
                        ],
                        max_length=10,
                    ),
                ),
                ("requested_by", models.CharField(max_length=50)),
                ("dry_run", models.BooleanField(default=False)),
                ("day", models.DateField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "stage",
                    models.CharField(
                        choices=[
                            ("plan", "Planning"),
                            ("apply", "Applying the plan"),
                            ("purge", "Purging backups"),
                            ("finished", "Finished"),
                        ],
                        default="plan",
                        max_length=10,
                    ),
                ),
                ("policy_version", models.PositiveIntegerField(null=True)),
                ("planned_at", models.DateTimeField(null=True)),
                ("audited_use", models.BooleanField(default=False)),
                ("changes_planned", models.PositiveIntegerField(default=0)),
                ("changes_applied", models.PositiveIntegerField(default=0)),
                ("counts", models.JSONField(default=dict)),
                ("usage_before", models.PositiveIntegerField(null=True)),
                ("usage_after", models.PositiveIntegerField(null=True)),
                ("target", models.PositiveIntegerField(null=True)),
                ("shortfall_reasons", models.JSONField(default=dict)),
                ("value_spread", models.JSONField(default=list)),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="jobs.job"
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
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="PlannedChange",
            fields=[
                ("value", models.FloatField()),
                ("importance", models.FloatField()),
                ("dynamic", models.FloatField()),
                ("frequency", models.FloatField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "sweep",
                        "position",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                ("revision", models.PositiveIntegerField()),
                (
                    "settle",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("active", "Active"),
                            ("demoted", "Demoted"),
                            ("queued", "Queued"),
                            ("archived", "Archived"),
                            ("quarantined", "Quarantined"),
                            ("deleted", "Deleted"),
                        ],
                        max_length=12,
                    ),
                ),
                (
                    "settle_reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("expired", "Expired"),
                            ("task_completed", "Task completed"),
                            ("ignored", "Ignored by agents"),
                            ("superseded", "Superseded"),
                            ("quota", "Quota"),
                            ("unused", "Unused"),
                            ("low_value", "Low value"),
                            ("max_age", "Legal limit of age"),
                            ("manual", "By hand"),
                        ],
                        max_length=16,
                    ),
                ),
                ("queue", models.BooleanField()),
                (
                    "dispose",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("active", "Active"),
                            ("demoted", "Demoted"),
                            ("queued", "Queued"),
                            ("archived", "Archived"),
                            ("quarantined", "Quarantined"),
                            ("deleted", "Deleted"),
                        ],
                        max_length=12,
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("expired", "Expired"),
                            ("task_completed", "Task completed"),
                            ("ignored", "Ignored by agents"),
                            ("superseded", "Superseded"),
                            ("quota", "Quota"),
                            ("unused", "Unused"),
                            ("low_value", "Low value"),
                            ("max_age", "Legal limit of age"),
                            ("manual", "By hand"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "rule",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("auto_approve", "Below the value that needs review"),
                            ("review_timeout", "Not reviewed in time"),
                            ("urgent", "Archived so that writes can go on"),
                            ("archive_below", "Below the value that is archived"),
                            ("archive_unused", "Unused for too long"),
                            ("max_age", "Past the legal limit of age"),
                            ("conversation", "Left its conversation's buffer"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.memory",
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
                (
                    "sweep",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="changes",
                        to="retention.sweep",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Backup",
            fields=[
                ("value", models.FloatField()),
                ("importance", models.FloatField()),
                ("dynamic", models.FloatField()),
                ("frequency", models.FloatField()),
                (
                    "memory",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="backup",
                        serialize=False,
                        to="memories.memory",
                    ),
                ),
                ("deleted_at", models.DateTimeField()),
                ("important", models.BooleanField()),
                ("policy_version", models.PositiveIntegerField()),
                ("approved_by", models.CharField(max_length=50)),
                ("sweep", models.UUIDField(null=True)),
                ("to_erase", models.BooleanField(db_default=False, default=False)),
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
                "indexes": [
                    models.Index(fields=["tenant", "deleted_at", "memory"], name="backup_in_order")
                ],
                "constraints": [tenants.isolation.RowSecurity(name="retention_backup_own_rows")],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="QueueItem",
            fields=[
                ("value", models.FloatField()),
                ("importance", models.FloatField()),
                ("dynamic", models.FloatField()),
                ("frequency", models.FloatField()),
                (
                    "id",
                    models.UUIDField(default=tenants.ids.new_id, primary_key=True, serialize=False),
                ),
                ("revision", models.PositiveIntegerField()),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("expired", "Expired"),
                            ("task_completed", "Task completed"),
                            ("ignored", "Ignored by agents"),
                            ("superseded", "Superseded"),
                            ("quota", "Quota"),
                            ("unused", "Unused"),
                            ("low_value", "Low value"),
                            ("max_age", "Legal limit of age"),
                            ("manual", "By hand"),
                        ],
                        max_length=16,
                    ),
                ),
                ("queued_at", models.DateTimeField()),
                ("first_approver", models.CharField(blank=True, max_length=50)),
                (
                    "decision",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("approve", "Approve"),
                            ("keep", "Keep"),
                            ("protect", "Protect"),
                            ("archive", "Archive"),
                            ("reclassify", "Change the class"),
                        ],
                        max_length=12,
                    ),
                ),
                ("decided_by", models.CharField(blank=True, max_length=50)),
                ("decided_at", models.DateTimeField(null=True)),
                (
                    "assignee",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="queue_items",
                        to="memories.memory",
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
                "indexes": [models.Index(fields=["tenant", "value", "id"], name="queue_by_value")],
                "constraints": [tenants.isolation.RowSecurity(name="retention_queueitem_own_rows")],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Regret",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "found_in",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("demoted", "Demoted"),
                            ("queued", "Queued"),
                            ("archived", "Archived"),
                            ("quarantined", "Quarantined"),
                            ("deleted", "Deleted"),
                        ],
                        max_length=12,
                    ),
                ),
                ("policy_version", models.PositiveIntegerField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="regrets",
                        to="memories.memory",
                    ),
                ),
                (
                    "recall",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.recall",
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
                "abstract": False,
                "constraints": [tenants.isolation.RowSecurity(name="retention_regret_own_rows")],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.AddIndex(
            model_name="sweep",
            index=models.Index(fields=["tenant", "created_at"], name="sweep_in_order"),
        ),
        migrations.AddConstraint(
            model_name="sweep",
            constraint=models.UniqueConstraint(fields=("tenant", "day"), name="one_sweep_a_day"),
        ),
        migrations.AddConstraint(
            model_name="sweep",
            constraint=tenants.isolation.RowSecurity(name="retention_sweep_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="plannedchange",
            constraint=tenants.isolation.RowSecurity(name="retention_plannedchange_own_rows"),
        ),
    ]
