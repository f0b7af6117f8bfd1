from django.db import migrations, models

import tenants.fields
import tenants.isolation


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0010_profiling"),
        ("tenants", "0003_analyst"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="memory",
            name="memories_memory_unsampled",
        ),
        migrations.AddField(
            model_name="memory",
            name="event",
            field=tenants.fields.EncryptedTextField(null=True),
        ),
        migrations.AddField(
            model_name="memory",
            name="event_label",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddIndex(
            model_name="memory",
            index=models.Index(
                condition=models.Q(("event_label__isnull", False)),
                fields=["tenant", "subject", "created_at"],
                name="memory_event",
            ),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=tenants.isolation.Unsampled(
                columns=[
                    "content",
                    "metadata",
                    "tags",
                    "external_id",
                    "speaker",
                    "event",
                    "entity",
                    "attribute",
                    "relations",
                    "external_digest",
                    "fingerprint",
                    "importance_reasons",
                    "labels",
                    "topics",
                    "event_label",
                ],
                name="memories_memory_unsampled",
            ),
        ),
    ]
