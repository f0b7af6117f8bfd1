"""Translates mem0's filters, a tree of AND, OR and NOT, to a condition on memories.

A comparison runs in SQL where a keyed hash or an unencrypted column allows it, and otherwise in
Python on decrypted values.
"""

import json
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q
from rest_framework import serializers

from memgov.client.field_mapping import ANY_APP, APP, app_of, categories_of
from memgov.core.errors import InvalidError
from memgov.core.inputs import Id, Name, Time, check_storable, flat_errors
from memgov.core.personal_data import among
from memgov.memories import lookups
from memgov.memories.models import Memory
from memgov.memories.serialize import masked, masker_for
from memgov.memories.visibility import check_subject, visible_to, with_names
from tenants.actors import Actor
from tenants.keyring import subject_digest
from tenants.names import canonical_name, usual_spellings

ANY = "*"
EVERYTHING, NOTHING = Q(pk__isnull=False), Q(pk__isnull=True)
ORDERINGS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
OPERATORS = ("eq", "ne", "in", "nin", *ORDERINGS, "contains", "icontains")
TIMES = {"created_at": "created_at", "timestamp": "created_at", "updated_at": "updated_at"}
TEXTS, IDS = ("keywords", "memory", "text"), ("id", "memory_id", "memory_ids")
METADATA = "metadata."

_NAME, _ID, _TIME = Name(), Id(), Time()

MAX_DECRYPTED = 10_000
MAX_CHARACTERS = 64_000
MAX_COMPARISONS = 100
MAX_VALUES = 1000
MAX_LEVELS = 12

_SYNONYMS = {"session_id": "run_id"}


@dataclass(frozen=True, eq=False)
class DecryptedCheck:
    """A comparison on decrypted values. It matches if any value from `read` passes `test`."""

    read: Callable[[Memory], list[Any]]
    test: Callable[[Any], bool]


def filter_error(cause: str) -> InvalidError:
    return InvalidError.of("filters", cause)


def _has_label(labels: Sequence[int]) -> Q:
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


def name_condition(actor: Actor, field: str, values: Sequence[Any]) -> Q:
    """Match the memories of these users, agents, runs, apps or categories.

    `*` is not a wildcard.
    """
    names = [_NAME.run_validation(value) for value in values]
    if field == "user_id":
        for name in names:
            check_subject(actor, name)
        return Q(subject__digest__in=[subject_digest(actor.tenant, name) for name in names])
    if field == "agent_id":
        return Q(agent__name__in=list(map(canonical_name, names)))
    if field == "run_id":
        return Q(conversation__digest__in=[lookups.name_digest(name) for name in names])
    if field == "app_id":
        # A tag is stored as it was written.
        names = [APP + each for name in names for each in {name, *usual_spellings(name)}]
    return _has_label(list(map(lookups.tag_label, names)))


def presence_condition(field: str) -> Q | DecryptedCheck:
    columns = {"user_id": "subject", "agent_id": "agent", "run_id": "conversation"}
    if field in columns:
        return Q(**{f"{columns[field]}__isnull": False})
    if field == "app_id":
        return _has_label([lookups.tag_label(ANY_APP)])
    if field in (*TIMES, *IDS, *TEXTS):
        return EVERYTHING
    return DecryptedCheck(_reader(field), lambda value: value is not None)


def unix_time(seconds: float) -> datetime:
    with suppress(OverflowError, OSError, ValueError):
        return _TIME.to_internal_value(datetime.fromtimestamp(seconds, UTC))
    raise InvalidError.of("timestamp", "Give a Unix time in seconds.")


def _span(value: Any) -> tuple[datetime, datetime]:
    """Return the start and end of a time. A date alone is that day in the tenant's time zone."""
    if type(value) in (int, float):
        return unix_time(value), unix_time(value) + timedelta(seconds=1)
    start = _TIME.run_validation(value)
    with suppress(ValueError):
        return start, _TIME.run_validation(str(date.fromisoformat(value) + timedelta(1)))
    return start, start + timedelta(microseconds=1)


def _time_condition(column: str, op: str, value: Any) -> Q:
    start, end = _span(value)
    bounds = {
        "eq": {"gte": start, "lt": end},
        "gt": {"gte": end},
        "gte": {"gte": start},
        "lt": {"lt": start},
        "lte": {"lt": end},
    }
    return Q(**{f"{column}__{lookup}": at for lookup, at in bounds[op].items()})


def one_of(actor: Actor, field: str, values: Sequence[Any]) -> Q | DecryptedCheck:
    if any(isinstance(value, Mapping | list) for value in values):
        raise filter_error(f"Compare {field} with a text, a number or a truth value.")
    if not values:
        return NOTHING
    if field in TIMES:
        return Q(*(_time_condition(TIMES[field], "eq", value) for value in values), _connector=Q.OR)
    if field in IDS:
        return Q(pk__in=among([_ID.run_validation(value) for value in values]))
    if field in TEXTS:
        return DecryptedCheck(_reader(field), values.__contains__)
    if field.startswith(METADATA):
        path = field.removeprefix(METADATA)
        return _has_label([lookups.metadata_label(path, value) for value in values])
    return name_condition(actor, field, values)


def comparison_condition(field: str, op: str, wanted: Any) -> Q | DecryptedCheck:
    """Return the condition for an ordering operator, `contains` or `icontains`."""
    if field in TIMES and op in ORDERINGS:
        return _time_condition(TIMES[field], op, wanted)
    kinds = (str,) if isinstance(wanted, str) else (int, float) if op in ORDERINGS else ()
    if field in (*TIMES, *IDS) or type(wanted) not in kinds or wanted == "":
        raise filter_error(f"{field} cannot be compared with that value by {op}.")

    def test(value: Any) -> bool:
        if type(value) not in kinds:
            return False
        if op == "icontains":
            return bool(wanted.casefold() in value.casefold())
        return bool(wanted in value if op == "contains" else ORDERINGS[op](value, wanted))

    return DecryptedCheck(_reader(field), test)


@dataclass(frozen=True)
class _Branch:
    # NOT matches if none of its children does.
    kind: str
    children: Sequence["_Node"]


_Node = _Branch | Q | DecryptedCheck


class _Parser:
    def __init__(self, actor: Actor) -> None:
        self.actor, self.comparisons = actor, 0

    def tree(self, given: Any, level: int = 0, prefix: str = "") -> _Node:
        if level > MAX_LEVELS:
            raise filter_error(f"At most {MAX_LEVELS} levels.")
        # An unset variable in a client must not widen a filter to everybody.
        if not isinstance(given, Mapping) or not given:
            raise filter_error('Each condition is an object, such as {"user_id": "alice"}.')
        return _Branch("AND", [self._entry(prefix + k, v, level) for k, v in given.items()])

    def _entry(self, name: str, given: Any, level: int) -> _Node:
        if name in ("AND", "OR", "NOT"):
            parts = given if isinstance(given, list) and given else [given]
            return _Branch(name, [self.tree(part, level + 1) for part in parts])
        field = _SYNONYMS.get(name, name)
        has_operators = isinstance(given, Mapping) and not given.keys().isdisjoint(OPERATORS)
        is_nested = field.startswith(METADATA) and isinstance(given, Mapping) and not has_operators
        if field == "metadata" or is_nested:
            return self.tree(given, level + 1, f"{field}.")
        if field not in FIELDS and not field.startswith(METADATA):
            raise filter_error(f"Unknown field {name[:50]}. Use {', '.join(FIELDS)}.")
        if not isinstance(given, Mapping):
            default_op = "icontains" if field == "keywords" and given != ANY else "eq"
            given = {"in" if isinstance(given, list) else default_op: given}
        if not given:
            raise filter_error(f"{name} has no condition.")
        return _Branch("AND", [self._comparison(field, *each) for each in given.items()])

    def _comparison(self, field: str, op: str, value: Any) -> _Node:
        self.comparisons += 1
        if self.comparisons > MAX_COMPARISONS:
            raise filter_error(f"At most {MAX_COMPARISONS} comparisons: use `in` for a list.")
        if op not in OPERATORS:
            raise filter_error(f"Unknown operator {op[:50]}. Use {', '.join(OPERATORS)}.")
        if op in ("in", "nin") and not (isinstance(value, list) and len(value) <= MAX_VALUES):
            raise filter_error(f"{op} takes a list of at most {MAX_VALUES:,} values.")
        try:
            if op not in ("eq", "ne", "in", "nin"):
                return comparison_condition(field, op, value)
            values = value if op in ("in", "nin") else [value]
            is_any = value == ANY
            node = presence_condition(field) if is_any else one_of(self.actor, field, values)
        except serializers.ValidationError as error:
            raise filter_error(f"{field}: {next(flat_errors(error.detail))[1]}") from None
        return _Branch("NOT", [node]) if op in ("ne", "nin") else node


def _checks(node: _Node) -> Iterator[DecryptedCheck]:
    if isinstance(node, DecryptedCheck):
        yield node
    for child in node.children if isinstance(node, _Branch) else ():
        yield from _checks(child)


def _as_q(node: _Node, decide: Callable[[DecryptedCheck, bool], Q], negated: bool = False) -> Q:
    if isinstance(node, DecryptedCheck):
        return decide(node, negated)
    if isinstance(node, Q):
        return node
    parts = [_as_q(child, decide, negated != (node.kind == "NOT")) for child in node.children]
    joined = Q(*parts, _connector=Q.AND if node.kind == "AND" else Q.OR)
    return ~joined if node.kind == "NOT" else joined


def _decrypt(
    actor: Actor, checks: Sequence[DecryptedCheck], widest: Q
) -> dict[DecryptedCheck, list[UUID]]:
    candidates = visible_to(actor).filter(widest)
    if candidates[MAX_DECRYPTED:].exists():
        raise filter_error(
            f"This would decrypt more than {MAX_DECRYPTED:,} memories. "
            "Narrow it by an id, a date or an exact value."
        )
    # Mask the values first, so that a key cannot guess masked text letter by letter with filters.
    is_masked = masker_for(actor) is not None
    passed: dict[DecryptedCheck, list[UUID]] = {check: [] for check in checks}
    for memory in with_names(candidates).iterator(500):
        if is_masked:  # whole, since a field's name can be what makes its value a secret
            memory.metadata = masked(actor, memory.metadata)
        for check in checks:
            values = check.read(memory)
            if any(map(check.test, masked(actor, values) if is_masked else values)):
                passed[check].append(memory.pk)
    return passed


def condition_of(actor: Actor, filters: Any) -> Q:
    """Translate mem0's filters to a condition on memories."""
    as_json = json.dumps(filters, ensure_ascii=False)
    if len(as_json) > MAX_CHARACTERS:
        raise filter_error(f"At most {MAX_CHARACTERS:,} characters.")
    check_storable(as_json)
    tree = _Parser(actor).tree(filters)
    # The widest condition assumes that a memory passes every comparison that needs decrypting.
    widest = _as_q(tree, lambda _, negated: NOTHING if negated else EVERYTHING)
    if not (checks := list(_checks(tree))):
        return widest
    passed = _decrypt(actor, checks, widest)
    # Within `widest`, which is all that was decrypted.
    return widest & _as_q(tree, lambda check, _: Q(pk__in=among(passed[check])))


def only_user(filters: Mapping[str, Any]) -> str | None:
    """Return the user that a valid filter explicitly requires, if there is one."""
    if isinstance(user := filters.get("user_id"), str) and user != ANY:
        return user
    parts = filters.get("AND", [])
    return next(filter(None, map(only_user, parts if isinstance(parts, list) else [parts])), None)
