"""Unwraps the JSON of Letta, Zep and MCP's memory server, and converts Letta's and Zep's items.

The keys of `fields` and `item` are in lower case.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext

from memgov.core.errors import InvalidError
from memgov.core.inputs import parse_json
from memgov.ingest.imports.notes import notes_in
from memgov.ingest.imports.records import Fields, Source

# The line under a label, and those after it that start in lower case and have no label.
_LABEL_ABOVE = re.compile(r"[:：] *\r?\n *(\w[^:\n]*$(?:\n[a-z][^:\n]*$)*)", re.MULTILINE)
_LETTA_LISTS = ("core_memory", "blocks", "memory_blocks", "passages", "archival_memory")
_ZEP_LISTS = ("edges", "facts", "relevant_facts")


def _lists(fields: Fields, names: tuple[str, ...]) -> list[Any] | None:
    found = [fields[name] for name in names if isinstance(fields.get(name), list)]
    return [item for each in found for item in each] if found else None


def _mcp_graph(fields: Any) -> list[Any] | None:
    """Return the graph of `read_graph`, whether bare or inside a tool's result."""
    match fields:
        case {"entities": list(), "content": _}:
            return None
        case {"entities": list()}:
            return _lists(fields, ("entities", "relations"))
        case {"result": dict(inner)} | {"structuredcontent": dict(inner)}:
            return _mcp_graph(inner)
        case {"content": [{"type": "text", "text": str(text)}]}:
            with suppress(InvalidError):
                return _mcp_graph(parse_json(text))
    return None


def items_in(fields: Fields) -> list[Any] | None:
    """Return the items that another store's document holds, or None if it is no such document."""
    if (graph := _mcp_graph(fields)) is not None or "content" in fields:
        return graph
    if (facts := _lists(fields, _ZEP_LISTS)) is not None:
        user = fields.get("user")
        owner = fields.get("user_id") or (user.get("user_id") if isinstance(user, dict) else None)
        edges = ({"fact": each} if isinstance(each, str) else each for each in facts)
        return [{"user_id": owner, **each} if isinstance(each, dict) else each for each in edges]
    memory = fields.get("memory")
    return _lists(memory if isinstance(memory, dict) else fields, _LETTA_LISTS)


def is_letta(item: Fields) -> bool:
    return {"label", "value"} <= item.keys() or str(item.get("id")).startswith("passage-")


def from_letta(source: Source, item: Fields) -> list[Fields]:
    """Convert an archival passage, or each line of a block of core memory."""
    created = {"created_at": item.get("created_at")}
    if "label" not in item:
        return [{"content": item.get("text"), "tags": item.get("tags"), **created}]
    label, value = str(item["label"] or "").strip(), item.get("value") or ""
    if not isinstance(value, str):
        raise InvalidError.of("value", gettext("Give a text."))
    if label == "persona":
        source.warn(gettext("The block persona describes the agent, and is left out."))
        return []
    # An agent appends a line for each fact, and Markdown would join them.
    value = _LABEL_ABOVE.sub(lambda found: f": {'; '.join(found[1].splitlines())}", value)
    notes = notes_in(value.replace("\n", "\n\n"))
    created["created_at"] = item.get("updated_at") or created["created_at"]
    return [{"content": note.text, "metadata": {"block": label}, **created} for note in notes]


def from_claude(item: Fields) -> list[Fields]:
    """Convert the notes in the memories.json of Claude's export: the chats' and each project's."""
    projects = item.get("project_memories")
    texts = [
        item.get("conversations_memory"),
        *(projects.values() if isinstance(projects, dict) else ()),
    ]
    return [
        {"content": note.text} for text in texts if isinstance(text, str) for note in notes_in(text)
    ]


def _is_past(value: Any) -> bool:
    try:
        at = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return False
    return at.replace(tzinfo=at.tzinfo or UTC) <= timezone.now()


def from_zep(source: Source, item: Fields) -> list[Fields]:
    """Convert an edge of Zep's or Graphiti's graph. Clients in JavaScript write validAt."""
    given = {name.replace("_", ""): value for name, value in item.items()}
    until = given.get("invalidat")
    if _is_past(until) or (given.get("expiredat") and not until):
        source.warn(gettext("Facts that Zep marks as no longer true are left out."))
        return []
    since = given.get("validat")
    return [
        {
            "content": given.get("fact"),
            "subject": given.get("userid"),
            "external_id": given.get("uuid"),
            "created_at": since if _is_past(since) else given.get("createdat"),
            "expires_at": until,
            "metadata": {"relation": given["name"]} if given.get("name") else {},
        }
    ]
