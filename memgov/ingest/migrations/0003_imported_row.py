import django.db.models.deletion
import django.db.models.manager
from django.db import migrations, models

import tenants.fields
import tenants.isolation
import tenants.scope


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0002_stored_response_rules"),
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="ImportedRow",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", tenants.fields.DigestField()),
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
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("tenant", "digest"), name="one_imported_row"),
                    tenants.isolation.RowSecurity(name="ingest_importedrow_own_rows"),
                    tenants.isolation.Unsampled(
                        columns=["digest"], name="ingest_importedrow_unsampled"
                    ),
                ],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
    ]
