import django.db.models.deletion
import django.db.models.manager
import django.utils.timezone
from django.db import migrations, models

import tenants.ids
import tenants.isolation
import tenants.scope


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("memories", "0001_initial"),
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Flag",
            fields=[
                (
                    "id",
                    models.UUIDField(default=tenants.ids.new_id, primary_key=True, serialize=False),
                ),
                (
                    "sign",
                    models.CharField(
                        choices=[
                            ("spike", "Sudden spike in use"),
                            ("wrong", "Often called wrong"),
                            ("writer", "One of several wrong memories of its writer"),
                        ],
                        max_length=8,
                    ),
                ),
                ("count", models.PositiveIntegerField()),
                ("raised_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("closed_at", models.DateTimeField(null=True)),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="flags",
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
                    models.Index(fields=["tenant", "closed_at", "id"], name="flag_in_order")
                ],
                "constraints": [tenants.isolation.RowSecurity(name="repair_flag_own_rows")],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
    ]
