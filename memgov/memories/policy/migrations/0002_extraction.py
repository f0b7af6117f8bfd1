import django.core.validators
from django.db import migrations, models

import memgov.memories.policy.models


class Migration(migrations.Migration):
    dependencies = [("policy", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="policy",
            name="never_store",
            field=models.JSONField(
                blank=True,
                default=list,
                help_text=(
                    "Extraction leaves out facts of these kinds. What is stored already stays."
                ),
                validators=[memgov.memories.policy.models.validate_never_store],
                verbose_name="never store",
            ),
        ),
        migrations.AddField(
            model_name="policy",
            name="instructions",
            field=models.TextField(
                blank=True,
                default="",
                help_text=(
                    "Tells the language model what to extract. Without one, it has no effect."
                ),
                validators=[django.core.validators.MaxLengthValidator(4000)],
                verbose_name="instructions",
            ),
        ),
    ]
