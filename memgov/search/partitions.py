"""Hash partitioning for the index's tables. Migrations import it from here."""

from typing import Any

from tenants.isolation import TableRule, isolate_sql

PARTITIONS = 16
# An index-only scan is quick only on vacuumed pages, so autovacuum runs early.
# Vectors stay inline instead of in TOAST, which saves a lookup for each.
STORAGE = """
    autovacuum_vacuum_insert_scale_factor = 0.02, autovacuum_vacuum_scale_factor = 0.05,
    toast_tuple_target = 8160
"""


class PartitionedByTenant(TableRule):
    """Recreates a new, empty table as hash partitions, so that a scrub locks one at a time.

    List it first among a model's constraints. No index may start with the tenant: the planner would
    choose it for a tenant that its statistics have not seen, however large.
    """

    def __init__(self, *, name: str, primary_key: str, index: str) -> None:
        super().__init__(name=name)
        self.primary_key = primary_key
        self.index = index

    def deconstruct(self) -> Any:
        path, args, kwargs = super().deconstruct()
        return path, args, {**kwargs, "primary_key": self.primary_key, "index": self.index}

    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        table = model._meta.db_table
        statements = [
            f"ALTER TABLE {table} RENAME TO {table}_plain",
            f"CREATE TABLE {table} (LIKE {table}_plain) PARTITION BY HASH (tenant_id)",
            f"DROP TABLE {table}_plain",
            f"ALTER TABLE {table} ADD PRIMARY KEY {self.primary_key}",
            f"CREATE INDEX {table}_scan ON {table} {self.index}",
        ]
        for remainder in range(PARTITIONS):
            partition = f"{table}_{remainder}"
            statements += [
                f"CREATE TABLE {partition} PARTITION OF {table} "
                f"FOR VALUES WITH (MODULUS {PARTITIONS}, REMAINDER {remainder}) WITH ({STORAGE})",
                # The parent's policy does not bind a query that names a partition.
                isolate_sql(partition),
            ]
        return "; ".join(statements)
