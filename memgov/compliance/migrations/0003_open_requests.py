"""Give open requests their right deadlines, and record who carried each request out."""

from django.db import migrations

UPDATE = """
DO $$
DECLARE
    tenant record;
    zone text;
BEGIN
    FOR tenant IN SELECT id, policy_id FROM tenants_tenant LOOP
        PERFORM set_config('memgov.tenant', tenant.id::text, true);
        SELECT timezone INTO zone FROM policy_policy WHERE id = tenant.policy_id;

        UPDATE compliance_erasure e SET
            due_at = (
                least(
                    (due_at AT TIME ZONE zone)::date,
                    CASE WHEN regime = 'pipl' THEN working.days[15] END
                ) + time '23:59:59.999999'
            ) AT TIME ZONE zone,
            confirm_by = CASE WHEN regime = 'ccpa'
                THEN (working.days[10] + time '23:59:59.999999') AT TIME ZONE zone END
        FROM (
            SELECT id, array_agg(day ORDER BY day) AS days
            FROM compliance_erasure, generate_series(1, 21) n,
                LATERAL (SELECT (received_at AT TIME ZONE zone)::date + n AS day) later
            WHERE tenant_id = tenant.id AND closed_at IS NULL AND extract(isodow FROM day) < 6
            GROUP BY id
        ) working
        WHERE e.id = working.id AND zone IS NOT NULL;

        UPDATE compliance_erasure SET started_by = requested_by
        WHERE tenant_id = tenant.id AND hidden_at IS NOT NULL;
        UPDATE compliance_erasure e SET started_by = event.actor FROM audit_event event
        WHERE e.tenant_id = tenant.id AND event.tenant_id = tenant.id
            AND event.action = 'erasure.started' AND event.data ->> 'erasure' = e.id::text;
    END LOOP;
    PERFORM set_config('memgov.tenant', '', true);
END $$
"""


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0001_initial"),
        ("compliance", "0002_belongings"),
        ("policy", "0001_initial"),
    ]

    operations = [migrations.RunSQL([UPDATE], migrations.RunSQL.noop)]
