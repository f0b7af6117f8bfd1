"""The audit trail's tables, and the constraint that makes them append-only."""

from typing import Any

from django.db import models

from memgov.audit.chain import event_body, timestamp
from tenants.fields import EncryptedTextField
from tenants.ids import new_id
from tenants.isolation import TableRule, TenantModel

MIN_DAYS_KEPT = 180

# Not a django-pgtrigger trigger: any session can disable those with a setting.
_CREATE = """
CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$ BEGIN
    IF TG_OP = 'DELETE' THEN
        IF OLD.at < now() - {days} * interval '24 hours'
            AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = TG_RELID), 'USAGE')
        THEN RETURN OLD; END IF;
    END IF;
    RAISE insufficient_privilege USING MESSAGE = 'The audit trail is append-only.';
END $$;
CREATE TRIGGER no_change BEFORE UPDATE OR DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION {name}();
CREATE TRIGGER no_truncate BEFORE TRUNCATE ON {table} EXECUTE FUNCTION {name}()
"""


class AppendOnly(TableRule):
    """Forbids updates and truncation. Only the table's owner may delete, and only old rows."""

    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        return _CREATE.format(name=self.name, table=model._meta.db_table, days=MIN_DAYS_KEPT)

    def remove_sql(self, model: Any, schema_editor: Any) -> Any:
        return f"DROP FUNCTION {self.name} CASCADE"


class Event(TenantModel):
    """An audit event.

    It holds ids, scores and reason codes, and never content, a subject's name or text that a person
    typed.
    """

    pk = models.CompositePrimaryKey("tenant", "sequence")
    sequence = models.PositiveBigIntegerField()
    at = models.DateTimeField()
    action = models.TextField()
    actor = models.TextField()
    memory = models.UUIDField(null=True)
    subject_digest = models.TextField(null=True)  # noqa: DJ001
    note = models.UUIDField(null=True)
    data = models.JSONField(default=dict)
    previous = models.TextField()
    hash = models.TextField()

    outlives_tenant = True

    class Meta:
        indexes = [
            models.Index(
                fields=["memory"], name="event_memory", condition=models.Q(memory__isnull=False)
            ),
            models.Index(
                fields=["subject_digest"],
                name="event_subject",
                condition=models.Q(subject_digest__isnull=False),
            ),
        ]
        constraints = [AppendOnly(name="audit_event_append_only")]

    def document(self) -> dict[str, Any]:
        """Return the event as it was hashed, with its hash."""
        body = event_body(self, sequence=self.sequence, at=timestamp(self.at), actor=self.actor)
        return {**body, "previous": self.previous, "hash": self.hash}


class JournalFile(TenantModel):
    """A file of the access journal that this database wrote, has yet to write, or has read."""

    id = models.UUIDField(primary_key=True, default=new_id)
    first_sequence = models.PositiveBigIntegerField(default=0)
    last_sequence = models.PositiveBigIntegerField(default=0)
    saved = models.BooleanField(default=False)

    class Meta:
        indexes = [
            models.Index(fields=["tenant"], name="journal_unsaved", condition=models.Q(saved=False))
        ]


class Note(TenantModel):
    """Text that a person typed.

    Events only reference it, so erasing it does not break the chain.
    """

    id = models.UUIDField(primary_key=True, default=new_id)
    text = EncryptedTextField()
