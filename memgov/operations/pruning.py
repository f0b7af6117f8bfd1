"""Removing rows that have outlived their use. `bounds` says which those are."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, Model, OuterRef, QuerySet
from django.utils import timezone

from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

FOUND_AT_ONCE = 50_000
REMOVED_AT_ONCE = 1000


@dataclass(frozen=True)
class Bound:
    # What keeps the table from growing for ever, in words.
    statement: str
    # The rows of the tenant in scope that the nightly pruning removes. Without it, other code does.
    outlived: Callable[[], QuerySet[Any]] | None = None
    # Tables whose rows go with them, each with the field that points there.
    parts: tuple[tuple[type[Model], str], ...] = ()


def days_ago(days: int) -> datetime:
    return timezone.now() - timedelta(days)


def unreferenced(rows: QuerySet[Any]) -> QuerySet[Any]:
    """Those that no row of any table points to, so that a new table is respected."""
    for relation in rows.model._meta.get_fields(include_hidden=True):
        if relation.auto_created and not relation.concrete:
            pointing = relation.related_model.objects.filter(
                **{relation.field.name: OuterRef("pk")}
            )
            rows = rows.filter(~Exists(pointing))
    return rows


def _remove(bound: Bound, outlived: QuerySet[Any]) -> int:
    ids = list(outlived.values_list("pk", flat=True))
    for model, field in bound.parts:
        model._default_manager.filter(**{f"{field}__in": ids}).delete()
    outlived.model._default_manager.filter(pk__in=ids).delete()
    return len(ids)


def prune(tenant: Tenant, bound: Bound) -> int:
    """Rows are found without the tenant's lock, and judged again under it, a chunk at a time."""
    removed = 0
    while bound.outlived:
        with tenant_scope(tenant):
            ids = list(bound.outlived().values_list("pk", flat=True)[:FOUND_AT_ONCE])
        for start in range(0, len(ids), REMOVED_AT_ONCE):
            with locked(tenant):
                chunk = bound.outlived().filter(pk__in=ids[start : start + REMOVED_AT_ONCE])
                removed += _remove(bound, chunk)
        if len(ids) < FOUND_AT_ONCE:
            break
    return removed
