import django.db.models.deletion
import django.db.models.manager
from django.db import migrations, models

import memgov.audit.models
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
                "constraints": [
                    memgov.audit.models.AppendOnly(name="audit_event_append_only"),
                    tenants.isolation.RowSecurity(name="audit_event_own_rows"),
                ],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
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
                "constraints": [
                    tenants.isolation.RowSecurity(name="audit_note_own_rows"),
                    tenants.isolation.Unsampled(columns=["text"], name="audit_note_unsampled"),
                ],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
    ]
