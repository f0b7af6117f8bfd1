"""Reads Markdown notes: each list item, paragraph and table row is a memory."""

import re
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, NamedTuple

from django.utils.translation import gettext

from memgov.core.errors import InvalidError, TooLargeError
from memgov.core.inputs import is_storable
from memgov.ingest.imports.records import MEGABYTE, Format, Options, Record, Source

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

# Parsing takes some seconds for each megabyte.
MAX_LENGTH = 2 * MEGABYTE
MAX_CONTEXT = 200

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n[\w-]+:.*?\n---[ \t]*(\n|\Z)", re.DOTALL)
_CHECKBOX = re.compile(r"\A\[ \]\s+")
_TYPED_BULLET = re.compile(r"^([ \t]*)[•◦▪‣][ \t]*", re.MULTILINE)
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_STRUCTURE = re.compile(r"(#{1,6}|[-*+•]) \S")


class Note(NamedTuple):
    line: int
    text: str


def looks_like_notes(beginning: str) -> bool:
    """Return whether most of a text's first lines are headings or list items."""
    lines = list(filter(None, map(str.strip, _FRONT_MATTER.sub("", beginning).splitlines())))[:30]
    return 2 * sum(bool(_STRUCTURE.match(line)) for line in lines) > len(lines)


def _plain(node: "SyntaxTreeNode") -> str:
    """Return a node's text without its markup. What is struck through is no longer true."""
    if node.type in ("softbreak", "hardbreak"):
        return " "
    if node.type in ("s", "image"):
        return ""
    if node.type in ("text", "code_inline", "fence", "code_block"):
        return node.content
    text = "".join(map(_plain, node.children))
    address = str(node.attrs["href"]) if node.type == "link" else ""
    return f"{text} ({address})" if address.startswith("http") and address != text else text


def _note(node: "SyntaxTreeNode", context: list[str], text: str) -> Iterator[Note]:
    if text := _CHECKBOX.sub("", text.strip()):
        labels = [label.rstrip(":： ")[:MAX_CONTEXT] for label in context if label]
        yield Note(node.map[0] + 1 if node.map else 1, ": ".join([*labels, text]))


def _table(table: "SyntaxTreeNode", context: list[str]) -> Iterator[Note]:
    header, *rows = (node for node in table.walk() if node.type == "tr")
    headings = [_plain(cell)[:MAX_CONTEXT] for cell in header.children]
    for row in rows:
        cells = zip(headings, map(_plain, row.children), strict=False)
        text = "; ".join(f"{name}: {cell}" if name else cell for name, cell in cells if cell)
        yield from _note(row, context, text)


def _blocks(parent: "SyntaxTreeNode", context: list[str]) -> Iterator[Note]:
    """Yield the notes under a node. Each starts with its headings and the items above it."""
    titles = [node for node in parent.children if node.type == "heading" and node.tag == "h1"]
    headings: dict[str, str] = {}
    lead = ""
    for node in parent.children:
        here, following = [*context, *headings.values()], node.next_sibling
        if node.type == "heading":
            headings = {tag: text for tag, text in headings.items() if tag < node.tag}
            if not (titles == [node] and node.previous_sibling is None):
                headings[node.tag] = _plain(node).strip()
        elif node.type == "table":
            yield from _table(node, here)
        elif node.type in ("paragraph", "fence", "code_block"):
            text = _plain(node).strip()
            is_label = text.endswith((":", "："))
            has_details = following is not None and following.type.endswith(("_list", "fence"))
            if not (is_label and has_details):
                yield from _note(node, [*here, lead], text)
            if has_details and (is_label or parent.type == "list_item"):
                lead = text
                continue
        else:
            yield from _blocks(node, [*here, lead])
        lead = ""


def notes_in(text: str) -> list[Note]:
    from markdown_it import MarkdownIt  # slow to load
    from markdown_it.tree import SyntaxTreeNode

    if len(text) > MAX_LENGTH:
        raise TooLargeError(gettext("Notes are limited to 2 MB. Split the file."))
    for hidden in (_FRONT_MATTER, _COMMENT):
        text = hidden.sub(lambda found: "\n" * found[0].count("\n"), text)
    # Text that was copied from a web page has no-break spaces after its bullets.
    text, parser = text.replace("\xa0", " "), MarkdownIt("js-default")
    try:
        return list(_blocks(SyntaxTreeNode(parser.parse(_TYPED_BULLET.sub(r"\1- ", text))), []))
    except RecursionError:
        raise InvalidError(gettext("It is nested too deeply.")) from None


def read_notes(file: IO[str], options: Options) -> Source:
    text = file.read(MAX_LENGTH + 1)
    if not is_storable(text):
        raise UnicodeError
    records = [Record(line, {"content": note}, [note]) for line, note in notes_in(text)]
    source = Source(Format.MARKDOWN, iter(records), header=["content"])
    source.mapping = {"list items, paragraphs, table rows": "content"}
    source.warn_if_unowned(options)
    return source
