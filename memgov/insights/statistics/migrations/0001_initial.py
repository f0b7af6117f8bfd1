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
        ("tenants", "0003_analyst"),
    ]

    operations = [
        migrations.CreateModel(
            name="Answer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                (
                    "group_by",
                    models.CharField(
                        choices=[
                            ("tag", "Tag"),
                            ("class", "Class"),
                            ("agent", "Agent"),
                            ("event", "Event"),
                            ("month", "Month"),
                        ],
                        max_length=10,
                    ),
                ),
                ("epsilon", models.FloatField()),
                ("max_groups", models.PositiveSmallIntegerField()),
                ("results", tenants.fields.EncryptedJSONField(default=list, null=True)),
                ("margin", models.PositiveIntegerField()),
                ("threshold", models.PositiveIntegerField(null=True)),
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
                    models.UniqueConstraint(
                        fields=("tenant", "day", "group_by", "epsilon", "max_groups"),
                        name="one_answer",
                    ),
                    tenants.isolation.RowSecurity(name="statistics_answer_own_rows"),
                    tenants.isolation.Unsampled(
                        columns=["results"], name="statistics_answer_unsampled"
                    ),
                ],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Spending",
            fields=[
                (
                    "id",
                    models.UUIDField(default=tenants.ids.new_id, primary_key=True, serialize=False),
                ),
                ("epsilon", models.FloatField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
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
                "indexes": [models.Index(fields=["tenant", "at"], name="spending_in_order")],
                "constraints": [tenants.isolation.RowSecurity(name="statistics_spending_own_rows")],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
    ]
