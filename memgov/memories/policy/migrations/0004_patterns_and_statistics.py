import django.core.validators
from django.db import migrations, models

import memgov.memories.policy.models


class Migration(migrations.Migration):
    dependencies = [
        ("policy", "0003_profiling"),
    ]

    operations = [
        migrations.AddField(
            model_name="policy",
            name="pattern_window_days",
            field=models.IntegerField(
                default=7,
                help_text="One event counts as following another for this long.",
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(90),
                ],
                verbose_name="days between a pattern's events",
            ),
        ),
        migrations.AddField(
            model_name="policy",
            name="privacy_budget",
            field=models.FloatField(
                default=10.0,
                help_text="The epsilon that statistics may spend in 30 days. Less is more private.",
                validators=[
                    memgov.memories.policy.models.validate_finite,
                    django.core.validators.MinValueValidator(0.0),
                    django.core.validators.MaxValueValidator(10000.0),
                ],
                verbose_name="privacy budget",
            ),
        ),
    ]
