import django.contrib.postgres.fields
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
        ("jobs", "0001_initial"),
        ("memories", "0001_initial"),
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Erasure",
            fields=[
                (
                    "id",
                    models.UUIDField(default=tenants.ids.new_id, primary_key=True, serialize=False),
                ),
                (
                    "stage",
                    models.CharField(
                        choices=[
                            ("received", "Received"),
                            ("erasing", "Erasing"),
                            ("scanning", "Looking for the names in other memories"),
                            ("waiting", "Waiting for a hold or a decision"),
                            ("closed", "Closed"),
                        ],
                        default="received",
                        max_length=10,
                    ),
                ),
                (
                    "outcome",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("erased", "Erased"),
                            ("partly_erased", "Partly erased"),
                            ("nothing_found", "Nothing found"),
                            ("refused", "Refused"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "regime",
                    models.CharField(
                        choices=[
                            ("gdpr", "GDPR"),
                            ("ccpa", "CCPA"),
                            ("pipl", "PIPL"),
                            ("user", "A user's own wish"),
                        ],
                        max_length=4,
                    ),
                ),
                ("requested_by", models.CharField(max_length=50)),
                ("reference", tenants.fields.EncryptedTextField(null=True)),
                ("extension_reason", tenants.fields.EncryptedTextField(null=True)),
                ("refusal_reason", tenants.fields.EncryptedTextField(null=True)),
                ("names", tenants.fields.EncryptedJSONField(default=list, null=True)),
                ("subject_digest", models.CharField(blank=True, max_length=64)),
                (
                    "digests",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=64), default=list, size=None
                    ),
                ),
                (
                    "memory_ids",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), default=list, size=None
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("received_at", models.DateTimeField()),
                ("due_at", models.DateTimeField()),
                ("extended_at", models.DateTimeField(null=True)),
                ("hidden_at", models.DateTimeField(null=True)),
                ("removed_at", models.DateTimeField(null=True)),
                ("scanned_at", models.DateTimeField(null=True)),
                ("scanned_to", models.UUIDField(null=True)),
                ("closed_at", models.DateTimeField(null=True)),
                ("replayed_at", models.DateTimeField(null=True)),
                ("found", models.PositiveIntegerField(default=0)),
                ("removed", models.JSONField(default=dict)),
                ("retained", models.JSONField(default=dict)),
                (
                    "level",
                    models.CharField(
                        choices=[
                            ("deleted", "Deleted, and checked by a second read"),
                            ("scrubbed", "Scrubbed from the database's files"),
                        ],
                        default="deleted",
                        max_length=10,
                    ),
                ),
                ("scrubbed_at", models.DateTimeField(null=True)),
                ("scrub_gaps", models.JSONField(default=list)),
                (
                    "job",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="jobs.job",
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
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                (
                    "id",
                    models.UUIDField(default=tenants.ids.new_id, primary_key=True, serialize=False),
                ),
                (
                    "digests",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=64), default=list, size=None
                    ),
                ),
                ("memory_count", models.PositiveIntegerField(default=0)),
                ("reason", tenants.fields.EncryptedTextField(null=True)),
                ("placed_by", models.CharField(max_length=50)),
                ("placed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("released_by", models.CharField(blank=True, max_length=50)),
                ("released_at", models.DateTimeField(null=True)),
                (
                    "subject",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="holds",
                        to="memories.subject",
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
                "abstract": False,
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="HeldMemory",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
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
                (
                    "hold",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="items",
                        to="compliance.hold",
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
            name="LedgerEntry",
            fields=[
                (
                    "id",
                    models.UUIDField(default=tenants.ids.new_id, primary_key=True, serialize=False),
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
                "abstract": False,
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Overlap",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "erasure",
                        "memory",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "erasure",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="compliance.erasure",
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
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
                "abstract": False,
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "id",
                    models.UUIDField(default=tenants.ids.new_id, primary_key=True, serialize=False),
                ),
                ("number", models.PositiveIntegerField()),
                ("jws", models.TextField()),
                ("issued_at", models.DateTimeField()),
                (
                    "erasure",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="receipts",
                        to="compliance.erasure",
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
                "abstract": False,
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="ScrubRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tenants.tenant",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TextMatch",
            fields=[
                (
                    "id",
                    models.UUIDField(default=tenants.ids.new_id, primary_key=True, serialize=False),
                ),
                (
                    "place",
                    models.CharField(
                        choices=[
                            ("memory", "In the memory"),
                            ("version", "In an earlier version"),
                            ("backup", "In a backup"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "decision",
                    models.CharField(
                        blank=True, choices=[("erase", "Erase"), ("keep", "Keep")], max_length=5
                    ),
                ),
                ("decided_by", models.CharField(blank=True, max_length=50)),
                ("decided_at", models.DateTimeField(null=True)),
                (
                    "erasure",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="matches",
                        to="compliance.erasure",
                    ),
                ),
                (
                    "memory",
                    models.ForeignKey(
                        db_constraint=False,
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
                "abstract": False,
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.CreateModel(
            name="Tombstone",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "digest",
                        "tenant_id",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("erased_at", models.DateTimeField(null=True)),
                ("lifted_at", models.DateTimeField(null=True)),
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
            name="Alias",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", tenants.fields.EncryptedTextField()),
                ("digest", models.CharField(db_index=True, max_length=64)),
                (
                    "subject",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="aliases",
                        to="memories.subject",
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
                "abstract": False,
                "constraints": [
                    tenants.isolation.RowSecurity(name="compliance_alias_own_rows"),
                    tenants.isolation.Unsampled(
                        columns=["name"], name="compliance_alias_unsampled"
                    ),
                ],
            },
            managers=[
                ("unfiltered", django.db.models.manager.Manager()),
            ],
        ),
        migrations.AddIndex(
            model_name="erasure",
            index=models.Index(fields=["tenant", "created_at", "id"], name="erasure_in_order"),
        ),
        migrations.AddIndex(
            model_name="erasure",
            index=models.Index(fields=["subject_digest"], name="erasure_subject"),
        ),
        migrations.AddIndex(
            model_name="erasure",
            index=models.Index(
                condition=models.Q(("closed_at", None)),
                fields=["tenant", "due_at"],
                name="erasure_open",
            ),
        ),
        migrations.AddConstraint(
            model_name="erasure",
            constraint=tenants.isolation.RowSecurity(name="compliance_erasure_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="erasure",
            constraint=tenants.isolation.Unsampled(
                columns=["reference", "extension_reason", "refusal_reason", "names"],
                name="compliance_erasure_unsampled",
            ),
        ),
        migrations.AddConstraint(
            model_name="hold",
            constraint=tenants.isolation.RowSecurity(name="compliance_hold_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="hold",
            constraint=tenants.isolation.Unsampled(
                columns=["reason"], name="compliance_hold_unsampled"
            ),
        ),
        migrations.AddConstraint(
            model_name="heldmemory",
            constraint=tenants.isolation.RowSecurity(name="compliance_heldmemory_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="ledgerentry",
            constraint=tenants.isolation.RowSecurity(name="compliance_ledgerentry_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="overlap",
            constraint=tenants.isolation.RowSecurity(name="compliance_overlap_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="receipt",
            constraint=tenants.isolation.RowSecurity(name="compliance_receipt_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="textmatch",
            constraint=tenants.isolation.RowSecurity(name="compliance_textmatch_own_rows"),
        ),
        migrations.AddConstraint(
            model_name="tombstone",
            constraint=tenants.isolation.RowSecurity(name="compliance_tombstone_own_rows"),
        ),
    ]
