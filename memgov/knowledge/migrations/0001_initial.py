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
        ("jobs", "0001_initial"),
        ("memories", "0001_initial"),
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Conflict",
            fields=[
                (
                    "id",
                    models.UUIDField(default=tenants.ids.new_id, primary_key=True, serialize=False),
                ),
                (
                    "cause",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("strategy", "The policy asks for confirmation"),
                            ("too_close", "Stated close together"),
                            ("protected", "Protected or on hold"),
                            ("security", "Bears on security or safety"),
                            ("unsure", "Both may be true"),
                            ("elsewhere", "Kept by another agent or system"),
                            ("revised", "Found after an edit, an import or a restore"),
                            ("model", "Found by the language model"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "outcome",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("older", "The earlier statement holds"),
                            ("newer", "The later statement holds"),
                            ("both", "Both hold"),
                            ("neither", "Neither holds"),
                        ],
                        max_length=8,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("decided_at", models.DateTimeField(null=True)),
                ("decided_by", models.CharField(blank=True, max_length=50)),
                (
                    "newer",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="conflicts_as_newer",
                        to="memories.memory",
                    ),
                ),
                (
                    "older",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="conflicts_as_older",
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
                "indexes": [
                    models.Index(fields=["tenant", "outcome", "id"], name="conflict_in_order")
                ],
                "constraints": [tenants.isolation.RowSecurity(name="knowledge_conflict_own_rows")],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Consolidation",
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
                ("next_subject", models.BigIntegerField(default=0)),
                ("summaries", models.PositiveIntegerField(default=0)),
                ("archived", models.PositiveIntegerField(default=0)),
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
                "constraints": [
                    tenants.isolation.RowSecurity(name="knowledge_consolidation_own_rows")
                ],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Consultation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("may_rate", models.BooleanField()),
                ("may_protect", models.BooleanField()),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="jobs.job",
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
            ],
            options={
                "abstract": False,
                "constraints": [
                    tenants.isolation.RowSecurity(name="knowledge_consultation_own_rows")
                ],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Fact",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("entity", models.UUIDField()),
                ("name", tenants.fields.EncryptedTextField()),
                ("label", models.BigIntegerField()),
                ("target", models.UUIDField(null=True)),
                ("inverse", models.BooleanField(default=False)),
                ("claim", tenants.fields.EncryptedJSONField()),
                ("topic", models.BigIntegerField(null=True)),
                ("gist", models.BigIntegerField(null=True)),
                ("whole", models.BooleanField(default=False)),
                ("stated_at", models.DateTimeField()),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="facts",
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
                "indexes": [
                    models.Index(fields=["tenant", "entity", "stated_at"], name="fact_entity"),
                    models.Index(
                        condition=models.Q(("topic__isnull", False)),
                        fields=["topic", "stated_at"],
                        name="fact_topic",
                    ),
                    models.Index(
                        condition=models.Q(("gist__isnull", False)),
                        fields=["gist"],
                        name="fact_gist",
                    ),
                ],
                "constraints": [
                    tenants.isolation.RowSecurity(name="knowledge_fact_own_rows"),
                    tenants.isolation.Unsampled(
                        columns=["name", "claim", "entity", "label", "target", "topic", "gist"],
                        name="knowledge_fact_unsampled",
                    ),
                ],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Promotion",
            fields=[
                (
                    "memory",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="promotion",
                        serialize=False,
                        to="memories.memory",
                    ),
                ),
                ("approved", models.BooleanField()),
                ("decided_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("decided_by", models.CharField(max_length=50)),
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
                "constraints": [tenants.isolation.RowSecurity(name="knowledge_promotion_own_rows")],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
    ]
