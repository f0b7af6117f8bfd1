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
# A heading with more words and nothing under it is a note itself.
MAX_LABEL_WORDS = 3

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n[\w-]+:.*?\n---[ \t]*(\n|\Z)", re.DOTALL)
_CHECKBOX = re.compile(r"\A\[ \]\s+")
_TYPED_BULLET = re.compile(r"^([ \t]*)[•◦▪‣][ \t]*", re.MULTILINE)
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_TAGS = re.compile(r"</?(?:b|i|u|em|strong|mark)>|(<br ?/?>)")
# A title like this says nothing of the notes under it. "Allergies" does.
_GENERAL = re.compile(
    r"memor|\bnot[eai]|\.md\b|\b(?:me|user|profile)\b|记忆|笔记|メモ", re.IGNORECASE
)
_BELOW_HEADINGS = "h7"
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
    if node.type == "text":
        return _TAGS.sub(lambda tag: " " if tag[1] else "", node.content)
    if node.type in ("code_inline", "fence", "code_block"):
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


def _is_bold_line(node: "SyntaxTreeNode") -> bool:
    """Return whether it is a few bold words alone, which people use as a heading."""
    if node.type != "paragraph" or not (node.parent and node.parent.is_root):
        return False
    kinds = [part.type for part in node.children[0].children if _plain(part).strip(":： ")]
    text = _plain(node).strip()
    return kinds == ["strong"] and len(text.split()) <= MAX_LABEL_WORDS and text[-1] not in ".!。！"


def _is_alone(heading: "SyntaxTreeNode") -> bool:
    """Return whether nothing stands under a heading or a bold line."""
    following = heading.next_sibling
    if following is None:
        return True
    if heading.type != "heading":
        return following.type == "heading" or _is_bold_line(following)
    return following.type == "heading" and following.tag <= heading.tag


def _blocks(parent: "SyntaxTreeNode", context: list[str]) -> Iterator[Note]:
    """Yield the notes under a node. Each starts with its headings and the items above it."""
    titles = [node for node in parent.children if node.type == "heading" and node.tag == "h1"]
    headings: dict[str, str] = {}
    lead = ""
    for node in parent.children:
        here, following = [*context, *headings.values()], node.next_sibling
        if node.type == "heading":
            headings = {tag: text for tag, text in headings.items() if tag < node.tag}
            headings[node.tag] = text = _plain(node).strip()
            if titles == [node] and node.previous_sibling is None and _GENERAL.search(text):
                del headings[node.tag]
            elif _is_alone(node) and len(text.split()) > MAX_LABEL_WORDS:
                yield from _note(node, [*context, *headings.values()][:-1], text)
        elif _is_bold_line(node) and not _is_alone(node):
            headings[_BELOW_HEADINGS] = _plain(node).strip()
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
