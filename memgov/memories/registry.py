"""Every place that holds something of a memory. Each app registers its own in its `stores.py`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any
from uuid import UUID

from django.db.models import Model, QuerySet
from django.utils.module_loading import autodiscover_modules

from tenants.isolation import TenantModel

Ids = Sequence[UUID]


def delete_rows(rows: QuerySet[Any]) -> int:
    # Relations are DO_NOTHING, so Django deletes in one statement without loading the rows.
    return rows.delete()[0]


@dataclass(frozen=True)
class Store:
    # As a receipt calls it.
    name: str
    model: type[Model]
    # What it holds of these memories.
    of_memories: Callable[[Ids], QuerySet[Any]]
    # Removes that and counts it, where deleting those rows is not the way.
    remove: Callable[[Ids], int] | None = None
    # Lower goes first, for a store that is found through another.
    order: int = 0
    # False for what should outlive a purge, and go only on erasure.
    purged: bool = True

    def remove_memories(self, ids: Ids) -> int:
        return self.remove(ids) if self.remove else delete_rows(self.of_memories(ids))


_stores: list[Store] = []


def register(store: Store) -> None:
    _stores.append(store)


def register_rows(name: str, model: type[TenantModel], field: str = "memory") -> None:
    """A table whose rows each belong to the one memory in `field`."""
    register(Store(name, model, lambda ids: model.objects.filter(**{f"{field}__in": ids})))


@cache
def stores() -> Sequence[Store]:
    autodiscover_modules("stores")
    return sorted(_stores, key=lambda store: store.order)
