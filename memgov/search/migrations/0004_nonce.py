from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0009_validity"),
        ("search", "0003_passages"),
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="compactentry",
            name="nonce",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="entry",
            name="nonce",
            field=models.BigIntegerField(db_default=0),
        ),
        migrations.AddIndex(
            model_name="compactentry",
            index=models.Index(
                condition=models.Q(("nonce", 0)), fields=["tenant"], name="compact_clear"
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                condition=models.Q(("nonce", 0)), fields=["tenant"], name="entry_clear"
            ),
        ),
    ]
