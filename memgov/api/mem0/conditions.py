"""One comparison of a filter: in SQL where a keyed hash or a clear column allows it."""

import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any

from django.db.models import Q

from memgov.client.field_mapping import ANY_APP, APP, app_of, categories_of
from memgov.core.errors import InvalidError
from memgov.core.inputs import Id, Name, Time
from memgov.core.personal_data import among
from memgov.memories import lookups
from memgov.memories.models import Memory
from memgov.memories.visibility import check_subject
from tenants.actors import Actor
from tenants.keyring import subject_digest

ANY = "*"
EVERYTHING, NOTHING = Q(pk__isnull=False), Q(pk__isnull=True)
ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
OPERATORS = ("eq", "ne", "in", "nin", *ORDERINGS, "contains", "icontains")
TIMES = {"created_at": "created_at", "timestamp": "created_at", "updated_at": "updated_at"}
TEXTS, IDS = ("keywords", "memory", "text"), ("id", "memory_id", "memory_ids")
METADATA = "metadata."

_NAME, _ID, _TIME = Name(), Id(), Time()


@dataclass(frozen=True, eq=False)
class Decrypted:
    """Holds if any of the values that `read` gives passes `test`."""

    read: Callable[[Memory], list[Any]]
    test: Callable[[Any], bool]


def refused(cause: str) -> InvalidError:
    return InvalidError.of("filters", cause)


def _labelled(labels: Sequence[int]) -> Q:
    return Q(*(Q(labels__contains=[label]) for label in labels), _connector=Q.OR)


def _names(field: str) -> Callable[[Memory], list[Any]]:
    return lambda memory: [row.name] if (row := getattr(memory, field)) else []


_READERS: dict[str, Callable[[Memory], list[Any]]] = {
    "user_id": _names("subject"),
    "agent_id": _names("agent"),
    "run_id": _names("conversation"),
    "app_id": lambda memory: list(filter(None, [app_of(memory.tags)])),
    "categories": lambda memory: categories_of(memory.tags),
    **{name: lambda memory: [memory.content] for name in TEXTS},
}
FIELDS = (*_READERS, *TIMES, *IDS, "metadata")


def _reader(field: str) -> Callable[[Memory], list[Any]]:
    if field in _READERS:
        return _READERS[field]
    path = field.removeprefix(METADATA)
    return lambda memory: [v for at, v in lookups.metadata_pairs(memory.metadata) if at == path]


def named(actor: Actor, field: str, values: Sequence[Any]) -> Q:
    """Memories of one of these users, agents, runs, apps or categories. A star is just a name."""
    names = [_NAME.run_validation(value) for value in values]
    if field == "user_id":
        for name in names:
            check_subject(actor, name)
        return Q(subject__digest__in=[subject_digest(actor.tenant, name) for name in names])
    if field == "agent_id":
        return Q(agent__name__in=names)
    if field == "run_id":
        return Q(conversation__digest__in=[lookups.name_digest(name) for name in names])
    prefix = APP if field == "app_id" else ""
    return _labelled([lookups.tag_label(prefix + name) for name in names])


def present(field: str) -> Q | Decrypted:
    columns = {"user_id": "subject", "agent_id": "agent", "run_id": "conversation"}
    if field in columns:
        return Q(**{f"{columns[field]}__isnull": False})
    if field == "app_id":
        return _labelled([lookups.tag_label(ANY_APP)])
    if field in (*TIMES, *IDS, *TEXTS):
        return EVERYTHING
    return Decrypted(_reader(field), lambda value: value is not None)


def unix_time(seconds: float) -> datetime:
    with suppress(OverflowError, OSError, ValueError):
        return _TIME.to_internal_value(datetime.fromtimestamp(seconds, UTC))
    raise InvalidError.of("timestamp", "Give a Unix time in seconds.")


def _span(value: Any) -> tuple[datetime, datetime]:
    """From and until. A date alone is that whole day in the tenant's time zone."""
    if type(value) in (int, float):
        return unix_time(value), unix_time(value) + timedelta(seconds=1)
    start = _TIME.run_validation(value)
    with suppress(ValueError):
        return start, _TIME.run_validation(str(date.fromisoformat(value) + timedelta(1)))
    return start, start + timedelta(microseconds=1)


def _at(column: str, sign: str, value: Any) -> Q:
    start, end = _span(value)
    bounds = {
        "eq": {"gte": start, "lt": end},
        "gt": {"gte": end},
        "gte": {"gte": start},
        "lt": {"lt": start},
        "lte": {"lt": end},
    }
    return Q(**{f"{column}__{lookup}": at for lookup, at in bounds[sign].items()})


def one_of(actor: Actor, field: str, values: Sequence[Any]) -> Q | Decrypted:
    if any(isinstance(value, Mapping | list) for value in values):
        raise refused(f"Compare {field} with a text, a number or a truth value.")
    if not values:
        return NOTHING
    if field in TIMES:
        return Q(*(_at(TIMES[field], "eq", value) for value in values), _connector=Q.OR)
    if field in IDS:
        return Q(pk__in=among([_ID.run_validation(value) for value in values]))
    if field in TEXTS:
        return Decrypted(_reader(field), values.__contains__)
    if field.startswith(METADATA):
        path = field.removeprefix(METADATA)
        return _labelled([lookups.metadata_label(path, value) for value in values])
    return named(actor, field, values)


def compared(field: str, sign: str, wanted: Any) -> Q | Decrypted:
    """By order, or by what a text contains."""
    if field in TIMES and sign in ORDERINGS:
        return _at(TIMES[field], sign, wanted)
    kinds = (str,) if isinstance(wanted, str) else (int, float) if sign in ORDERINGS else ()
    if field in (*TIMES, *IDS) or type(wanted) not in kinds or wanted == "":
        raise refused(f"{field} cannot be compared with that value by {sign}.")

    def test(value: Any) -> bool:
        if type(value) not in kinds:
            return False
        if sign == "icontains":
            return bool(wanted.casefold() in value.casefold())
        return bool(wanted in value if sign == "contains" else ORDERINGS[sign](value, wanted))

    return Decrypted(_reader(field), test)
