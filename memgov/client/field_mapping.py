"""Maps LangGraph's items and mem0's fields to memories, for the client, routes and imports."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

# The metadata key and the tag that mark a memory as an item of a LangGraph store.

MARK = "langgraph"
INDEXED = "langgraph-indexed"
NAME_LENGTH = 200

RESERVED = "mem0:"
IMMUTABLE = "mem0:immutable"
ANY_APP = "mem0:app"
APP = "mem0:app:"
APP_LENGTH = NAME_LENGTH - len(APP)


def shorten_name(name: str) -> str:
    """Replace a name that is too long for memgov with its hash."""
    return name if len(name) <= NAME_LENGTH else hashlib.sha256(name.encode()).hexdigest()


def namespace_tag(prefix: Sequence[str]) -> str:
    # LangGraph allows no full stop in a label.
    return shorten_name(".".join([MARK, *prefix]))


def external_id(namespace: Sequence[str], key: str) -> str:
    return shorten_name(MARK + json.dumps([*namespace, key], ensure_ascii=False))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(inner)
    elif isinstance(value, str) and value.strip():
        yield value


def is_langmem(value: Any) -> bool:
    """Return whether a value is LangMem's envelope, whose `kind` only names a Python class."""
    return (
        isinstance(value, Mapping)
        and isinstance(value.get("kind"), str)
        and isinstance(value.get("content"), Mapping)
    )


def text_of(value: Any) -> str:
    """Join all the strings that an item's value says. LangMem's fields keep their names."""
    if not is_langmem(value):
        return "\n".join(_texts(value))
    fields = {name: each for name, each in value["content"].items() if each not in (None, "", [])}
    return "\n".join(
        _field_text(each) if name == "content" else f"{name}: {_field_text(each)}"
        for name, each in fields.items()
    )


def _field_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def memory_of(
    namespace: Sequence[str],
    key: str,
    value: Mapping[str, Any],
    *,
    subject: str | None,
    fields: Sequence[str] | None = None,
    text: str | None = None,
) -> dict[str, Any]:
    """Convert a LangGraph item to a memory's fields.

    Its content is `text`, or else the strings in `fields`, or else all of its strings.
    """
    chosen = [value.get(name) for name in fields] if fields else value
    content = text_of(text or chosen)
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


# The tags that hold mem0's fields in a memory.


def end_of(day: date | str) -> datetime:
    """Return the end of an expiration date: a day in UTC, through which the memory is valid."""
    last = date.fromisoformat(day) if isinstance(day, str) else day
    return datetime.combine(last + timedelta(1), time(), UTC)


def last_day(expires_at: datetime) -> str:
    return (expires_at.astimezone(UTC) - timedelta(microseconds=1)).date().isoformat()


def app_of(tags: Sequence[str]) -> str | None:
    return next((tag.removeprefix(APP) for tag in tags if tag.startswith(APP)), None)


def categories_of(tags: Sequence[str]) -> list[str]:
    return [tag for tag in tags if not tag.startswith(RESERVED)]


def is_run_or_app(task: str | None, conversation: str | None, tags: Sequence[str]) -> bool:
    """Return whether a memory's task only stands for a mem0 run_id or app_id."""
    return bool(task) and (task == conversation or ANY_APP in tags)


def fields_of(given: Mapping[str, Any]) -> dict[str, Any]:
    """Convert mem0's fields to a memory's."""
    run, app = given.get("run_id") or given.get("session_id"), given.get("app_id")
    immutable, day = given.get("immutable"), given.get("expiration_date")
    fields = {
        "subject": given.get("user_id"),
        "agent": given.get("agent_id"),
        "conversation": run,
        # Repeats merge only within a task. Without one, deleting a run could take another's memory.
        "task": shorten_name(f"{app}/{run or ''}") if app else run,
        "tags": [
            *(given.get("categories") or ()),
            *([ANY_APP, f"{APP}{app}"] if app else ()),
            *([IMMUTABLE] if immutable else ()),
        ],
        "metadata": given.get("metadata") or {},
        "protected": True if immutable else None,
        "expires_at": end_of(day) if day else None,
    }
    return {name: value for name, value in fields.items() if value is not None}
