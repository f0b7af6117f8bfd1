from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="memory",
            name="restricted",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
