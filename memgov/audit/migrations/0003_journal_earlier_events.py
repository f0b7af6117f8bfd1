from django.db import migrations

# Naming the tenant lets an owner role that row security binds write its row too.
SCHEDULE_COPIES = """
DO $$ DECLARE tenant record; BEGIN
    FOR tenant IN SELECT id, audit_sequence FROM tenants_tenant WHERE status <> 'closed' LOOP
        PERFORM set_config('memgov.tenant', tenant.id::text, true);
        INSERT INTO audit_journalfile (id, tenant_id, first_sequence, last_sequence, saved)
        VALUES (gen_random_uuid(), tenant.id, 1, tenant.audit_sequence, false);
    END LOOP;
END $$
"""


class Migration(migrations.Migration):
    """Has the changes of access from before the journal copied to it, for older backups."""

    dependencies = [("audit", "0002_journal_file")]
    operations = [migrations.RunSQL([SCHEDULE_COPIES], migrations.RunSQL.noop)]
