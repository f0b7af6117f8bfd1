from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("compliance", "0004_former_links_name"),
    ]

    operations = [
        migrations.AddField(
            model_name="erasure",
            name="scrub_steps",
            field=models.JSONField(db_default=[], default=list),
        ),
    ]
