from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("knowledge", "0002_sentence_vectors"),
    ]

    operations = [
        migrations.AddField(
            model_name="sentencevector",
            name="is_rotated",
            field=models.BooleanField(db_default=False, default=True),
        ),
    ]
