from django.db import migrations, models

import tenants.isolation


class Migration(migrations.Migration):
    dependencies = [
        ("search", "0002_ordinary_names"),
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="compactentry",
            name="search_compactentry_unsampled",
        ),
        migrations.RemoveConstraint(
            model_name="entry",
            name="search_entry_unsampled",
        ),
        migrations.AddField(
            model_name="compactentry",
            name="passages",
            field=models.BinaryField(db_default=b""),
        ),
        migrations.AddField(
            model_name="compactentry",
            name="version",
            field=models.SmallIntegerField(db_default=1),
        ),
        migrations.AddField(
            model_name="entry",
            name="passages",
            field=models.BinaryField(db_default=b""),
        ),
        migrations.AddField(
            model_name="entry",
            name="version",
            field=models.SmallIntegerField(db_default=1),
        ),
        migrations.AddIndex(
            model_name="compactentry",
            index=models.Index(
                condition=models.Q(("version__lt", 2)), fields=["tenant"], name="compact_outdated"
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                condition=models.Q(("version__lt", 2)), fields=["tenant"], name="entry_outdated"
            ),
        ),
        migrations.AddConstraint(
            model_name="compactentry",
            constraint=tenants.isolation.Unsampled(
                columns=["bits", "signature", "speaker", "passages"],
                name="search_compactentry_unsampled",
            ),
        ),
        migrations.AddConstraint(
            model_name="entry",
            constraint=tenants.isolation.Unsampled(
                columns=["bits", "signature", "speaker", "passages", "vector"],
                name="search_entry_unsampled",
            ),
        ),
    ]
