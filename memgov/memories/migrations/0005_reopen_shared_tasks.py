"""Reopen the tasks that a bound key completed, since strangers may use the same name."""

from django.db import migrations

# The memories that were demoted stay so. The uses go, because they have had their credit.
REOPEN = """
WITH completions AS (
    SELECT event.tenant_id, (event.data ->> 'task')::bigint AS task_id
    FROM audit_event event LEFT JOIN tenants_apikey key ON event.actor = 'key:' || key.id
    WHERE event.action = 'task.completed'
    GROUP BY 1, 2
    HAVING bool_and(coalesce(key.agent || key.subject_digest, '') <> '')
), reopened AS (
    UPDATE memories_task task SET completed_at = NULL FROM completions
    WHERE task.id = completions.task_id AND task.tenant_id = completions.tenant_id
        AND task.completed_at IS NOT NULL
    RETURNING task.id
)
DELETE FROM memories_taskuse WHERE task_id IN (SELECT id FROM reopened)
"""


class Migration(migrations.Migration):
    dependencies = [("memories", "0004_memory_restated_at"), ("audit", "0001_initial")]

    operations = [migrations.RunSQL(REOPEN, migrations.RunSQL.noop)]
