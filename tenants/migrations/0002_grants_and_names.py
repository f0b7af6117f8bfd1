import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="FormerDigest",
            fields=[
                ("of_name", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("digest", models.CharField(max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="Grant",
            fields=[
                (
                    "key",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="tenants.apikey",
                    ),
                ),
                ("client_hash", models.CharField(max_length=64)),
                ("redirect_hash", models.CharField(max_length=64)),
                ("code_hash", models.CharField(max_length=64, unique=True)),
                ("code_challenge", models.CharField(max_length=43)),
                ("issued_at", models.DateTimeField(null=True)),
                ("access_hash", models.CharField(blank=True, db_index=True, max_length=64)),
                ("refresh_hash", models.CharField(blank=True, db_index=True, max_length=64)),
                ("used_refresh_hash", models.CharField(blank=True, db_index=True, max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="PendingUpgrade",
            fields=[
                ("name", models.CharField(max_length=50, primary_key=True, serialize=False)),
            ],
        ),
        migrations.RunSQL(
            "INSERT INTO tenants_pendingupgrade VALUES ('names')", migrations.RunSQL.noop
        ),
    ]
