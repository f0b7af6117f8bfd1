"""Bulk inserts and updates of memories in raw SQL, avoiding the ORM's cost for each value."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from django.db import connection
from django.db.models import Field

from memgov.memories.models import Memory
from tenants.scope import locked_tenant

_ALL = tuple(field.name for field in Memory._meta.concrete_fields)


@cache
def _fields(names: tuple[str, ...]) -> list[Any]:
    return [field for name in names if isinstance(field := Memory._meta.get_field(name), Field)]


@cache
def _type_of(field: Any) -> str:
    return str(field.db_type(connection))


def _run(statement: str, memories: Sequence[Memory], fields: list[Any]) -> None:
    """Run a statement in which `{rows}` is a table `given` of the memories' values."""
    locked_tenant()
    arrays, columns, selected = [], [], []
    for field in fields:
        values = [field.get_prep_value(getattr(memory, field.attname)) for memory in memories]
        kind = sent_as = _type_of(field)
        if kind.endswith("[]"):
            # unnest() would flatten an array of arrays, so each goes as its literal.
            values, sent_as = ["{" + ",".join(map(str, value)) + "}" for value in values], "text"
        arrays.append(values)
        columns.append(f"%s::{'text' if sent_as.startswith('varchar') else sent_as}[]")
        selected.append(f"{field.column}::{kind}")
    names = ", ".join(field.column for field in fields)
    rows = f"(SELECT {', '.join(selected)} FROM unnest({', '.join(columns)}) sent ({names})) given"
    with connection.cursor() as cursor:
        cursor.execute(statement.format(names=names, rows=rows), arrays)


def insert(memories: Sequence[Memory]) -> None:
    if memories:
        _run("INSERT INTO memories_memory ({names}) SELECT * FROM {rows}", memories, _fields(_ALL))
    for memory in memories:
        memory._state.adding = False


def save_fields(memories: Sequence[Memory], names: Sequence[str]) -> None:
    """Save these fields and start a new revision, which drops the memory from any sweep's plan."""
    if memories:
        fields = _fields(("id", *names))
        changes = ", ".join(f"{field.column} = given.{field.column}" for field in fields[1:])
        _run(
            f"UPDATE memories_memory m SET {changes}, revision = m.revision + 1 "
            "FROM {rows} WHERE m.id = given.id",
            memories,
            fields,
        )
