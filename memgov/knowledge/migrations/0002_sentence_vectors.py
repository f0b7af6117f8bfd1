import django.db.models.deletion
import django.db.models.manager
import pgvector.django.halfvec
from django.db import migrations, models

import tenants.isolation
import tenants.scope


class Migration(migrations.Migration):
    dependencies = [
        ("knowledge", "0001_initial"),
        ("memories", "0006_duplicate_group"),
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="SentenceVector",
            fields=[
                (
                    "memory",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="memories.memory",
                    ),
                ),
                ("owner", models.BigIntegerField()),
                ("agent", models.BigIntegerField()),
                ("scope", models.BigIntegerField(null=True)),
                ("category", models.BigIntegerField(null=True)),
                ("attribute", models.BigIntegerField(null=True)),
                ("vector", pgvector.django.halfvec.HalfVectorField(dimensions=384)),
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
                    models.Index(fields=["tenant", "owner", "memory"], name="vector_of_owner")
                ],
                "constraints": [
                    tenants.isolation.RowSecurity(name="knowledge_sentencevector_own_rows"),
                    tenants.isolation.Unsampled(
                        columns=["owner", "agent", "scope", "category", "attribute", "vector"],
                        name="knowledge_sentencevector_unsampled",
                    ),
                ],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Unread",
            fields=[
                (
                    "memory",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="memories.memory",
                    ),
                ),
                ("may_classify", models.BooleanField()),
                ("may_protect", models.BooleanField()),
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
                "indexes": [models.Index(fields=["tenant", "memory"], name="unread_in_order")],
                "constraints": [tenants.isolation.RowSecurity(name="knowledge_unread_own_rows")],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
    ]
