"""Finding a person's names in text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

MASK = "[erased]"
# One letter would match half of all texts.
SHORTEST = 2

# A letter or digit of a script that puts spaces between words. Thai, Chinese and Japanese do
# not, and Korean joins particles to a name.
_SPACED = r"[^\W_\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
# A word of Latin letters and digits, or one character of another script.
_WORD = re.compile(r"[a-z0-9]+|[^\W_]")
_ACCENT = re.compile("[\u0300-\u036f]")


def _plain(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))


def folded(text: str) -> str:
    """Drop the case, the accents and the surrounding space of a text, to compare it."""
    return _plain(text).strip().casefold()


def _whole(name: str) -> str:
    before = f"(?<!{_SPACED})" if re.match(_SPACED, name[0]) else ""
    after = f"(?!{_SPACED})" if re.match(_SPACED, name[-1]) else ""
    return before + r"[\s_.-]+".join(map(re.escape, name.split())) + after


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _texts(list(value.items()))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _texts(inner)
    elif isinstance(value, str) or type(value) is int:
        yield str(value)


def names_within(value: Any, names: Iterable[str]) -> list[str]:
    """Keep the names whose every word is in the value, so that a finder need not try thousands."""
    words = set(_WORD.findall(folded("\0".join(_texts(value)))))
    return [name for name in names if words.issuperset(_WORD.findall(folded(name)))]


class NameFinder:
    """Whole words, whatever their case and accents: `ann` is in "Ann's" and not in "annual"."""

    def __init__(self, names: Iterable[str]) -> None:
        sought = sorted({_plain(name).strip() for name in names}, key=len, reverse=True)
        choices = [_whole(name) for name in sought if len(name) >= SHORTEST]
        self._pattern = re.compile("|".join(choices) or "(?!)", re.IGNORECASE)

    def occurs_in(self, value: Any) -> bool:
        """`value` is a text, or any JSON."""
        return bool(self._pattern.search(_plain("\0".join(_texts(value)))))

    def is_one(self, name: str | None) -> bool:
        """Whether this is one of the names, in another spelling."""
        return bool(name and self._pattern.fullmatch(_plain(name).strip()))

    def masked(self, text: str) -> str:
        """Replace each name with MASK, and leave the rest of the text as it was typed."""
        if not self.occurs_in(text):
            return text
        text = unicodedata.normalize("NFC", text)
        plain = [_plain(character) for character in text]
        # For each position in the plain text, the position in the original.
        origin = [*(at for at, part in enumerate(plain) for _ in part), len(text)]
        for match in reversed(list(self._pattern.finditer("".join(plain)))):
            text = text[: origin[match.start()]] + MASK + text[origin[match.end()] :]
        return text
