from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("compliance", "0003_open_requests")]

    operations = [
        migrations.AlterField(
            model_name="formerlink",
            name="memory",
            field=models.ForeignKey(
                db_constraint=False,
                on_delete=models.DO_NOTHING,
                related_name="former_links",
                to="memories.memory",
            ),
        ),
    ]
