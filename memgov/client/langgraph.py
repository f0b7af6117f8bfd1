"""A LangGraph store in memgov. It needs the extra `langgraph`."""

import asyncio
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any, cast

from langgraph.store.base import (
    BaseStore,
    GetOp,
    InvalidNamespaceError,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    get_text_at_path,
)

from memgov.client.api import Client
from memgov.client.field_mapping import INDEXED, MARK, external_id, memory_of, namespace_tag
from memgov.client.transport import MemgovError
from memgov.client.types import Filters, Hit, Memory

MAX_HITS = 500
MAX_SUBJECTS = 50

_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def _compare(value: Any, comparator: str, wanted: Any) -> bool:
    if comparator in ("$eq", "$ne"):
        return bool(value == wanted) == (comparator == "$eq")
    if comparator not in _ORDERINGS:
        raise ValueError(f"Unknown operator {comparator}: use $eq, $ne, {', '.join(_ORDERINGS)}.")
    try:
        return bool(_ORDERINGS[comparator](value, wanted))
    except TypeError:
        return False


def _matches(value: Any, wanted: Any) -> bool:
    if not isinstance(wanted, Mapping):
        return bool(value == (list(wanted) if isinstance(wanted, tuple) else wanted))
    if any(name.startswith("$") for name in wanted):
        return all(_compare(value, *condition) for condition in wanted.items())
    return isinstance(value, dict) and all(_matches(value.get(k), v) for k, v in wanted.items())


def _matches_namespace(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(namespace[::step], condition.path[::step], strict=False)
    return len(namespace) >= len(condition.path) and all(b in (a, "*") for a, b in pairs)


def _check_namespace(op: Op) -> None:
    """Refuse a label that would name another namespace's tag. LangGraph checks only some calls."""
    if isinstance(op, ListNamespacesOp):
        labels = tuple(label for each in op.match_conditions or () for label in each.path)
    else:
        labels = op.namespace_prefix if isinstance(op, SearchOp) else op.namespace
    if not all(isinstance(label, str) and label and "." not in label for label in labels):
        raise InvalidNamespaceError("Each label of a namespace must be a text with no full stop.")


def _is_live(memory: Memory) -> bool:
    return MARK in memory["metadata"] and not memory["expired"] and memory["state"] != "quarantined"


def _passes(memory: Memory, op: SearchOp) -> bool:
    return _is_live(memory) and _matches(memory["metadata"][MARK]["value"], op.filter or {})


def _item_fields(memory: Memory) -> dict[str, Any]:
    item = memory["metadata"][MARK]
    return {
        "namespace": tuple(item["namespace"]),
        "key": item["key"],
        "value": item["value"],
        "created_at": datetime.fromisoformat(memory["created_at"]),
        "updated_at": datetime.fromisoformat(memory["updated_at"]),
    }


def _expiry_in(minutes: float) -> datetime:
    return datetime.now(UTC) + timedelta(minutes=minutes)


@contextmanager
def _ignore_errors(*codes: str) -> Iterator[None]:
    try:
        yield
    except MemgovError as error:
        if error.code not in codes:
            raise


class MemgovStore(BaseStore):
    """A LangGraph store that keeps each item as one memory.

    The tenant's quota, policy, erasure and audit trail therefore apply to the items.
    """

    supports_ttl = True

    def __init__(
        self,
        client: Client,
        *,
        subject: int | Callable[[tuple[str, ...]], str | None] | None,
        fields: Sequence[str] | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        """Create a store. `subject` says who owns an item, so that erasing that person erases it.

        It is the index of their name in the namespace, or a function of the namespace, or None if
        the items have no owner. `fields` are the paths to search in; by default, every string.
        """
        self._client, self._subject, self._fields = client, subject, fields
        self.ttl_config = ttl

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Run the operations in order. They are not one transaction."""
        ops = list(ops)
        for op in ops:
            _check_namespace(op)
        return [self._run(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _run(self, op: Op) -> Result:
        if isinstance(op, GetOp):
            return self._get(op)
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op)
        if op.value is None:
            self._delete(op)
        else:
            self._put(op, op.value)
        return None

    def _subject_of(self, namespace: tuple[str, ...]) -> str | None:
        if callable(self._subject):
            return self._subject(namespace)
        index = self._subject
        in_range = index is not None and -len(namespace) <= index < len(namespace)
        return namespace[cast(int, index)] if in_range else None

    def _subject_of_prefix(self, prefix: tuple[str, ...]) -> str | None:
        """Return the subject of all items under the prefix, if the prefix determines it."""
        counted_from_start = isinstance(self._subject, int) and self._subject >= 0
        return self._subject_of(prefix) if counted_from_start else None

    def _find(self, op: GetOp | PutOp) -> Memory | None:
        return next(self._client.memories(external_id=external_id(op.namespace, op.key)), None)

    def _memories_under(self, prefix: tuple[str, ...]) -> Iterator[Memory]:
        filters: Filters = {"tag": namespace_tag(prefix)}
        if subject := self._subject_of_prefix(prefix):
            filters["subject"] = subject
        return filter(_is_live, self._client.memories(**filters))

    def _refresh(self, memories: Iterable[Memory]) -> None:
        for memory in memories:
            if minutes := memory["metadata"][MARK].get("ttl"):
                # A read-only key cannot refresh the expiry, but its read must still succeed.
                with _ignore_errors("not_found", "missing_scope", "forbidden"):
                    self._client.edit(memory["id"], expires_at=_expiry_in(minutes))

    def _get(self, op: GetOp) -> Item | None:
        memory = self._find(op)
        if memory is None or not _is_live(memory):
            return None
        self._refresh([memory] if op.refresh_ttl else [])
        return Item(**_item_fields(memory))

    def _put(self, op: PutOp, value: Mapping[str, Any]) -> None:
        paths = op.index or self._fields or ()
        text = "\n".join(text for path in paths for text in get_text_at_path(dict(value), path))
        subject = self._subject_of(op.namespace)
        fields = memory_of(op.namespace, op.key, value, subject=subject, text=text)
        if op.index is False or (paths and not text):
            fields["tags"].remove(INDEXED)
        if op.ttl is not None:
            fields["expires_at"], fields["metadata"][MARK]["ttl"] = _expiry_in(op.ttl), op.ttl
        memory = self._client.remember(**fields)
        if op.ttl is None and memory["expires_at"]:
            # A write keeps what it leaves out, which here is an earlier time to live.
            self._client.edit(memory["id"], expires_at=None)

    def _delete(self, op: PutOp) -> None:
        if memory := self._find(op):
            with _ignore_errors("not_found"):
                self._client.discard(memory["id"])

    def _search(self, op: SearchOp) -> list[SearchItem]:
        found: Iterable[Memory]
        if op.query and op.query.strip() and op.limit:
            found = self._ranked(op, op.query)
        else:
            found = (
                memory
                for memory in self._memories_under(op.namespace_prefix)
                if _passes(memory, op)
            )
        page = list(islice(found, op.offset, op.offset + op.limit))
        self._refresh(page if op.refresh_ttl else [])
        return [SearchItem(**_item_fields(m), score=cast(Hit, m).get("relevance")) for m in page]

    def _ranked(self, op: SearchOp, query: str) -> list[Hit]:
        """Search each subject under the prefix and merge the hits: a search covers only one."""
        named, prefix = self._subject_of_prefix(op.namespace_prefix), op.namespace_prefix
        subjects: set[str | None] = {named} if named else set()
        for memory in () if named else self._memories_under(prefix):
            subjects.add(memory["subject"])
            if len(subjects) > MAX_SUBJECTS:
                raise ValueError(f"A query covers at most {MAX_SUBJECTS} subjects: narrow it.")
        hits = {hit["id"]: hit for subject in subjects for hit in self._hits(op, query, subject)}
        return sorted(hits.values(), key=lambda hit: -hit["relevance"])

    def _hits(self, op: SearchOp, query: str, subject: str | None) -> list[Hit]:
        equal = {k: v for k, v in (op.filter or {}).items() if isinstance(v, str | int | float)}
        wanted = op.offset + op.limit
        # Each hit counts as an access, so more are asked for only if the filter leaves too few.
        for limit in sorted({min(wanted, MAX_HITS), MAX_HITS}):
            hits = self._client.search(
                query,
                subject=subject,
                limit=limit,
                tags=[namespace_tag(op.namespace_prefix), INDEXED],
                metadata={MARK: {"value": equal}},
                min_confidence=0,
                include_archived=True,
                include_superseded=True,
            )["results"]
            passed = [hit for hit in hits if _passes(hit, op)]
            if len(passed) >= wanted or len(hits) < limit:
                break
        return passed

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        conditions = op.match_conditions or ()
        start = next((tuple(c.path) for c in conditions if c.match_type == "prefix"), ())
        known = start[: start.index("*")] if "*" in start else start
        used = {
            tuple(memory["metadata"][MARK]["namespace"]) for memory in self._memories_under(known)
        }
        fitting = {
            each[: op.max_depth]
            for each in used
            if all(_matches_namespace(each, c) for c in conditions)
        }
        return sorted(fitting)[op.offset : op.offset + op.limit]
