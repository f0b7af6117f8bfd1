"""The text of a cell as a field's value. What cannot be read is left for the draft's checks."""

import re
from collections.abc import Callable
from typing import Any
from unicodedata import normalize

from memgov.core.inputs import parse_json

TIMES = ("created_at", "expires_at")

_NOTHING = {"null", "none", "nan", "nat", "n/a", "na", "-", "–", "—", "\\n"}
_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"}
_FLAGS = dict.fromkeys(["true", "yes", "y", "1", "x", "wahr", "ja", "vrai", "oui", "是"], True)
_FLAGS |= dict.fromkeys(["false", "no", "n", "0", "falsch", "nein", "faux", "non", "否"], False)
_LIST_SEPARATOR = re.compile(r"[,;|\n，；、]")


def _share(text: str) -> Any:
    # It is at most 1, so a comma never separates thousands.
    number = normalize("NFKC", text).replace(",", ".")
    try:
        return float(number[:-1]) / 100 if number.endswith("%") else float(number)
    except ValueError:
        return text


def _flag(text: str) -> Any:
    return _FLAGS.get(text.casefold(), text)


def _list(text: str) -> Any:
    if text.startswith("["):
        return parse_json(text)
    return [item for item in map(str.strip, _LIST_SEPARATOR.split(text)) if item]


READERS: dict[str, Callable[[str], Any]] = {
    "content": str,
    "subject": str,
    "agent": str,
    "conversation": str,
    "task": str,
    "tags": _list,
    "importance": _share,
    "confidence": _share,
    "protected": _flag,
    "ttl_class": str,
    "created_at": str,
    "expires_at": str,
    "external_id": str,
    "entity": str,
    "attribute": str,
    "mentions": _list,
    "derived_from": _list,
    "relations": parse_json,
    "metadata": parse_json,
    "usage": parse_json,
}
# "None" may be what somebody said, or their name. A subject that is dropped reaches everyone.
_VERBATIM = ("content", "subject")


def is_missing(name: str, text: str) -> bool:
    return not text or (name not in _VERBATIM and text.casefold() in _NOTHING)


def is_error(text: str) -> bool:
    """What a formula left when it failed."""
    return text in _ERRORS
