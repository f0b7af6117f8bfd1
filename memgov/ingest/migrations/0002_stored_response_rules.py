from django.db import migrations

import tenants.fields
import tenants.isolation


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0001_initial"),
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="storedresponse",
            name="ingest_storedresponse_unsampled",
        ),
        migrations.AddField(
            model_name="storedresponse",
            name="rules_digest",
            field=tenants.fields.DigestField(null=True),
        ),
        migrations.AddConstraint(
            model_name="storedresponse",
            constraint=tenants.isolation.Unsampled(
                columns=["key_digest", "request_digest", "body", "rules_digest"],
                name="ingest_storedresponse_unsampled",
            ),
        ),
    ]
