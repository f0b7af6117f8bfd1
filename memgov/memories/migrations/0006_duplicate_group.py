from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0005_reopen_shared_tasks"),
    ]

    operations = [
        migrations.AddField(
            model_name="memory",
            name="duplicate_group",
            field=models.UUIDField(null=True),
        ),
    ]
