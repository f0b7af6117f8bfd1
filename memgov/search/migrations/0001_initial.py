import django.db.models.deletion
import django.db.models.manager
import pgvector.django.halfvec
from django.db import migrations, models

import memgov.search.partitions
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
            name="CompactEntry",
            fields=[
                ("owner", models.BigIntegerField()),
                ("space", models.IntegerField()),
                ("stamp", models.BigIntegerField()),
                ("place", models.BigIntegerField()),
                ("stated_at", models.DateTimeField()),
                ("asks", models.BooleanField()),
                ("familiarity", models.FloatField()),
                ("bits", models.BinaryField()),
                ("signature", models.BinaryField()),
                ("speaker", models.BinaryField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "memory_id",
                        "space",
                        "tenant_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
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
                "constraints": [
                    memgov.search.partitions.PartitionedByTenant(
                        index="(owner, space, tenant_id, stamp)",
                        name="compact_partitions",
                        primary_key="(memory_id, space, tenant_id)",
                    ),
                    tenants.isolation.RowSecurity(name="search_compactentry_own_rows"),
                    tenants.isolation.Unsampled(
                        columns=["bits", "signature", "speaker"],
                        name="search_compactentry_unsampled",
                    ),
                ],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Corpus",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "owner",
                        "tenant_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("owner", models.BigIntegerField()),
                ("size", models.IntegerField()),
                ("stamp", models.BigIntegerField()),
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
                "constraints": [tenants.isolation.RowSecurity(name="search_corpus_own_rows")],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("owner", models.BigIntegerField()),
                ("space", models.IntegerField()),
                ("stamp", models.BigIntegerField()),
                ("place", models.BigIntegerField()),
                ("stated_at", models.DateTimeField()),
                ("asks", models.BooleanField()),
                ("familiarity", models.FloatField()),
                ("bits", models.BinaryField()),
                ("signature", models.BinaryField()),
                ("speaker", models.BinaryField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "memory_id",
                        "space",
                        "tenant_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("vector", pgvector.django.halfvec.HalfVectorField()),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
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
                "constraints": [
                    memgov.search.partitions.PartitionedByTenant(
                        index="(owner, space, tenant_id, stamp)",
                        name="entry_partitions",
                        primary_key="(memory_id, space, tenant_id)",
                    ),
                    tenants.isolation.RowSecurity(name="search_entry_own_rows"),
                    tenants.isolation.Unsampled(
                        columns=["bits", "signature", "speaker", "vector"],
                        name="search_entry_unsampled",
                    ),
                ],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Space",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("serving", "Serving"),
                            ("building", "Building"),
                            ("retired", "Retired"),
                        ],
                        max_length=10,
                    ),
                ),
                ("model", models.TextField()),
                ("dimensions", models.PositiveIntegerField()),
                ("center", models.BinaryField()),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tenants.tenant",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("role", "retired"), _negated=True),
                        fields=("tenant", "role"),
                        name="one_space",
                    )
                ],
            },
        ),
    ]
