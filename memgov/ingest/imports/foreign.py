"""What other memory stores write, as the fields of memories."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from django.utils.translation import gettext

from memgov.client.field_mapping import fields_of
from memgov.client.items import memory_of
from memgov.core.errors import InvalidError
from memgov.core.inputs import NAME_LENGTH
from memgov.ingest.imports.records import Converter, Fields, Format, Options, Source, quoted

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
    kind = _text(item, "type").lower()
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
    sort = item.get("entitytype")
    about = {"entity": name, "metadata": {"entity_type": sort} if sort else {}}
    # An observation does not name its entity, and is read without it.
    said = [each for each in observations if each.strip()] or [sort or kind]
    return [{"content": f"{name}: {each}", **about} for each in said]


def _inside(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _text_field(sample: Sequence[Fields], options: Options) -> str:
    if options.text_field:
        return options.text_field
    values = [item["value"] for item in sample if isinstance(item.get("value"), dict)]
    names = dict.fromkeys(n for value in values for n, v in value.items() if isinstance(v, str))
    usual = [name for name in names if name.lower() in _USUAL_TEXT_FIELDS]
    if len(candidates := usual or list(names)) == 1:
        return str(candidates[0])
    shown = ", ".join(map(quoted, list(names)[:10])) or '"content.text"'
    raise InvalidError.of(
        "text_field",
        gettext("Name the field of the value with the text: %(shown)s.") % {"shown": shown},
    )


def _subject_part(sample: Sequence[Fields], options: Options) -> int:
    if options.subject_part is not None or options.subject:
        return options.subject_part or 0
    namespace = next((n for item in sample if isinstance(n := item.get("namespace"), list)), [])
    parts = "".join(
        gettext("%(place)s for %(part)s, ") % {"place": place, "part": quoted(part)}
        for place, part in enumerate(namespace[:10], 1)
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
    content = _inside(value, text_field)
    if not (isinstance(value, dict) and isinstance(content, str) and content.strip()):
        raise InvalidError.of(
            "value", gettext("It has no text in %(field)s.") % {"field": quoted(text_field)}
        )
    subject = namespace[subject_part - 1] if subject_part else None
    return [memory_of(namespace, key, value, subject=subject, text=content) | _times(item)]


def converter_for(source: Source, sample: Sequence[Fields], options: Options) -> Converter:
    """It also gives the source its mapping and warnings."""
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
        if not options.subject:
            source.warnings.append(
                gettext(
                    "This format names no owner. Without a subject, every user is shown "
                    "these memories."
                )
            )
        return _from_mcp
    part, text_field = _subject_part(sample, options), _text_field(sample, options)
    source.mapping = {f"value.{text_field}": "content"}
    source.mapping |= {f"namespace {part}": "subject"} if part else {}
    source.mapping |= {"namespace, key": "external_id", "value": "metadata"}
    return partial(_from_langgraph, part, text_field)
