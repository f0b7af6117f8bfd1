"""Reads the JSON in a chat completion, past what models and their servers put around it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

# Each try can read to the end of the text.
MAX_BROKEN_VALUES = 100

_THINKING_STARTS = re.compile(r"\s*(?:<(?:think|thinking|reasoning)>|\[THINK\])", re.IGNORECASE)
_THINKING_ENDS = re.compile(r"</(?:think|thinking|reasoning)>|\[/THINK\]", re.IGNORECASE)
_BRACKET = re.compile(r"[{\[]")
_FENCE = " \t\r\n`"
# Not strict, because models write line breaks inside strings.
_DECODER = json.JSONDecoder(strict=False)


def read_answer(completion: bytes, key: str) -> Any:
    """Return what the model's JSON has under `key`, or a list that stands for it, or None."""
    try:
        choice = json.loads(completion)["choices"][0]
        message = choice["message"]
        said = _text(message.get("content"))
        if not said.strip():
            # A server takes everything for reasoning if the model never ends its thinking.
            said = "<think>" + _text(message.get("reasoning") or message.get("reasoning_content"))
        values = _answers(said, is_cut_off=choice.get("finish_reason") == "length")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    # The last one, because a model may repeat the form or correct itself.
    keyed = [value[key] for value in values if isinstance(value, dict) and key in value]
    lists = [value for value in values if isinstance(value, list)]
    return keyed[-1] if keyed else max(lists, key=lambda each: len(str(each)), default=None)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type", "text") == "text")
    return content or ""


def _answers(said: str, *, is_cut_off: bool) -> list[Any]:
    with suppress(ValueError):  # first, because a string in the JSON may hold a tag
        return [_DECODER.decode(said.strip())]
    said = _THINKING_ENDS.split(said)[-1].rstrip(_FENCE)
    found = list(_values(said))
    if _THINKING_STARTS.match(said):
        # In thinking that never ends, only what the model finished with is more than a draft.
        return [value for value, end in found if end == len(said) and not is_cut_off]
    # Empty brackets amid prose or broken JSON do not say that there is nothing.
    return [value for value, end in found if value or end == len(said)]


def _values(text: str) -> Iterator[tuple[Any, int]]:
    """Yield each JSON object or list in a text, and where it ends."""
    position = broken = 0
    while broken < MAX_BROKEN_VALUES and (bracket := _BRACKET.search(text, position)):
        try:
            value, position = _DECODER.raw_decode(text, bracket.start())
        except json.JSONDecodeError as error:
            position, broken = max(error.pos, bracket.end()), broken + 1
        else:
            yield value, position


def as_number(value: Any) -> float | None:
    """Read a number, which may have come as a string."""
    with suppress(TypeError, ValueError, OverflowError):
        return None if isinstance(value, bool) else float(value)
    return None


def as_boolean(value: Any) -> bool | None:
    """Read a boolean, which may have come as a string, or as 0 or 1."""
    words = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
    return words.get(str(value).strip().lower())
