from django.db import migrations

import tenants.fields
import tenants.isolation


class Migration(migrations.Migration):
    dependencies = [("memories", "0012_restated")]

    operations = [
        migrations.RemoveConstraint(model_name="memory", name="memories_memory_unsampled"),
        migrations.AddField(
            model_name="memory",
            name="spans",
            field=tenants.fields.EncryptedJSONField(default=list, null=True),
        ),
        migrations.AddConstraint(
            model_name="memory",
            constraint=tenants.isolation.Unsampled(
                columns=[
                    *("content", "metadata", "tags", "external_id", "speaker", "event", "entity"),
                    *("attribute", "relations", "spans", "external_digest", "fingerprint"),
                    *("importance_reasons", "labels", "topics", "event_label"),
                ],
                name="memories_memory_unsampled",
            ),
        ),
    ]
