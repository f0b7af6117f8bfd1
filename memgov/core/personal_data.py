"""The registry of stores of personal data. Each app fills it in its `personal_data.py`.

Every model must be registered as a store of memories, a store of subjects, a companion table of a
store, or impersonal. A test fails for a model that is none of these.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache
from typing import Any
from uuid import UUID

from django.db.models import Model, QuerySet
from django.db.models.expressions import RawSQL
from django.utils.module_loading import autodiscover_modules

from tenants.isolation import TenantModel

Ids = Sequence[UUID]


@lru_cache(maxsize=1)
def _literal(ids: tuple[UUID, ...]) -> str:
    return "{" + ",".join(map(str, ids)) + "}"


def among(ids: Ids) -> RawSQL:
    """Return the ids as a subquery for `__in`.

    Every store is queried with the same thousands of ids, so the array literal is cached.
    """
    return RawSQL("SELECT unnest(%s::uuid[])", [_literal(tuple(ids))])


def delete_rows(rows: QuerySet[Any]) -> int:
    # Relations are DO_NOTHING, so Django deletes in one statement without loading the rows.
    return rows.delete()[0]


@dataclass(frozen=True)
class Store:
    """A table that holds data about memories."""

    # The name in receipts.
    name: str
    model: type[Model]
    # Selects the rows of these memories. An erasure runs it again to verify that none are left.
    of_memories: Callable[[Ids], QuerySet[Any]]
    # Removes the data and returns a count. By default the rows are deleted.
    remove: Callable[[Ids], int] | None = None
    # Lower values are removed first. Set it for a store that is found through another.
    order: int = 0
    # False for data that a purge keeps and only an erasure removes.
    purged: bool = True
    # Takes the actor, the exported memories and whether they are evidence, and yields more lines.
    export: Callable[[Any, QuerySet[Any], bool], Iterator[Any]] | None = None
    # Lists the memories that share a row here with a held memory. An erasure treats them as held.
    also_held: Callable[[], Ids] = tuple

    def remove_memories(self, ids: Ids) -> int:
        return self.remove(ids) if self.remove else delete_rows(self.of_memories(ids))


@dataclass(frozen=True)
class Person:
    """A person who is being erased, with all their aliases."""

    # Their `Subject` rows. A name that was never written under has a digest but no row.
    ids: Sequence[int]
    digests: Sequence[str]
    # Data stored later under the same digests is new, and is not erased.
    erased_at: datetime


@dataclass(frozen=True)
class SubjectStore:
    """A table that holds data about a subject and not about a memory.

    It is erased after the memories.
    """

    name: str
    model: type[Model]
    of_person: Callable[[Person], QuerySet[Any]]
    # Removes the data in these rows and returns a count. By default they are deleted.
    remove: Callable[[QuerySet[Any]], int] = delete_rows
    order: int = 0
    # True if the data must stay while a legal hold keeps any of the subject's memories.
    kept_with_memories: bool = False
    # Takes the `Subject`, and returns this store's part of their export, as JSON.
    export: Callable[[Any], Any] | None = None


_stores: list[Store] = []
_subject_stores: list[SubjectStore] = []
_companions: set[type[Model]] = set()
_impersonal: set[type[Model]] = set()


def register(store: Store | SubjectStore) -> None:
    if isinstance(store, Store):
        _stores.append(store)
    else:
        _subject_stores.append(store)


def register_rows(name: str, model: type[TenantModel], field: str = "memory") -> None:
    """Register a table whose rows each belong to the memory in `field`."""
    register(Store(name, model, lambda ids: model.objects.filter(**{f"{field}__in": among(ids)})))


def register_subject_rows(
    name: str, model: type[Any], export: Callable[[Any], Any] | None = None
) -> None:
    """Register a table whose rows each belong to their `subject`."""
    register(
        SubjectStore(name, model, lambda p: model.objects.filter(subject__in=p.ids), export=export)
    )


def register_companions(*models: type[Model]) -> None:
    """Register tables that are cleared along with a store. The scrub rewrites them too."""
    _companions.update(models)


def declare_impersonal(*models: type[Model]) -> None:
    """Declare tables that hold no personal data, only ids, counts and keyed hashes."""
    _impersonal.update(models)


@cache
def _discover() -> None:
    autodiscover_modules("personal_data")


def stores() -> Sequence[Store]:
    _discover()
    return sorted(_stores, key=lambda store: store.order)


def subject_stores() -> Sequence[SubjectStore]:
    _discover()
    return sorted(_subject_stores, key=lambda store: store.order)


def personal_models() -> set[type[Model]]:
    return {s.model for s in stores()} | {s.model for s in subject_stores()} | _companions


def impersonal_models() -> set[type[Model]]:
    _discover()
    return set(_impersonal)
