import django.contrib.postgres.fields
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
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Memory",
            fields=[
                (
                    "id",
                    models.UUIDField(default=tenants.ids.new_id, primary_key=True, serialize=False),
                ),
                ("turn", models.PositiveIntegerField(null=True)),
                ("content", tenants.fields.EncryptedTextField()),
                ("metadata", tenants.fields.EncryptedJSONField(default=dict, null=True)),
                ("tags", tenants.fields.EncryptedJSONField(default=list, null=True)),
                ("external_id", tenants.fields.EncryptedTextField(null=True)),
                ("entity", tenants.fields.EncryptedTextField(null=True)),
                ("attribute", tenants.fields.EncryptedTextField(null=True)),
                ("relations", tenants.fields.EncryptedJSONField(default=list, null=True)),
                (
                    "labels",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), default=list, size=None
                    ),
                ),
                ("external_digest", tenants.fields.DigestField(null=True)),
                ("fingerprint", tenants.fields.DigestField(null=True)),
                (
                    "ttl_class",
                    models.CharField(
                        choices=[
                            ("preference", "Preference"),
                            ("general", "General"),
                            ("task", "Task"),
                            ("environment", "Environment"),
                            ("ephemeral", "Ephemeral"),
                        ],
                        max_length=12,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("demoted", "Demoted"),
                            ("queued", "Queued"),
                            ("archived", "Archived"),
                            ("quarantined", "Quarantined"),
                            ("deleted", "Deleted"),
                        ],
                        default="active",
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
                ("protected", models.BooleanField(default=False)),
                ("held", models.BooleanField(default=False)),
                ("importance", models.FloatField()),
                ("importance_reasons", tenants.fields.EncryptedJSONField(default=list, null=True)),
                ("confidence", models.FloatField(default=0.95)),
                ("errors", models.PositiveIntegerField(default=0)),
                ("tasks_served", models.PositiveIntegerField(default=0)),
                ("reference_count", models.PositiveIntegerField(default=0)),
                ("ignored_streak", models.PositiveIntegerField(default=0)),
                ("version", models.PositiveIntegerField(default=1)),
                ("revision", models.PositiveIntegerField(default=0)),
                ("source", models.CharField(max_length=50)),
                ("created_at", models.DateTimeField()),
                ("written_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                ("state_changed_at", models.DateTimeField()),
                ("confirmed_at", models.DateTimeField()),
                ("renewed_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField(null=True)),
                ("expiry_given", models.BooleanField(default=False)),
                ("spared_until", models.DateTimeField(null=True)),
            ],
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Conversation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", tenants.fields.EncryptedTextField()),
                ("digest", tenants.fields.DigestField()),
                ("turns", models.PositiveIntegerField(default=0)),
                ("active_at", models.DateTimeField(null=True)),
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
            name="Agent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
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
            name="Concealment",
            fields=[
                (
                    "memory",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="concealment",
                        serialize=False,
                        to="memories.memory",
                    ),
                ),
                ("erasure", models.UUIDField()),
            ],
            options={
                "abstract": False,
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.AddField(
            model_name="memory",
            name="agent",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="memories",
                to="memories.agent",
            ),
        ),
        migrations.AddField(
            model_name="memory",
            name="tenant",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                default=tenants.scope.current_tenant_id,
                editable=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tenants.tenant",
            ),
        ),
        migrations.AddField(
            model_name="memory",
            name="conversation",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="memories",
                to="memories.conversation",
            ),
        ),
        migrations.CreateModel(
            name="Recall",
            fields=[
                (
                    "id",
                    models.UUIDField(default=tenants.ids.new_id, primary_key=True, serialize=False),
                ),
                ("actor", models.CharField(max_length=50)),
                ("at", models.DateTimeField()),
                ("result_count", models.PositiveSmallIntegerField()),
                ("feedback_at", models.DateTimeField(null=True)),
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
            name="Access",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField()),
                ("used", models.BooleanField(db_default=False, default=False)),
                ("wrong", models.BooleanField(db_default=False, default=False)),
                ("ignored", models.BooleanField(db_default=False, default=False)),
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
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="accesses",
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
                        related_name="accesses",
                        to="memories.recall",
                    ),
                ),
            ],
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Subject",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", tenants.fields.EncryptedTextField()),
                ("digest", models.CharField(max_length=64)),
                ("restricted", models.BooleanField(default=False)),
                ("held", models.BooleanField(default=False)),
                ("erased_at", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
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
        migrations.AddField(
            model_name="recall",
            name="subject",
            field=models.ForeignKey(
                db_constraint=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="recalls",
                to="memories.subject",
            ),
        ),
        migrations.CreateModel(
            name="Mention",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="mentions",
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
                    "subject",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="mentions",
                        to="memories.subject",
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
        migrations.AddField(
            model_name="memory",
            name="subject",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="memories",
                to="memories.subject",
            ),
        ),
        migrations.CreateModel(
            name="Derivation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="sources",
                        to="memories.memory",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="derivatives",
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
                    "source_subject",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="derivations",
                        to="memories.subject",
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
            name="Task",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", tenants.fields.EncryptedTextField()),
                ("digest", tenants.fields.DigestField()),
                ("completed_at", models.DateTimeField(null=True)),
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
        migrations.AddField(
            model_name="memory",
            name="task",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="memories",
                to="memories.task",
            ),
        ),
        migrations.CreateModel(
            name="TaskUse",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="task_uses",
                        to="memories.memory",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="uses",
                        to="memories.task",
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
            name="Version",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("fields", tenants.fields.EncryptedJSONField()),
                ("created_at", models.DateTimeField()),
                (
                    "memory",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="versions",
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
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.AddConstraint(
            model_name="agent",
            constraint=models.UniqueConstraint(fields=("tenant", "name"), name="one_agent"),
        ),
        migrations.AddConstraint(
            model_name="agent",
            constraint=tenants.isolation.RowSecurity(name="memories_agent_own_rows"),
        ),
        migrations.AddField(
            model_name="concealment",
            name="tenant",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                default=tenants.scope.current_tenant_id,
                editable=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="tenants.tenant",
            ),
        ),
        migrations.AddConstraint(
            model_name="conversation",
            constraint=models.UniqueConstraint(
                fields=("tenant", "digest"), name="one_conversation"
            ),
        ),
        migrations.AddConstraint(
            model_name="conversation",
            constraint=tenants.isolation.RowSecurity(name="memories_conversation_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="conversation",
            constraint=tenants.isolation.Unsampled(
                columns=["name", "digest"], name="memories_conversation_unsampled"
            ),
        ),
        migrations.AddIndex(
            model_name="access",
            index=models.Index(
                fields=["memory", "at"], include=("tenant", "ignored"), name="access_recent"
            ),
        ),
        migrations.AddIndex(
            model_name="access",
            index=models.Index(
                condition=models.Q(("recall__isnull", False)),
                fields=["recall"],
                name="access_recall",
            ),
        ),
        migrations.AddConstraint(
            model_name="access",
            constraint=tenants.isolation.RowSecurity(name="memories_access_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="subject",
            constraint=models.UniqueConstraint(
                condition=models.Q(("erased_at", None)),
                fields=("tenant", "digest"),
                name="one_subject",
            ),
        ),
        migrations.AddConstraint(
            model_name="subject",
            constraint=tenants.isolation.RowSecurity(name="memories_subject_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="subject",
            constraint=tenants.isolation.Unsampled(
                columns=["name"], name="memories_subject_unsampled"
            ),
        ),
        migrations.AddIndex(
            model_name="recall",
            index=models.Index(fields=["tenant", "at"], name="recall_in_order"),
        ),
        migrations.AddConstraint(
            model_name="recall",
            constraint=tenants.isolation.RowSecurity(name="memories_recall_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="mention",
            constraint=tenants.isolation.RowSecurity(name="memories_mention_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="derivation",
            constraint=tenants.isolation.RowSecurity(name="memories_derivation_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(fields=("tenant", "digest"), name="one_task"),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=tenants.isolation.RowSecurity(name="memories_task_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=tenants.isolation.Unsampled(
                columns=["name", "digest"], name="memories_task_unsampled"
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(fields=["tenant", "created_at", "id"], name="memory_in_order"),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("conversation__isnull", False)),
                fields=["conversation", "turn"],
                name="memory_turn",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("task__isnull", False)), fields=["task"], name="memory_task"
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("fingerprint__isnull", False)),
                fields=["fingerprint"],
                name="memory_repeat",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("external_digest__isnull", False)),
                fields=["external_digest"],
                name="memory_external",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(
                    ("state__in", ["active", "demoted", "queued"]), ("ttl_class", "ephemeral")
                ),
                fields=["tenant", "conversation"],
                name="memory_buffered",
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=tenants.isolation.RowSecurity(name="memories_memory_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=tenants.isolation.Unsampled(
                columns=[
                    "content",
                    "metadata",
                    "tags",
                    "external_id",
                    "entity",
                    "attribute",
                    "relations",
                    "external_digest",
                    "fingerprint",
                    "importance_reasons",
                    "labels",
                ],
                name="memories_memory_unsampled",
            ),
        ),
        migrations.AddConstraint(
            model_name="taskuse",
            constraint=models.UniqueConstraint(fields=("memory", "task"), name="one_task_use"),
        ),
        migrations.AddConstraint(
            model_name="taskuse",
            constraint=tenants.isolation.RowSecurity(name="memories_taskuse_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="version",
            constraint=models.UniqueConstraint(fields=("memory", "number"), name="one_number"),
        ),
        migrations.AddConstraint(
            model_name="version",
            constraint=tenants.isolation.RowSecurity(name="memories_version_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="version",
            constraint=tenants.isolation.Unsampled(
                columns=["fields"], name="memories_version_unsampled"
            ),
        ),
        migrations.AddConstraint(
            model_name="concealment",
            constraint=tenants.isolation.RowSecurity(name="memories_concealment_own_rows"),
        ),
    ]
