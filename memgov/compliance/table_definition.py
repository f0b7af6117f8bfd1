"""Reads a table's definition from PostgreSQL's catalog, and writes the SQL to make its twin."""

from dataclasses import dataclass
from typing import Any

# The twin is built here under the same names, and moved to the table's schema at the end.
SCHEMA = "memgov_scrub"
MIRROR = "memgov_scrub_mirror"

DESCRIBE = f"""
SELECT jsonb_build_object(
    'name', quote_ident(relname),
    'owner', relowner::regrole::text,
    'options', coalesce(reloptions, '{{}}'),
    'row_security', relrowsecurity,
    'forced', relforcerowsecurity,
    'columns', ARRAY(
        SELECT jsonb_build_object(
            'name', quote_ident(attname), 'statistics', coalesce(attstattarget, -1),
            'generated', attgenerated <> '',
            'other', jsonb_build_array(
                format_type(atttypid, atttypmod), attnotnull, attcollation, attstorage, attoptions,
                attacl, attidentity, pg_get_expr(adbin, adrelid)
            )
        )
        FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
    ),
    'key', ARRAY(
        SELECT quote_ident(attname) FROM pg_index
        JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY(indkey)
        WHERE indrelid = c.oid AND indisprimary ORDER BY attnum
    ),
    'constraints', ARRAY(
        SELECT jsonb_build_array(quote_ident(conname), contype, pg_get_constraintdef(oid))
        FROM pg_constraint WHERE conrelid = c.oid AND contype NOT IN ('f', 'n') ORDER BY conname
    ),
    'indexes', ARRAY(
        SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid AND NOT EXISTS (
            SELECT FROM pg_constraint WHERE conindid = indexrelid AND conrelid = c.oid
        ) ORDER BY 1
    ),
    'foreign_keys', ARRAY(
        SELECT jsonb_build_array(
            conrelid::regclass::text, quote_ident(conname), confrelid::regclass::text,
            replace(pg_get_constraintdef(oid), ' NOT VALID', '')
        )
        FROM pg_constraint WHERE contype = 'f' AND c.oid IN (conrelid, confrelid) ORDER BY 1
    ),
    'triggers', ARRAY(
        SELECT jsonb_build_array(pg_get_triggerdef(oid), tgenabled) FROM pg_trigger
        WHERE tgrelid = c.oid AND NOT tgisinternal AND tgname <> '{MIRROR}' ORDER BY 1
    ),
    'policies', ARRAY(
        SELECT jsonb_build_array(
            quote_ident(polname), pg_get_expr(polqual, polrelid),
            pg_get_expr(polwithcheck, polrelid), polcmd, polpermissive, polroles
        )
        FROM pg_policy WHERE polrelid = c.oid ORDER BY polname
    ),
    'grants', ARRAY(
        SELECT jsonb_build_array(
            privilege_type, granted.oid::regclass::text,
            CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, is_grantable
        )
        FROM pg_class granted, aclexplode(coalesce(granted.relacl, acldefault(
            CASE granted.relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", granted.relowner
        )))
        WHERE granted.oid = ANY(c.oid || ARRAY(
            SELECT objid FROM pg_depend WHERE refobjid = c.oid AND deptype = 'i'
                AND (classid, refclassid) = ('pg_class'::regclass, 'pg_class'::regclass)
        )) AND granted.relkind IN ('r', 'S') ORDER BY 1
    ),
    'sequences', ARRAY(
        SELECT jsonb_build_array(attname, pg_get_serial_sequence(c.oid::regclass::text, attname))
        FROM pg_attribute WHERE attrelid = c.oid AND attidentity <> '' AND NOT attisdropped
    ),
    'partition', (
        SELECT jsonb_build_array(
            inhparent::regclass::text, pg_get_expr(relpartbound, c.oid),
            pg_get_partition_constraintdef(c.oid)
        )
        FROM pg_inherits WHERE inhrelid = c.oid
    ),
    'other', jsonb_build_array(
        relnamespace, reltablespace, relpersistence, relreplident, relhasrules
    )
)::text
FROM pg_class c WHERE oid = %s::regclass
"""


@dataclass(frozen=True)
class Definition:
    """The result of `DESCRIBE`.

    The SQL reproduces what memgov's migrations make. Anything else, such as an operator's own
    policy, shows as a difference between two definitions.
    """

    name: str
    owner: str
    options: list[str]
    row_security: bool
    forced: bool
    columns: list[dict[str, Any]]
    key: list[str]
    constraints: list[list[str]]
    indexes: list[str]
    foreign_keys: list[list[str]]
    triggers: list[list[str]]
    policies: list[list[Any]]
    grants: list[list[Any]]
    sequences: list[list[str]]
    partition: list[str] | None
    other: list[Any]

    @property
    def table(self) -> str:
        return f"public.{self.name}"

    @property
    def twin(self) -> str:
        return f"{SCHEMA}.{self.name}"

    @property
    def related(self) -> list[str]:
        """The other tables that replacing this one locks."""
        names = [name for source, _, target, _ in self.foreign_keys for name in (source, target)]
        parent = self.partition[:1] if self.partition else []
        return [name for name in dict.fromkeys([*parent, *names]) if name != self.name]

    def _stored(self, prefix: str = "") -> str:
        return ", ".join(prefix + each["name"] for each in self.columns if not each["generated"])

    def _insert(self) -> str:
        return f"INSERT INTO {self.twin} ({self._stored()}) OVERRIDING SYSTEM VALUE"

    def create_twin(self) -> list[str]:
        twin, options = self.twin, f"WITH ({', '.join(self.options)})" if self.options else ""
        changes = [
            *(f"ALTER {c['name']} SET STATISTICS {c['statistics']}" for c in self.columns),
            *(
                f"ADD CONSTRAINT {name} {sql}"
                for name, kind, sql in self.constraints
                if kind != "c"
            ),
            # It spares ATTACH PARTITION a scan.
            *(
                [f"ADD CONSTRAINT in_partition CHECK ({self.partition[2]})"]
                if self.partition
                else []
            ),
        ]
        key, old_key = (", ".join(prefix + name for name in self.key) for prefix in ("", "OLD."))
        return [
            f"CREATE SCHEMA {SCHEMA}",
            f"CREATE TABLE {twin} (LIKE {self.table} INCLUDING ALL EXCLUDING INDEXES) {options}",
            f"ALTER TABLE {twin} {', '.join(changes)}",
            *(sql.replace(f" ON {self.table} ", f" ON {twin} ", 1) for sql in self.indexes),
            f"""CREATE FUNCTION {SCHEMA}.mirror() RETURNS trigger LANGUAGE plpgsql
            SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
            BEGIN
                IF TG_OP <> 'INSERT' THEN DELETE FROM {twin} WHERE ({key}) = ({old_key}); END IF;
                IF TG_OP <> 'DELETE' THEN {self._insert()} VALUES ({self._stored("NEW.")}); END IF;
                RETURN NULL;
            END $$""",
        ]

    def start_mirroring(self) -> list[str]:
        return [
            f"CREATE TRIGGER {MIRROR} AFTER INSERT OR UPDATE OR DELETE ON {self.table} "
            f"FOR EACH ROW EXECUTE FUNCTION {SCHEMA}.mirror()",
            f"ALTER TABLE {self.table} ENABLE ALWAYS TRIGGER {MIRROR}",
        ]

    def copy_pages(self, first: int, end: int) -> str:
        """Return SQL that copies some pages' rows. It locks them, so that none changes unseen."""
        return (
            f"{self._insert()} SELECT {self._stored()} FROM {self.table} "
            f"WHERE ctid >= '({first},0)' AND ctid < '({end},0)' FOR SHARE NOWAIT "
            f"ON CONFLICT ({', '.join(self.key)}) DO NOTHING"
        )

    def replace_with_twin(self) -> list[str]:
        """Return the SQL that swaps the tables. It leaves the foreign keys to be validated."""
        table, name = self.table, self.name
        statements = [
            f"SELECT setval(pg_get_serial_sequence('{self.twin}', '{column}'), nextval('{old}'))"
            for column, old in self.sequences
        ]
        statements += [
            *(f"ALTER TABLE {on} DROP CONSTRAINT {key}" for on, key, *_ in self.foreign_keys),
            f"DROP TABLE {table}",
            f"ALTER TABLE {self.twin} SET SCHEMA public",
            f"DROP FUNCTION {SCHEMA}.mirror()",
            f"DROP SCHEMA {SCHEMA}",
            f"ALTER TABLE {name} OWNER TO {self.owner}",
            f"REVOKE ALL ON {name} FROM {self.owner}",
            *(f"GRANT {right} ON {on} TO {role}" for right, on, role, _ in self.grants),
            *(sql for sql, _ in self.triggers),
            *(
                f"CREATE POLICY {policy} ON {name} USING ({sql})"
                for policy, sql, *_ in self.policies
            ),
            *[f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY"] * self.row_security,
            *[f"ALTER TABLE {name} FORCE ROW LEVEL SECURITY"] * self.forced,
            *(
                f"ALTER TABLE {on} ADD CONSTRAINT {key} {sql} NOT VALID"
                for on, key, _, sql in self.foreign_keys
            ),
        ]
        if self.partition:
            parent, bound, _ = self.partition
            statements += [
                f"ALTER TABLE {parent} ATTACH PARTITION {name} {bound}",
                f"ALTER TABLE {name} DROP CONSTRAINT in_partition",
            ]
        return statements
