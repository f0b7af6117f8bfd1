from django.db import migrations

import tenants.fields


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0006_duplicate_group"),
    ]

    operations = [
        migrations.AddField(
            model_name="memory",
            name="speaker",
            field=tenants.fields.EncryptedTextField(null=True),
        ),
    ]
