"""Take over the Experiment model from the insights app. Its table stays as it is."""

import django.db.models.deletion
import django.db.models.manager
import django.utils.timezone
from django.db import migrations, models

import tenants.ids
import tenants.isolation
import tenants.scope


class Migration(migrations.Migration):
    dependencies = [("retention", "0002_rule_superseded"), ("insights", "0002_move_experiment")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Experiment",
                    fields=[
                        (
                            "id",
                            models.UUIDField(
                                default=tenants.ids.new_id, primary_key=True, serialize=False
                            ),
                        ),
                        ("requested_by", models.CharField(max_length=50)),
                        ("changes", models.JSONField()),
                        ("share", models.FloatField()),
                        ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                        ("ended_at", models.DateTimeField(null=True)),
                        ("results", models.JSONField(null=True)),
                        ("adopted_version", models.PositiveIntegerField(null=True)),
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
                        "db_table": "insights_experiment",
                        "constraints": [
                            models.UniqueConstraint(
                                condition=models.Q(("ended_at", None)),
                                fields=("tenant",),
                                name="one_experiment",
                            ),
                            tenants.isolation.RowSecurity(name="insights_experiment_own_rows"),
                        ],
                    },
                    managers=[
                        ("unfiltered", django.db.models.manager.Manager()),
                    ],
                ),
            ]
        )
    ]
