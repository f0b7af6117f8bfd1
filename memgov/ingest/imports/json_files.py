"""JSON with one object on each line, or as one document with a list of them."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from django.utils.translation import gettext

from memgov.core.errors import InvalidError, ServiceError, TooLargeError
from memgov.core.inputs import parse_json
from memgov.ingest.imports.foreign import converter_for
from memgov.ingest.imports.records import (
    MAX_LINE,
    MEGABYTE,
    Converter,
    Fields,
    Format,
    Options,
    Record,
    Source,
)

SAMPLE = 25
# A parsed value takes up to about 100 bytes, however short its text.
BYTES_FOR_A_VALUE = 16
_LISTS = ("results", "items", "memories")


class Item(NamedTuple):
    line: int
    value: Fields | ServiceError
    text: str


def _object(value: Any) -> Fields | ServiceError:
    if isinstance(value, list):
        return InvalidError(
            gettext("This is a JSON list. Give one object on each line (JSON Lines).")
        )
    if not isinstance(value, dict):
        return InvalidError(gettext('Give an object, such as {"content": "Prefers aisle seats"}.'))
    # Spreadsheets and scripts write an empty text for a value that is missing.
    named = {name.strip().lower(): None if v == "" else v for name, v in value.items()}
    if len(named) < len(value):
        return InvalidError(gettext("Two of its fields differ only in letter case."))
    return named


def _lines(file: IO[str]) -> Iterator[Item]:
    file.seek(0)
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
        if len(rest := line) > MAX_LINE:
            while len(rest) > MAX_LINE and not rest.endswith("\n"):
                rest = file.readline(MAX_LINE + 1)
            yield Item(number, TooLargeError(gettext("This line is longer than 2 MB.")), "")
        elif text := line.strip():
            try:
                yield Item(number, _object(parse_json(text)), text)
            except ServiceError as error:
                yield Item(number, error, text)


def _list_in(fields: Fields) -> list[Any] | None:
    if "content" in fields:
        return None
    return next((fields[name] for name in _LISTS if isinstance(fields.get(name), list)), None)


def _items(values: list[Any]) -> Iterator[Item]:
    for number, value in enumerate(values, 1):
        try:
            yield Item(number, _object(value), json.dumps(value, ensure_ascii=False))
        except RecursionError:
            yield Item(number, InvalidError(gettext("It is nested too deeply.")), "")


def _document(file: IO[str], most_bytes: int, warnings: list[str]) -> list[Any]:
    file.seek(0)
    text, most_values = file.read(most_bytes + 1), most_bytes // BYTES_FOR_A_VALUE
    if len(text) > most_bytes or sum(map(text.count, ",[{")) > most_values:
        raise TooLargeError(
            gettext(
                "One JSON document is limited to %(megabytes)s MB and %(values)s values. "
                "Put one object on each line instead."
            )
            % {"megabytes": most_bytes // MEGABYTE, "values": f"{most_values:,}"}
        )
    document = parse_json(text)
    if isinstance(document, list):
        return document
    if isinstance(fields := _object(document), ServiceError):
        raise fields
    if fields.get("next"):
        warnings.append(
            gettext("The file is one page of a longer list. Import the other pages too.")
        )
    listed = _list_in(fields)
    return [document] if listed is None else listed


def _has_an_object_a_line(file: IO[str]) -> bool:
    """A document that is laid out with one item on each line begins with what is no object."""
    for place, (_, value, text) in enumerate(islice(_lines(file), SAMPLE)):
        if isinstance(value, dict):
            return _list_in(value) is None
        if not place and (text.startswith("[") or text.endswith(("{", "["))):
            return False
    return False


def _format_of(item: Fields) -> Format:
    if "content" in item:
        return Format.JSON_LINES
    if "namespace" in item and "value" in item:
        return Format.LANGGRAPH
    if "observations" in item or "relationtype" in item:
        return Format.MCP
    return Format.MEM0 if "memory" in item else Format.JSON_LINES


def _records(items: Iterator[Item], convert: Converter | None) -> Iterator[Record]:
    for line, value, text in items:
        if convert is None or isinstance(value, ServiceError):
            yield Record(line, value, [text])
            continue
        try:
            memories = convert(value)
        except ServiceError as error:
            yield Record(line, error, [text])
            continue
        except UnicodeError:
            yield Record(line, InvalidError(gettext("Text must be valid UTF-8.")), [text])
            continue
        for fields in memories:
            # One of many stands for itself, or a long line would be copied for each.
            yield Record(line, fields, [text if len(memories) == 1 else fields["content"]])


def read_json(file: IO[str], options: Options, *, named_as_lines: bool = False) -> Source:
    items, warnings = _lines(file), list[str]()
    if not _has_an_object_a_line(file):
        try:
            items = _items(_document(file, options.most_bytes, warnings))
        except ServiceError:
            if not named_as_lines:
                raise
    first = list(islice(items, SAMPLE))
    sample = [item.value for item in first if isinstance(item.value, dict)]
    votes = Counter(map(_format_of, sample))
    kind = options.format or max(votes, key=votes.__getitem__, default=Format.JSON_LINES)
    source, convert = Source(Format(kind), iter(()), warnings=warnings), None
    if source.format != Format.JSON_LINES:
        convert = converter_for(source, sample, options)
    source.records = _records(chain(first, items), convert)
    return source
