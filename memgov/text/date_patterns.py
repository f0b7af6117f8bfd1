"""Build each language's patterns for dates from dateparser's locale data and Unicode's numbers.

dateparser's own search is not used. It takes milliseconds, reads "do", "me" and "may" as dates,
and gives a moment where a period is needed.
"""

import tomllib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import regex

from memgov.text import tokens

MAX_SPELLED = 31

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_LOCALES = {"zh": ("zh", "zh-Hant")}
# Where a date starts and ends. Korean joins particles to a word, and the others have no spaces.
_NUMERAL = "0-9〇一二三四五六七八九十百千两第"
_EDGES = {
    "zh": ("", ""),
    "ja": ("", ""),
    "ko": (r"(?:(?<!\p{Hangul})|(?=[0-9]))", r"(?!(?<=전)(?![에쯤의부])\p{Hangul})"),
}
_WORD_EDGES = (r"(?<!\w)", r"(?!\w)")
_SLOTS = {
    "year": r"(?<![0-9])(?P<year>(?:19|20)[0-9]{2})(?![0-9])",
    "day": r"(?<![0-9]|[0-9][.:])(?P<day>[0-3]?[0-9])(?![0-9]|[.:][0-9]{1,2}\b)",
    "month_number": r"(?<![0-9])(?P<month>[01]?[0-9])",
    # Any few words, which are then looked up among the language's numbers.
    "n": rf"(?<![{_NUMERAL}]|[0-9][.,]|\w-)"
    r"(?P<n>[0-9]{1,3}|\p{L}{1,20}?(?:[ -]\p{L}{1,9}){0,2}?)",
}
_SLOT = regex.compile(r"\{([a-z_]+)\}")
_SPAN = r"(?:[0-9]+|\{n\}) (?:day|week|month|year)"
_RELATIVE = regex.compile(f"{_SPAN} ago|in {_SPAN}")
_NUMBER_GROUP = regex.compile(r"\(\\d[^)]*\)")
# "il y a 2 m" is more often about metres than months.
_ONE_LETTER_UNIT = regex.compile(r"\{n\} ?[\p{Latin}\p{Cyrillic}]\b")

Pattern = regex.Pattern[str]


class Written(NamedTuple):
    """A pattern for a date. It is only tried on a text that has one of the cues."""

    cues: tuple[str, ...]
    pattern: Pattern


class Phrase(NamedTuple):
    """A wording of a meaning such as "{n} week ago". It is only tried on a text with its words."""

    words: tuple[str, ...]
    pattern: Pattern
    meaning: str


@dataclass(frozen=True)
class Language:
    """How one language names periods. All of it is in the form that `simplify` gives."""

    code: str
    written: tuple[Written, ...]
    # By their longest word.
    phrases: Mapping[str, Sequence[Phrase]]
    unless: Pattern | None
    months: Mapping[str, int]
    weekdays: Mapping[str, int]
    weekday: Pattern
    numbers: Mapping[str, int]
    needs: Mapping[str, Pattern]
    recap: Pattern


@lru_cache(maxsize=8192)
def _simplify_character(character: str) -> str:
    folded = tokens.fold(character.replace("’", "'"))
    return " " if character.isspace() else folded if len(folded) == 1 else character


def simplify(text: str) -> str:
    """Fold a text as `tokens.fold` does, but leave each character at its position."""
    return "".join(map(_simplify_character, text))


def _any_of(words: Iterable[str]) -> str:
    longest_first = sorted(set(words), key=lambda word: (-len(word), word))
    return "|".join(regex.escape(word, literal_spaces=True) for word in longest_first)


def _one_line(pattern: str) -> str:
    return pattern.replace("\n", "")


def _names(locale: Mapping[str, Any], keys: str, *, short: bool = False) -> dict[str, int]:
    """Number the names of months or weekdays from 1. Abbreviations are often ordinary words."""
    numbered = {}
    for number, key in enumerate(keys.split(), 1):
        names = {simplify(name) for name in locale[key]}
        longest = max(map(len, names))
        for name in names:
            is_abbreviation = len(name) <= 4 and len(name) < longest - 1 and name.isalpha()
            if short or not is_abbreviation:
                numbered[name] = number
    return numbered


def _numbers(code: str) -> dict[str, int]:
    from unicode_rbnf import RbnfEngine  # slow to load

    engine = RbnfEngine.for_language(code)
    return {
        simplify(spelling.replace("\xad", "").replace("-", " ")): number
        for number in range(1, MAX_SPELLED + 1)
        for spelling in engine.format_number(number).text_by_ruleset.values()
    }


def _phrases(locales: Iterable[Mapping[str, Any]], own: Mapping[str, list[str]]) -> dict[str, str]:
    """Map each wording of a relative period to its meaning."""
    phrases: dict[str, str] = {}
    for locale in locales:
        for key, forms in (locale["relative-type"] | locale["relative-type-regex"]).items():
            if _RELATIVE.fullmatch(meaning := key.replace("\\1", "{n}")):
                wordings = (_NUMBER_GROUP.sub("{n}", form) for form in forms)
                phrases |= {w: meaning for w in wordings if not _ONE_LETTER_UNIT.search(w)}
    phrases |= {wording: meaning for meaning, wordings in own.items() for wording in wordings}
    return {simplify(wording): meaning for wording, meaning in phrases.items()}


def _phrase_pattern(wording: str, *, spaced: bool) -> str:
    parts = [
        part if _SLOT.fullmatch(part) else regex.escape(part)
        for part in regex.findall(r"\{\w+\}|[^{ -]+", wording)
    ]
    return ("[ -]+" if spaced else " ?").join(parts)


def _language(code: str, own: Mapping[str, Any]) -> Language:
    from dateparser.languages.loader import default_loader  # slow to load

    locales = [default_loader.get_locale(name).info for name in _LOCALES.get(code, [code])]
    start, end = _EDGES.get(code, _WORD_EDGES)
    months = _names(locales[0], _MONTHS, short=code == "en")
    for name, number in list(months.items()):
        for ending in own.get("months", ()):
            months |= {name[:-1] + ending: number}
    weekdays = _names(locales[0], _WEEKDAYS)
    numbers = _numbers(code) | own.get("numbers", {})
    slots = _SLOTS | {
        "month": rf"(?<![{_NUMERAL}])(?P<month>{_any_of(months)}){end}\.?",
        "weekday": f"(?P<weekday>{_any_of(weekdays)})",
        "day_word": f"(?P<day>{_any_of(numbers)})",
    }

    def compiled(pattern: str) -> Pattern:
        return regex.compile(_SLOT.sub(lambda slot: slots[slot[1]], f"{start}(?:{pattern}){end}"))

    def written(pattern: str) -> Written:
        by_number = ("月", "월") if "{month_number}" in pattern else ("19", "20")
        return Written(tuple(months) if "{month}" in pattern else by_number, compiled(pattern))

    phrases = defaultdict(list)
    for wording, meaning in _phrases(locales, own["phrases"]).items():
        words = tuple(regex.findall(r"\w+", _SLOT.sub(" ", wording)))
        pattern = compiled(_phrase_pattern(wording, spaced=code not in _EDGES))
        phrases[max(words, key=len)].append(Phrase(words, pattern, meaning))
    recap = _one_line(own["recap"])
    return Language(
        code=code,
        written=tuple(map(written, own["written"])),
        phrases=dict(phrases),
        unless=regex.compile(_one_line(own["unless"])) if "unless" in own else None,
        months=months,
        weekdays=weekdays,
        weekday=compiled("{weekday}"),
        numbers=numbers,
        needs={word: regex.compile(_one_line(p)) for word, p in own.get("needs", {}).items()},
        recap=regex.compile(recap if code in _EDGES else rf"\b(?:{recap})\b"),
    )


@cache
def languages() -> tuple[Language, ...]:
    """Return the patterns of every language. The first call builds them, which is slow."""
    own = tomllib.loads(Path(__file__).with_name("date_phrases.toml").read_text(encoding="utf-8"))
    return tuple(_language(code, entries) for code, entries in own.items())
