from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0003_importance_trusted"),
    ]

    operations = [
        migrations.AddField(
            model_name="memory",
            name="restated_at",
            field=models.DateTimeField(null=True),
        ),
    ]
