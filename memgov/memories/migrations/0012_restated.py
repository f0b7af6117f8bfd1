from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0011_event"),
        ("tenants", "0004_media_quota"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(
                    ("restated_at__isnull", False),
                    ("first_stated_at__isnull", False),
                    _connector="OR",
                ),
                fields=["tenant", "subject"],
                name="memory_restated",
            ),
        ),
    ]
