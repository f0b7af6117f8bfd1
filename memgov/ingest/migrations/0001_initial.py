import django.db.models.deletion
import django.db.models.manager
import django.utils.timezone
from django.db import migrations, models

import tenants.fields
import tenants.isolation
import tenants.scope


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="StoredResponse",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key_digest", tenants.fields.DigestField()),
                ("request_digest", tenants.fields.DigestField(null=True)),
                ("body", tenants.fields.EncryptedJSONField(default=dict, null=True)),
                ("status", models.PositiveSmallIntegerField()),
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
            name="ResponseReference",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("target", models.UUIDField(db_index=True, null=True)),
                ("subject_digest", models.CharField(blank=True, max_length=64)),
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
                    "response",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="references",
                        to="ingest.storedresponse",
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
        migrations.AddIndex(
            model_name="storedresponse",
            index=models.Index(fields=["tenant", "created_at"], name="response_in_order"),
        ),
        migrations.AddConstraint(
            model_name="storedresponse",
            constraint=models.UniqueConstraint(
                fields=("tenant", "key_digest"), name="one_response"
            ),
        ),
        migrations.AddConstraint(
            model_name="storedresponse",
            constraint=tenants.isolation.RowSecurity(name="ingest_storedresponse_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="storedresponse",
            constraint=tenants.isolation.Unsampled(
                columns=["key_digest", "request_digest", "body"],
                name="ingest_storedresponse_unsampled",
            ),
        ),
        migrations.AddConstraint(
            model_name="responsereference",
            constraint=tenants.isolation.RowSecurity(name="ingest_responsereference_own_rows"),
        ),
    ]
