"""Record when each memory held, from its conflicts, its edits and the audit trail."""

from django.db import migrations, models

# The text is encrypted, so only the audit trail says which edits changed it.
DATE_EDITS = """
UPDATE memories_memory m SET first_stated_at = (
    SELECT max(at) FROM audit_event event
    WHERE event.memory = m.id AND event.data -> 'fields' ? 'content'
        AND event.action IN ('memory.edited', 'memory.rolled_back')
)
WHERE m.version > 1
"""
DATE_VERSIONS = """
UPDATE memories_version v SET valid_from = CASE
    WHEN v.number = 1 THEN m.created_at
    ELSE least(v.created_at, m.first_stated_at)
END
FROM memories_memory m WHERE m.id = v.memory_id AND NOT v.is_repeat
"""
# Archiving by hand replaces the reason, so each lost conflict counts unless a restore followed it.
DATE_LOSERS = """
UPDATE memories_memory m SET superseded_at = (
    SELECT CASE
        WHEN c.older_id <> m.id AND c.outcome = 'older' THEN m.created_at
        WHEN c.older_id <> m.id THEN c.decided_at
        WHEN since > m.created_at THEN since
        ELSE coalesce(
            (SELECT max(stated_at) FROM knowledge_fact WHERE memory_id = newer.id), since
        )
    END
    FROM knowledge_conflict c JOIN memories_memory newer ON newer.id = c.newer_id,
        LATERAL (
            SELECT CASE WHEN newer.first_stated_at <= c.decided_at
                THEN newer.first_stated_at ELSE newer.created_at END
        ) successor (since)
    WHERE (
        c.older_id = m.id AND c.outcome IN ('newer', 'neither')
        OR c.newer_id = m.id AND c.outcome IN ('older', 'neither')
    ) AND (m.reason = 'superseded' OR NOT EXISTS (
        SELECT FROM audit_event event WHERE event.memory = m.id AND event.at > c.decided_at
            AND event.action IN ('memory.restored', 'memory.reactivated')
    ))
    ORDER BY c.decided_at DESC LIMIT 1
)
WHERE m.state <> 'active' AND m.id IN (
    SELECT unnest(ARRAY[older_id, newer_id]) FROM knowledge_conflict WHERE outcome <> ''
)
"""
# An erasure removes the conflict with the successor, and an import brings none.
DATE_OTHERS = """
UPDATE memories_memory m SET superseded_at = coalesce((
    SELECT max(at) FROM audit_event event
    WHERE event.memory = m.id AND event.action = 'memory.demoted'
), m.state_changed_at)
WHERE m.reason = 'superseded' AND m.superseded_at IS NULL
"""
# A memory that arrived late, or in a batch, lost to the latest statement and not to the next one.
END_AT_THE_NEXT = """
UPDATE memories_memory m SET superseded_at = least(m.superseded_at, (
    SELECT min(later.created_at)
    FROM knowledge_fact own
    JOIN knowledge_fact other ON other.topic = own.topic AND other.stated_at > own.stated_at
    JOIN memories_memory later ON later.id = other.memory_id
    WHERE own.memory_id = m.id AND later.tenant_id = m.tenant_id
        AND later.created_at > m.created_at AND later.fingerprint IS DISTINCT FROM m.fingerprint
        AND (later.superseded_at > later.created_at OR later.state = 'active')
        AND later.state <> 'quarantined'
        AND NOT EXISTS (
            SELECT FROM knowledge_conflict
            WHERE older_id = m.id AND newer_id = later.id AND outcome IN ('both', 'older')
        )
))
WHERE m.superseded_at IS NOT NULL
"""


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0008_context"),
        ("audit", "0001_initial"),
        ("knowledge", "0001_initial"),
    ]

    operations = [
        migrations.AddField("memory", "first_stated_at", models.DateTimeField(null=True)),
        migrations.AddField("memory", "superseded_at", models.DateTimeField(null=True)),
        migrations.AddField("version", "valid_from", models.DateTimeField(null=True)),
        migrations.RunSQL(
            [DATE_EDITS, DATE_VERSIONS, DATE_LOSERS, DATE_OTHERS, END_AT_THE_NEXT],
            migrations.RunSQL.noop,
        ),
    ]
