"""mem0's filters, a tree of AND, OR and NOT over comparisons, as a condition on memories."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import Q
from rest_framework import serializers

from memgov.api.mem0 import conditions
from memgov.api.mem0.conditions import ANY, EVERYTHING, METADATA, NOTHING, Decrypted, refused
from memgov.core.inputs import check_storable, flat_errors
from memgov.core.personal_data import among
from memgov.memories.output import masked, masker_for
from memgov.memories.visibility import visible_to, with_names
from tenants.actors import Actor

MOST_DECRYPTED = 10_000
MOST_CHARACTERS = 64_000
MOST_COMPARISONS = 100
MOST_VALUES = 1000
MOST_LEVELS = 12

_SYNONYMS = {"session_id": "run_id"}


@dataclass(frozen=True)
class _Branch:
    # NOT holds if none of its children does.
    kind: str
    children: Sequence["_Node"]


_Node = _Branch | Q | Decrypted


class _Parser:
    def __init__(self, actor: Actor) -> None:
        self.actor, self.comparisons = actor, 0

    def tree(self, given: Any, level: int = 0, prefix: str = "") -> _Node:
        if level > MOST_LEVELS:
            raise refused(f"At most {MOST_LEVELS} levels.")
        # An unset variable in a client must not widen a filter to everybody.
        if not isinstance(given, Mapping) or not given:
            raise refused('Each condition is an object, such as {"user_id": "alice"}.')
        return _Branch("AND", [self._entry(prefix + k, v, level) for k, v in given.items()])

    def _entry(self, name: str, given: Any, level: int) -> _Node:
        if name in ("AND", "OR", "NOT"):
            parts = given if isinstance(given, list) and given else [given]
            return _Branch(name, [self.tree(part, level + 1) for part in parts])
        field = _SYNONYMS.get(name, name)
        has_signs = isinstance(given, Mapping) and not given.keys().isdisjoint(conditions.OPERATORS)
        is_nested = field.startswith(METADATA) and isinstance(given, Mapping) and not has_signs
        if field == "metadata" or is_nested:
            return self.tree(given, level + 1, f"{field}.")
        if field not in conditions.FIELDS and not field.startswith(METADATA):
            raise refused(f"Unknown field {name[:50]}. Use {', '.join(conditions.FIELDS)}.")
        if not isinstance(given, Mapping):
            usual = "icontains" if field == "keywords" and given != ANY else "eq"
            given = {"in" if isinstance(given, list) else usual: given}
        if not given:
            raise refused(f"{name} has no condition.")
        return _Branch("AND", [self._comparison(field, *each) for each in given.items()])

    def _comparison(self, field: str, sign: str, value: Any) -> _Node:
        self.comparisons += 1
        if self.comparisons > MOST_COMPARISONS:
            raise refused(f"At most {MOST_COMPARISONS} comparisons: use `in` for a list.")
        if sign not in conditions.OPERATORS:
            raise refused(f"Unknown operator {sign[:50]}. Use {', '.join(conditions.OPERATORS)}.")
        if sign in ("in", "nin") and not (isinstance(value, list) and len(value) <= MOST_VALUES):
            raise refused(f"{sign} takes a list of at most {MOST_VALUES:,} values.")
        try:
            if sign not in ("eq", "ne", "in", "nin"):
                return conditions.compared(field, sign, value)
            values = value if sign in ("in", "nin") else [value]
            is_any = value == ANY
            node = (
                conditions.present(field)
                if is_any
                else conditions.one_of(self.actor, field, values)
            )
        except serializers.ValidationError as error:
            raise refused(f"{field}: {next(flat_errors(error.detail))[1]}") from None
        return _Branch("NOT", [node]) if sign in ("ne", "nin") else node


def _checks(node: _Node) -> Iterator[Decrypted]:
    if isinstance(node, Decrypted):
        yield node
    for child in node.children if isinstance(node, _Branch) else ():
        yield from _checks(child)


def _as_q(node: _Node, decide: Callable[[Decrypted, bool], Q], negated: bool = False) -> Q:
    if isinstance(node, Decrypted):
        return decide(node, negated)
    if isinstance(node, Q):
        return node
    parts = [_as_q(child, decide, negated != (node.kind == "NOT")) for child in node.children]
    joined = Q(*parts, _connector=Q.AND if node.kind == "AND" else Q.OR)
    return ~joined if node.kind == "NOT" else joined


def _decrypt(actor: Actor, checks: Sequence[Decrypted], widest: Q) -> dict[Decrypted, list[UUID]]:
    candidates = visible_to(actor).filter(widest)
    if candidates[MOST_DECRYPTED:].exists():
        raise refused(
            f"This would decrypt more than {MOST_DECRYPTED:,} memories. "
            "Narrow it by an id, a date or an exact value."
        )
    # What is masked for a key cannot be guessed at, letter by letter, through a filter.
    is_masked = masker_for(actor) is not None
    passed: dict[Decrypted, list[UUID]] = {check: [] for check in checks}
    for memory in with_names(candidates).iterator(500):
        if is_masked:  # whole, since a field's name can be what makes its value a secret
            memory.metadata = masked(actor, memory.metadata)
        for check in checks:
            values = check.read(memory)
            if any(map(check.test, masked(actor, values) if is_masked else values)):
                passed[check].append(memory.pk)
    return passed


def condition_of(actor: Actor, filters: Any) -> Q:
    spelt = json.dumps(filters, ensure_ascii=False)
    if len(spelt) > MOST_CHARACTERS:
        raise refused(f"At most {MOST_CHARACTERS:,} characters.")
    check_storable(spelt)
    tree = _Parser(actor).tree(filters)
    # With every comparison that needs decrypting taken in the memory's favour.
    widest = _as_q(tree, lambda _, negated: NOTHING if negated else EVERYTHING)
    if not (checks := list(_checks(tree))):
        return widest
    passed = _decrypt(actor, checks, widest)
    # Within `widest`, which is all that was decrypted.
    return widest & _as_q(tree, lambda check, _: Q(pk__in=among(passed[check])))


def only_user(filters: Mapping[str, Any]) -> str | None:
    """The user whom a valid filter plainly requires, if there is one."""
    if isinstance(user := filters.get("user_id"), str) and user != ANY:
        return user
    parts = filters.get("AND", [])
    return next(filter(None, map(only_user, parts if isinstance(parts, list) else [parts])), None)
