"""The registry of stores of personal data. Each app fills it in its `personal_data.py`.

A model is a store of memories, a store of subjects, a companion of one, or impersonal. A test
fails for a model that is none of these.
"""

from collections.abc import Callable, Sequence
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
    """For `__in`. Every store is asked about the same thousands of ids, so they are spelt once."""
    return RawSQL("SELECT unnest(%s::uuid[])", [_literal(tuple(ids))])


def delete_rows(rows: QuerySet[Any]) -> int:
    # Relations are DO_NOTHING, so Django deletes in one statement without loading the rows.
    return rows.delete()[0]


@dataclass(frozen=True)
class Store:
    # As a receipt calls it.
    name: str
    model: type[Model]
    # What it holds of these memories. An erasure reads it again, and expects nothing.
    of_memories: Callable[[Ids], QuerySet[Any]]
    # Removes that and counts it, where deleting those rows is not the way.
    remove: Callable[[Ids], int] | None = None
    # Lower goes first, for a store that is found through another.
    order: int = 0
    # False for what should outlive a purge, and go only on erasure.
    purged: bool = True

    def remove_memories(self, ids: Ids) -> int:
        return self.remove(ids) if self.remove else delete_rows(self.of_memories(ids))


@dataclass(frozen=True)
class Person:
    """One person who is being erased, under all their names."""

    # Their `Subject` rows. A name that was never written under has a digest but no row.
    ids: Sequence[int]
    digests: Sequence[str]
    # What came later under the same digests belongs to the subject who returned.
    erased_at: datetime


@dataclass(frozen=True)
class SubjectStore:
    """What is held of a subject apart from any memory. It goes after the memories."""

    name: str
    model: type[Model]
    of_person: Callable[[Person], QuerySet[Any]]
    # Takes those rows, where deleting them is not the way.
    remove: Callable[[QuerySet[Any]], int] = delete_rows
    order: int = 0
    # True for what must stay for as long as a legal hold keeps one of the memories.
    kept_with_memories: bool = False
    # Takes the `Subject`, and returns what their export shows of this store, as JSON.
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
    """A table whose rows each belong to the one memory in `field`."""
    register(Store(name, model, lambda ids: model.objects.filter(**{f"{field}__in": among(ids)})))


def register_subject_rows(
    name: str, model: type[Any], export: Callable[[Any], Any] | None = None
) -> None:
    """A table whose rows each belong to their `subject`."""
    register(
        SubjectStore(name, model, lambda p: model.objects.filter(subject__in=p.ids), export=export)
    )


def register_companions(*models: type[Model]) -> None:
    """Tables that are cleared along with some store. The scrub rewrites them too."""
    _companions.update(models)


def declare_impersonal(*models: type[Model]) -> None:
    """Tables that hold nothing of a subject or a memory but ids, counts and keyed hashes."""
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
