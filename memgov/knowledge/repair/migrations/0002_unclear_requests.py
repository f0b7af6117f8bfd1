from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("repair", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="flag",
            name="sign",
            field=models.CharField(
                choices=[
                    ("spike", "Sudden spike in use"),
                    ("wrong", "Often called wrong"),
                    ("writer", "One of several wrong memories of its writer"),
                    ("forget", "Maybe asked to forget"),
                ],
                max_length=8,
            ),
        ),
    ]
