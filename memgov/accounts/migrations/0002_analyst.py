from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.AlterField(
            model_name="invitation",
            name="role",
            field=models.CharField(
                choices=[
                    ("owner", "Owner"),
                    ("admin", "Admin"),
                    ("reviewer", "Reviewer"),
                    ("compliance_officer", "Compliance officer"),
                    ("auditor", "Auditor"),
                    ("analyst", "Analyst"),
                ],
                max_length=20,
            ),
        ),
    ]
