"""Runs the set-based SQL that the ORM cannot write, or writes too slowly."""

from collections.abc import Mapping
from typing import Any

from django.db import connection

from tenants.scope import current_tenant

Params = Mapping[str, Any]


def execute(sql: str, params: Params | None = None) -> int:
    """Run a statement, with `%(tenant)s` bound to the tenant in scope; return its row count."""
    with connection.cursor() as cursor:
        cursor.execute(sql, {"tenant": current_tenant().pk, **(params or {})})
        return int(cursor.rowcount)


def fetch(sql: str, params: Params | None = None) -> list[tuple[Any, ...]]:
    """Run a query, with `%(tenant)s` bound to the tenant in scope; return its rows."""
    with connection.cursor() as cursor:
        cursor.execute(sql, {"tenant": current_tenant().pk, **(params or {})})
        return list(cursor.fetchall())
