import django.db.models.deletion
import django.db.models.manager
import pgtrigger.compiler
import pgtrigger.migrations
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
            name="Note",
            fields=[
                (
                    "id",
                    models.UUIDField(default=tenants.ids.new_id, primary_key=True, serialize=False),
                ),
                ("text", tenants.fields.EncryptedTextField()),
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
            name="Event",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "tenant",
                        "sequence",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("sequence", models.PositiveBigIntegerField()),
                ("at", models.DateTimeField()),
                ("action", models.TextField()),
                ("actor", models.TextField()),
                ("memory", models.UUIDField(null=True)),
                ("subject_digest", models.TextField(null=True)),
                ("note", models.UUIDField(null=True)),
                ("data", models.JSONField(default=dict)),
                ("previous", models.TextField()),
                ("hash", models.TextField()),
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
                    models.Index(
                        condition=models.Q(("memory__isnull", False)),
                        fields=["memory"],
                        name="event_memory",
                    ),
                    models.Index(
                        condition=models.Q(("subject_digest__isnull", False)),
                        fields=["subject_digest"],
                        name="event_subject",
                    ),
                ],
                "constraints": [tenants.isolation.RowSecurity(name="audit_event_own_rows")],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="event",
            trigger=pgtrigger.compiler.Trigger(
                name="never_updated",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="61c08e02d2e45fec66b57a8521aa1d47da736d15",
                    operation="UPDATE",
                    pgid="pgtrigger_never_updated_9e3c5",
                    table="audit_event",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="note",
            constraint=tenants.isolation.RowSecurity(name="audit_note_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="note",
            constraint=tenants.isolation.Unsampled(columns=["text"], name="audit_note_unsampled"),
        ),
    ]
