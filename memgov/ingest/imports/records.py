"""The types that all file readers share: formats, options, records and sources."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from django.utils.translation import gettext

from memgov.core.errors import ServiceError

MEGABYTE = 1024 * 1024
MAX_LINE = 2 * MEGABYTE

# The field of a record that holds messages to extract from, instead of a memory.
CHAT = "chat"

Fields = dict[str, Any]
# Converts an item of another store to the fields of its memories.
Converter = Callable[[Fields], list[Fields]]


class Format(StrEnum):
    JSON_LINES = "jsonl"
    CSV = "csv"
    XLSX = "xlsx"
    MEM0 = "mem0"
    MCP = "mcp"
    LANGGRAPH = "langgraph"
    LETTA = "letta"
    ZEP = "zep"
    MARKDOWN = "markdown"
    CHATGPT = "chatgpt"
    CLAUDE = "claude"


FORMAT_NAMES = {
    Format.JSON_LINES: "JSON Lines",
    Format.CSV: "CSV",
    Format.XLSX: "XLSX",
    Format.MEM0: "mem0",
    Format.MCP: "MCP",
    Format.LANGGRAPH: "LangGraph",
    Format.LETTA: "Letta",
    Format.ZEP: "Zep",
    Format.MARKDOWN: "Markdown",
    Format.CHATGPT: "ChatGPT",
    Format.CLAUDE: "Claude",
}


@dataclass(frozen=True)
class Options:
    """The import options: what cannot be detected from the file."""

    format: str = ""
    encoding: str = "utf-8-sig"
    # For memories that name none.
    subject: str = ""
    # Spreadsheets: a field for some of the columns, by their headings.
    columns: Mapping[str, str] = field(default_factory=dict)
    # A row may leave its subject empty, though others name one.
    tenant_wide: bool = False
    # The first row is data, and the columns are called "column 1" and so on.
    no_header: bool = False
    date_order: str = ""
    sheet: str = ""
    # LangGraph: which part of the namespace is the subject, from 1, or 0 for none.
    subject_part: int | None = None
    text_field: str = ""
    # The size limit for what is read whole: an unpacked workbook, or a JSON document.
    max_bytes: int = 100 * MEGABYTE


class Record(NamedTuple):
    # A line, a row, or a place in a JSON list, from 1.
    line: int
    fields: Fields | ServiceError
    # The original cells, one for each heading of the source's `header`.
    original: list[str]


@dataclass
class Source:
    """An opened file: its format, its records, and how its columns are mapped."""

    format: Format
    # An error in the file as a whole is raised before the first record.
    records: Iterator[Record]
    header: list[str] = field(default_factory=lambda: ["row"])
    # What each column or key of the file becomes.
    mapping: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def warn_if_unowned(self, options: Options) -> None:
        if not options.subject:
            self.warn(
                gettext(
                    "This format names no owner. Without a subject, every user is shown "
                    "these memories."
                )
            )


def quoted(text: object, length: int = 40) -> str:
    """Quote a heading or a value for a message, shortened and made printable."""
    printable = "".join(c if c.isprintable() else " " for c in str(text)[: length + 1])
    return f'"{printable[:length]}…"' if len(printable) > length else f'"{printable}"'
