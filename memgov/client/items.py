"""How an item of a LangGraph store is kept as a memory. Imports write it the same way."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

MARK = "langgraph"
INDEXED = "langgraph-indexed"
NAME_LENGTH = 200


def fitted(name: str) -> str:
    """A name that is too long for memgov is known by its hash."""
    return name if len(name) <= NAME_LENGTH else hashlib.sha256(name.encode()).hexdigest()


def namespace_tag(prefix: Sequence[str]) -> str:
    # LangGraph allows no full stop in a label.
    return fitted(".".join([MARK, *prefix]))


def external_id(namespace: Sequence[str], key: str) -> str:
    return fitted(MARK + json.dumps([*namespace, key], ensure_ascii=False))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(inner)
    elif isinstance(value, str) and value.strip():
        yield value


def memory_of(
    namespace: Sequence[str],
    key: str,
    value: Mapping[str, Any],
    *,
    subject: str | None,
    fields: Sequence[str] | None = None,
    text: str | None = None,
) -> dict[str, Any]:
    """Its content is `text`, or else the strings in `fields`, or else all of its strings."""
    chosen = [value.get(name) for name in fields] if fields else value
    content = "\n".join(_texts(text) if text else _texts(chosen))
    prefixes = [namespace[:depth] for depth in range(len(namespace) + 1)]
    return {
        "content": content or json.dumps(dict(value), ensure_ascii=False),
        **({"subject": subject} if subject else {}),
        "external_id": external_id(namespace, key),
        # Not inferred: an item expires only when it is given a time to live.
        "ttl_class": "general",
        "tags": [*map(namespace_tag, prefixes), INDEXED],
        "metadata": {MARK: {"namespace": list(namespace), "key": key, "value": dict(value)}},
    }
