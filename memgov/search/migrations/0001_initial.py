import django.db.models.deletion
import django.db.models.manager
import pgvector.django.halfvec
from django.db import migrations, models

import memgov.search.models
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
                ("length", models.SmallIntegerField()),
                ("owner", models.BigIntegerField()),
                ("space", models.IntegerField()),
                ("bits", memgov.search.models.VaryingBitField()),
                ("signature", models.BinaryField()),
                ("speaker", models.BinaryField()),
                ("asks", models.BooleanField()),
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
                ("familiarity", models.FloatField()),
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
                        index="(owner, space, tenant_id)",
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
                ("length", models.BigIntegerField()),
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
                ("length", models.SmallIntegerField()),
                ("owner", models.BigIntegerField()),
                ("space", models.IntegerField()),
                ("bits", memgov.search.models.VaryingBitField()),
                ("signature", models.BinaryField()),
                ("speaker", models.BinaryField()),
                ("asks", models.BooleanField()),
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
                        index="(owner, space, tenant_id) INCLUDE (memory_id, bits)",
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
            name="Posting",
            fields=[
                ("length", models.SmallIntegerField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "term",
                        "tenant_id",
                        "memory_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("term", models.BigIntegerField()),
                ("frequency", models.SmallIntegerField()),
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
                        index="(memory_id)",
                        name="posting_partitions",
                        primary_key="(term, tenant_id, memory_id) INCLUDE (frequency, length)",
                    ),
                    tenants.isolation.RowSecurity(name="search_posting_own_rows"),
                    tenants.isolation.Unsampled(columns=["term"], name="search_posting_unsampled"),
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
