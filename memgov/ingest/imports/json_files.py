"""Reads JSON and JSON Lines, including the exports of other memory stores."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from django.utils.translation import gettext

from memgov.client.field_mapping import fields_of, is_langmem, memory_of, text_of
from memgov.core.errors import InvalidError, ServiceError, TooLargeError
from memgov.core.inputs import NAME_LENGTH, parse_json
from memgov.ingest.imports.other_stores import from_claude, from_letta, from_zep, is_letta, items_in
from memgov.ingest.imports.records import (
    CHAT,
    MAX_LINE,
    MEGABYTE,
    Converter,
    Fields,
    Format,
    Options,
    Record,
    Source,
    quoted,
)

MAX_NAMESPACE = 20
MAX_OBSERVATIONS = 10_000
MEM0_PAGE = 20
_MEM0_FIELDS = {
    "memory": "content",
    "id": "external_id",
    "user_id": "subject",
    "agent_id": "agent",
    "session_id": "conversation",
    "run_id": "conversation",
    "app_id": "tags",
    "categories": "tags",
    "immutable": "protected",
    "created_at": "created_at",
    "updated_at": "updated_at",
    "expiration_date": "expires_at",
    "metadata": "metadata",
}
# mem0 works these out from the rest.
_MEM0_DERIVED = ("hash", "score", "score_breakdown", "structured_attributes")
_USUAL_TEXT_FIELDS = ("content", "text", "memory", "data")

SAMPLE_SIZE = 25
# A parsed value takes up to about 100 bytes, however short its text.
BYTES_PER_VALUE = 16
_LIST_KEYS = ("results", "items", "memories", "users")


def _text(item: Fields, name: str) -> str:
    value = item.get(name.lower())
    if type(value) not in (str, int) or not str(value).strip():
        raise InvalidError.of(name, gettext("Give a text."))
    return str(value)


def _times(item: Fields) -> Fields:
    # Clients in JavaScript write createdAt.
    names = ("created_at", "updated_at")
    return {name: item.get(name) or item.get(name.replace("_", "")) for name in names}


def _from_mem0(item: Fields) -> list[Fields]:
    given = {name: value for name, value in item.items() if value is not None}
    if not isinstance(given.get("categories", []), list):
        raise InvalidError.of("categories", gettext("Give a list of texts."))
    try:
        fields = fields_of(given)
    except (TypeError, ValueError, OverflowError):
        raise InvalidError.of(
            "expiration_date", gettext("Give a day, such as 2026-04-03.")
        ) from None
    rest = {n: v for n, v in given.items() if n not in _MEM0_FIELDS and n not in _MEM0_DERIVED}
    if isinstance(fields["metadata"], dict):
        fields["metadata"] = rest | fields["metadata"]
    if "expires_at" in fields:
        fields["expires_at"] = fields["expires_at"].isoformat()
    fields |= {"content": _text(item, "memory"), "external_id": given.get("id")}
    return [fields | _times(item)]


def _from_mcp(item: Fields) -> list[Fields]:
    # `read_graph` and older servers give no type.
    inferred = "relation" if "relationtype" in item else "entity"
    kind = _text(item, "type").lower() if item.get("type") else inferred
    if kind == "relation":
        one, verb, other = (_text(item, name) for name in ("from", "relationType", "to"))
        content = f"{one} {verb.replace('_', ' ')} {other}"
        return [{"content": content, "entity": one, "relations": [{"type": verb, "entity": other}]}]
    if kind != "entity":
        raise InvalidError.of("type", gettext("Choose entity or relation."))
    name, observations = _text(item, "name"), item.get("observations") or []
    if not isinstance(observations, list) or not all(isinstance(o, str) for o in observations):
        raise InvalidError.of("observations", gettext("Give a list of texts."))
    if len(observations) > MAX_OBSERVATIONS:
        raise InvalidError.of(
            "observations",
            gettext("At most %(count)s on one line.") % {"count": f"{MAX_OBSERVATIONS:,}"},
        )
    if len(name) > NAME_LENGTH:
        raise InvalidError.of(
            "name", gettext("At most %(count)s characters.") % {"count": NAME_LENGTH}
        )
    entity_type = item.get("entitytype")
    about = {"entity": name, "metadata": {"entity_type": entity_type} if entity_type else {}}
    # An observation does not name its entity, so prefix the name to make it readable alone.
    texts = [each for each in observations if each.strip()] or [entity_type or kind]
    return [{"content": f"{name}: {each}", **about} for each in texts]


def _value_at(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _text_field(sample: Sequence[Fields], options: Options) -> str:
    """Return the path of the text in a value, or "" if all the values are LangMem's."""
    if options.text_field:
        return options.text_field
    values = [item["value"] for item in sample if isinstance(item.get("value"), dict)]
    if values and all(map(is_langmem, values)):
        return ""
    values = [value for value in values if not is_langmem(value)]
    names = dict.fromkeys(n for value in values for n, v in value.items() if isinstance(v, str))
    usual = [name for name in names if name.lower() in _USUAL_TEXT_FIELDS]
    if len(candidates := usual or list(names)) == 1:
        return str(candidates[0])
    choices = ", ".join(map(quoted, list(names)[:10])) or '"content.text"'
    raise InvalidError.of(
        "text_field",
        gettext("Name the field of the value with the text: %(shown)s.") % {"shown": choices},
    )


def _subject_part(sample: Sequence[Fields], options: Options) -> int:
    if options.subject_part is not None or options.subject:
        return options.subject_part or 0
    namespace = next((n for item in sample if isinstance(n := item.get("namespace"), list)), [])
    parts = "".join(
        gettext("%(place)s for %(part)s, ") % {"place": position, "part": quoted(part)}
        for position, part in enumerate(namespace[:10], 1)
    )
    raise InvalidError.of(
        "subject_part",
        gettext("Say which part of the namespace is the subject: %(parts)sor 0 for none.")
        % {"parts": parts},
    )


def _from_langgraph(subject_part: int, text_field: str, item: Fields) -> list[Fields]:
    namespace, key, value = item.get("namespace"), _text(item, "key"), item.get("value")
    if not isinstance(namespace, list) or not all(isinstance(part, str) for part in namespace):
        raise InvalidError.of("namespace", gettext("Give a list of texts."))
    if len(namespace) > MAX_NAMESPACE:
        raise InvalidError.of(
            "namespace", gettext("At most %(count)s parts.") % {"count": MAX_NAMESPACE}
        )
    if len(namespace) < subject_part:
        raise InvalidError.of(
            "namespace",
            gettext("It has no part %(subject_part)s to be the subject.")
            % {"subject_part": subject_part},
        )
    content = _value_at(value, text_field)
    if is_langmem(value) and not isinstance(content, str):
        content = text_of(value)
    if not (isinstance(value, dict) and isinstance(content, str) and content.strip()):
        raise InvalidError.of(
            "value", gettext("It has no text in %(field)s.") % {"field": quoted(text_field)}
        )
    subject = namespace[subject_part - 1] if subject_part else None
    return [memory_of(namespace, key, value, subject=subject, text=content) | _times(item)]


def converter_for(source: Source, sample: Sequence[Fields], options: Options) -> Converter:
    """Return the converter for the source's format, and set the source's mapping and warnings."""
    keys = dict.fromkeys(name for item in sample for name in item)
    if source.format == Format.MEM0:
        source.mapping = {
            key: _MEM0_FIELDS.get(key, "ignore" if key in _MEM0_DERIVED else "extra")
            for key in keys
        }
        if len(sample) == MEM0_PAGE:
            source.warnings.append(
                gettext(
                    "The file has exactly %(count)s memories, which is where mem0's get_all "
                    "stops unless it is given a higher limit. Some may be missing."
                )
                % {"count": MEM0_PAGE}
            )
        if not options.subject and not all(item.get("user_id") for item in sample):
            source.warnings.append(gettext("Memories without a user_id belong to no subject."))
        return _from_mem0
    if source.format == Format.MCP:
        source.mapping = {
            "observations": "content",
            "name, from": "entity",
            "relationType, to": "relations",
            "entityType": "extra",
        }
        source.warn_if_unowned(options)
        return _from_mcp
    if source.format == Format.LETTA:
        source.mapping = {"value, text": "content", "label": "extra", "messages": "ignore"}
        source.warn_if_unowned(options)
        return partial(from_letta, source)
    if source.format == Format.CLAUDE:
        source.mapping = {"conversations_memory, project_memories": "content"}
        source.warn_if_unowned(options)
        return from_claude
    if source.format == Format.ZEP:
        source.mapping = {"fact": "content", "uuid": "external_id", "valid_at": "created_at"}
        if not all(item.get("user_id") or item.get("userid") for item in sample):
            source.warn_if_unowned(options)
        return partial(from_zep, source)
    part, text_field = _subject_part(sample, options), _text_field(sample, options)
    source.mapping = {f"value.{text_field or 'content'}": "content"}
    source.mapping |= {f"namespace {part}": "subject"} if part else {}
    source.mapping |= {"namespace, key": "external_id", "value": "metadata"}
    return partial(_from_langgraph, part, text_field)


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
    if (items := items_in(fields)) is not None or "content" in fields:
        return items
    return next((fields[name] for name in _LIST_KEYS if isinstance(fields.get(name), list)), None)


def _items(values: list[Any]) -> Iterator[Item]:
    for number, value in enumerate(values, 1):
        try:
            yield Item(number, _object(value), json.dumps(value, ensure_ascii=False))
        except RecursionError:
            yield Item(number, InvalidError(gettext("It is nested too deeply.")), "")


def _document(file: IO[str], max_bytes: int, warnings: list[str]) -> list[Any]:
    file.seek(0)
    text, max_values = file.read(max_bytes + 1), max_bytes // BYTES_PER_VALUE
    if len(text) > max_bytes or sum(map(text.count, ",[{")) > max_values:
        raise TooLargeError(
            gettext(
                "One JSON document is limited to %(megabytes)s MB and %(values)s values. "
                "Put one object on each line instead."
            )
            % {"megabytes": max_bytes // MEGABYTE, "values": f"{max_values:,}"}
        )
    document = parse_json(text)
    if isinstance(document, str) and document.startswith("{"):
        # Letta's server sends an agent file as JSON inside a JSON string.
        document = parse_json(document)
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


def _unwrapped(items: Iterator[Item]) -> Iterator[Item]:
    """Replace each item that holds others, such as one user's graph, with those."""
    for item in items:
        if not isinstance(item.value, dict):
            yield item
        elif is_langmem(item.value) and item.value.keys() <= {"kind", "content"}:
            yield item._replace(value={"content": text_of(item.value)})
        elif (inner := items_in(item.value)) is None:
            yield item
        else:
            yield from (each._replace(line=item.line) for each in _items(inner))


def _is_json_lines(file: IO[str]) -> bool:
    """Return whether the file is JSON Lines, and not one JSON document.

    A document with one item on each line starts with a line that is not a whole object.
    """
    for position, (_, value, text) in enumerate(islice(_lines(file), SAMPLE_SIZE)):
        if isinstance(value, dict):
            return _list_in(value) is None or (items_in(value) is not None and _has_more(file))
        if not position and (text.startswith("[") or text.endswith(("{", "["))):
            return False
    return False


def _has_more(file: IO[str]) -> bool:
    return len(list(islice(_lines(file), 2))) > 1


def _not_understood(sample: Sequence[Fields]) -> InvalidError:
    keys = list(dict.fromkeys(name for item in sample for name in item))
    return InvalidError(
        gettext(
            "This is JSON with the fields %(fields)s, which is no format that memgov knows. Give "
            "each memory its text in the field content."
        )
        % {"fields": ", ".join(map(quoted, keys[:8])) or "—"}
    )


def _format_of(item: Fields) -> Format | None:
    if item.keys() & {"content", "subject_record", CHAT}:
        return Format.JSON_LINES
    if "namespace" in item and "value" in item:
        return Format.LANGGRAPH
    if "observations" in item or "relationtype" in item:
        return Format.MCP
    if is_letta(item):
        return Format.LETTA
    if "conversations_memory" in item or "project_memories" in item:
        return Format.CLAUDE
    if "fact" in item:
        return Format.ZEP
    return Format.MEM0 if "memory" in item else None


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
            # If a line gives many memories, keep only each one's text, to avoid copying a long line
            # for each.
            yield Record(line, fields, [text if len(memories) == 1 else fields["content"]])


def read_json(file: IO[str], options: Options, *, named_as_lines: bool = False) -> Source:
    """Read JSON Lines, or one JSON document with a list, and detect which store wrote it."""
    items, warnings = _lines(file), list[str]()
    if not _is_json_lines(file):
        try:
            items = _items(_document(file, options.max_bytes, warnings))
        except ServiceError:
            if not named_as_lines:
                raise
    items = _unwrapped(items)
    first = list(islice(items, SAMPLE_SIZE))
    sample = [item.value for item in first if isinstance(item.value, dict)]
    votes = Counter(filter(None, map(_format_of, sample)))
    if sample and not (votes or options.format):
        raise _not_understood(sample)
    kind = options.format or max(votes, key=votes.__getitem__, default=Format.JSON_LINES)
    source, convert = Source(Format(kind), iter(()), warnings=warnings), None
    if source.format != Format.JSON_LINES:
        convert = converter_for(source, sample, options)
    source.records = _records(chain(first, items), convert)
    return source
