from typing import Any

import django.contrib.postgres.fields
from django.db import migrations, models


def let_admins_ask_for_statistics(apps: Any, schema_editor: Any) -> None:
    """Give the new permission to the members whose role now has it."""

    def rows(label: str) -> Any:
        return apps.get_model(label).objects.using(schema_editor.connection.alias)

    if admins := list(rows("tenants.Membership").filter(role__in=["owner", "admin"])):
        # Django creates permissions only after the last migration.
        permission, _ = rows("auth.Permission").get_or_create(
            content_type=rows("contenttypes.ContentType").get(app_label="tenants", model="tenant"),
            codename="ask_statistics",
            defaults={"name": "ask_statistics"},
        )
        for admin in admins:
            rows("tenants.TenantUserPermission").get_or_create(
                user_id=admin.user_id, content_object_id=admin.tenant_id, permission=permission
            )


class Migration(migrations.Migration):
    dependencies = [
        ("contenttypes", "0002_remove_content_type_name"),
        ("tenants", "0002_grants_and_names"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="tenant",
            options={
                "default_permissions": (),
                "permissions": [
                    ("view_governance", "view_governance"),
                    ("view_content", "view_content"),
                    ("edit_memories", "edit_memories"),
                    ("review_queue", "review_queue"),
                    ("manage_policy", "manage_policy"),
                    ("view_compliance", "view_compliance"),
                    ("manage_compliance", "manage_compliance"),
                    ("ask_statistics", "ask_statistics"),
                    ("manage_access", "manage_access"),
                    ("close_tenant", "close_tenant"),
                ],
            },
        ),
        migrations.AlterField(
            model_name="apikey",
            name="scopes",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.CharField(
                    choices=[
                        ("read", "Read and search memories"),
                        ("write", "Write memories and send feedback"),
                        ("erase", "Erase, hold and restrict"),
                        ("audit", "Read the audit trail"),
                        ("admin", "Govern policy, sweeps, reviews and keys"),
                        ("statistics", "Count subjects, with noise"),
                    ],
                    max_length=10,
                ),
                size=None,
            ),
        ),
        migrations.AlterField(
            model_name="membership",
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
        migrations.RunPython(let_admins_ask_for_statistics, migrations.RunPython.noop),
    ]
