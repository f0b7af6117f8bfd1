"""What every reader takes and gives."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from memgov.core.errors import ServiceError

MEGABYTE = 1024 * 1024
MAX_LINE = 2 * MEGABYTE

Fields = dict[str, Any]
# From an item of another store to the memories that it holds.
Converter = Callable[[Fields], list[Fields]]


class Format(StrEnum):
    JSON_LINES = "jsonl"
    CSV = "csv"
    XLSX = "xlsx"
    MEM0 = "mem0"
    MCP = "mcp"
    LANGGRAPH = "langgraph"


FORMAT_NAMES = {
    Format.JSON_LINES: "JSON Lines",
    Format.CSV: "CSV",
    Format.XLSX: "XLSX",
    Format.MEM0: "mem0",
    Format.MCP: "MCP",
    Format.LANGGRAPH: "LangGraph",
}


@dataclass(frozen=True)
class Options:
    """What a file cannot say for itself."""

    format: str = ""
    encoding: str = "utf-8-sig"
    # For memories that name none.
    subject: str = ""
    # Spreadsheets: a field for some of the columns, by their headings.
    columns: Mapping[str, str] = field(default_factory=dict)
    # A row may leave its subject empty, though others name one.
    tenant_wide: bool = False
    date_order: str = ""
    sheet: str = ""
    # LangGraph: which part of the namespace is the subject, from 1, or 0 for none.
    subject_part: int | None = None
    text_field: str = ""
    # For what is read whole: a workbook, unpacked, and a JSON document.
    most_bytes: int = 100 * MEGABYTE


class Record(NamedTuple):
    # A line, a row, or a place in a JSON list, from 1.
    line: int
    fields: Fields | ServiceError
    # As the file had it, a cell for each heading of the source's `header`.
    original: list[str]


@dataclass
class Source:
    format: Format
    # What is wrong with the file as a whole is raised before the first of them.
    records: Iterator[Record]
    header: list[str] = field(default_factory=lambda: ["row"])
    # What each column or key of the file becomes.
    mapping: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def quoted(text: object, length: int = 40) -> str:
    """A heading or a value, short and printable, for a message."""
    shown = "".join(c if c.isprintable() else " " for c in str(text)[: length + 1])
    return f'"{shown[:length]}…"' if len(shown) > length else f'"{shown}"'
