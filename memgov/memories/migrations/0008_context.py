from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

import tenants.isolation


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0007_memory_speaker"),
    ]

    operations = [
        migrations.AddField(
            model_name="memory",
            name="topics",
            field=ArrayField(models.BigIntegerField(), db_default=[], default=list),
        ),
        migrations.RemoveConstraint(model_name="memory", name="memories_memory_unsampled"),
        migrations.AddConstraint(
            model_name="memory",
            constraint=tenants.isolation.Unsampled(
                columns=[
                    *("content", "metadata", "tags", "external_id", "speaker", "entity"),
                    *("attribute", "relations", "external_digest", "fingerprint"),
                    *("importance_reasons", "labels", "topics"),
                ],
                name="memories_memory_unsampled",
            ),
        ),
        migrations.AddField(
            model_name="recall",
            name="background",
            field=ArrayField(models.UUIDField(), db_default=[], default=list),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("protected", True)),
                fields=["tenant", "subject", "conversation"],
                name="memory_protected",
            ),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("ttl_class", "preference")),
                fields=["subject", "importance", "id"],
                name="memory_preference",
            ),
        ),
    ]
