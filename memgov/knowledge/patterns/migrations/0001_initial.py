import django.db.models.deletion
import django.db.models.manager
import django.utils.timezone
from django.db import migrations, models

import tenants.fields
import tenants.ids
import tenants.isolation
import tenants.scope


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("jobs", "0002_last_run"),
        ("memories", "0011_event"),
        ("tenants", "0003_analyst"),
    ]

    operations = [
        migrations.CreateModel(
            name="Pattern",
            fields=[
                (
                    "id",
                    models.UUIDField(default=tenants.ids.new_id, primary_key=True, serialize=False),
                ),
                ("if_event", tenants.fields.EncryptedTextField()),
                ("then_event", tenants.fields.EncryptedTextField()),
                ("if_label", models.BigIntegerField()),
                ("then_label", models.BigIntegerField()),
                ("window_days", models.PositiveIntegerField()),
                ("subjects", models.PositiveIntegerField(null=True)),
                ("confidence", models.FloatField(null=True)),
                ("lift", models.FloatField(null=True)),
                ("found_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("proposed", "Proposed"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                        ],
                        default="proposed",
                        max_length=10,
                    ),
                ),
                ("wording", tenants.fields.EncryptedTextField(null=True)),
                ("decided_at", models.DateTimeField(null=True)),
                ("decided_by", models.CharField(blank=True, max_length=50)),
                ("used", models.PositiveIntegerField(default=0)),
                ("wrong", models.PositiveIntegerField(default=0)),
                ("ignored", models.PositiveIntegerField(default=0)),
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
            name="PatternRun",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="jobs.job",
                    ),
                ),
                ("events", models.PositiveIntegerField(default=0)),
                ("patterns", models.PositiveIntegerField(default=0)),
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
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="StrategyFeedback",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("recall", models.UUIDField()),
                (
                    "outcome",
                    models.CharField(
                        choices=[("used", "Used"), ("wrong", "Wrong"), ("ignored", "Ignored")],
                        max_length=10,
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "pattern",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="feedback",
                        to="patterns.pattern",
                    ),
                ),
                (
                    "subject",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memories.subject",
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
        migrations.AddConstraint(
            model_name="pattern",
            constraint=models.UniqueConstraint(
                fields=("tenant", "if_label", "then_label"), name="one_pattern"
            ),
        ),
        migrations.AddConstraint(
            model_name="pattern",
            constraint=tenants.isolation.RowSecurity(name="patterns_pattern_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="pattern",
            constraint=tenants.isolation.Unsampled(
                columns=["if_event", "then_event", "wording", "if_label", "then_label"],
                name="patterns_pattern_unsampled",
            ),
        ),
        migrations.AddConstraint(
            model_name="patternrun",
            constraint=tenants.isolation.RowSecurity(name="patterns_patternrun_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="strategyfeedback",
            constraint=models.UniqueConstraint(
                fields=("pattern", "recall"), name="one_strategy_feedback"
            ),
        ),
        migrations.AddConstraint(
            model_name="strategyfeedback",
            constraint=tenants.isolation.RowSecurity(name="patterns_strategyfeedback_own_rows"),
        ),
    ]
