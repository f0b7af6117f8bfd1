"""What makes the trail append-only in the database itself."""

from typing import Any

from tenants.isolation import TableRule

LEAST_DAYS_KEPT = 180

# Not django-pgtrigger's: any session can switch those off with a setting.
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
    """Nobody updates or truncates. Only the table's owner deletes, and only what is old enough."""

    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        return _CREATE.format(name=self.name, table=model._meta.db_table, days=LEAST_DAYS_KEPT)

    def remove_sql(self, model: Any, schema_editor: Any) -> Any:
        return f"DROP FUNCTION {self.name} CASCADE"
