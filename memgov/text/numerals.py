"""Recognises numbers that are written as words, in any language."""

import unicodedata
from contextlib import suppress
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import regex

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

# A longer number is an identifier, which nobody spells as one quantity.
MAX_SPELLED_DIGITS = 10

_COMMON_LANGUAGES = "de en es fr it pt ru"

_DIGITS = regex.compile(r"\d+")
_THOUSANDS = regex.compile(r"(?<![\d.,])\d{1,3}(?:[,.' \xa0\u202f]\d{3})+(?!\d)")
_CHINESE = regex.compile(
    "[零〇一二两兩俩三仨四五六七八九十百千万萬亿億壹贰貳叁參肆伍陆陸柒捌玖拾佰仟]{1,30}"
)
_FULL_HOUR = regex.compile(r"(?<=\d):00(?!\d)")
# These scripts have no spaces between words, or join particles to a number.
_JOINED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Arabic}"
    r"\p{Hebrew}]"
)
_ENGLISH = regex.compile(r"\b(?:the|and|with|have|you|my|we|I(?:'m| am| [a-z]+ed| want| live))\b")
# Numbers in other languages: "to" is 2 in Danish, and "on" is 10 in Turkish.
_ENGLISH_HOMONYMS = frozenset({"do", "due", "elf", "fire", "on", "once", "sex", "to"})
_ENGLISH_EXTRAS = {1: ("once",), 2: ("twice", "both"), 12: ("dozen",)}


def has_only_numbers_of(text: str, source: str) -> bool:
    """Return whether `source` has each number that `text` writes in digits."""
    known = _numbers(source) | _numbers(without_separators(source))
    words, source_words = _plain(text), _plain(source)
    is_english = bool(_ENGLISH.search(source))

    def is_known(number: str) -> bool:
        if number in known:
            return True
        if len(number) > MAX_SPELLED_DIGITS:
            return False
        spellings = _spellings(int(number)) - (_ENGLISH_HOMONYMS if is_english else frozenset())
        # A word that the text repeats was not turned into digits, so it means something else.
        return any(
            _count(spelling, source_words) > _count(spelling, words)
            for spelling in (*spellings, *_ENGLISH_EXTRAS.get(int(number), ()))
        )

    text = _FULL_HOUR.sub("", text)
    return _numbers(text) <= known or all(map(is_known, _numbers(without_separators(text))))


@cache
def number_words() -> dict[str, str]:
    """Map the small numbers' words in the common languages to digits. "One" is also an article."""
    from unicode_rbnf import FormatPurpose, RbnfEngine

    words = {word: str(n) for n in (2, 12) for word in _ENGLISH_EXTRAS[n] if word != "both"}
    for engine in map(RbnfEngine.for_language, _COMMON_LANGUAGES.split()):
        for number in (*range(2, 21), *range(30, 100, 10)):
            for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL):
                spellings = engine.format_number(number, purpose).text_by_ruleset.values()
                words |= dict.fromkeys(map(_plain, spellings), str(number))
    return words


def chinese_numbers(text: str) -> set[str]:
    """Return the numbers in Chinese characters, as digits. That for one is also the article."""
    text = text.replace("廿", "二十").replace("卅", "三十")
    runs = ([int(unicodedata.numeric(c, 2)) for c in run] for run in _CHINESE.findall(text))
    return {str(_chinese_value(run)) for run in runs} - {"1"}


def _chinese_value(digits: list[int]) -> int:
    if (unit := max(digits, default=0)) < 10:
        return sum(digit * 10**place for place, digit in enumerate(reversed(digits)))
    before, after = digits[: digits.index(unit)], digits[digits.index(unit) + 1 :]
    # A last digit straight after a unit counts in the next lower one: 三千五 is 3,500.
    scale = unit // 10 if len(after) == 1 and after[0] < 10 else 1
    return (_chinese_value(before) or 1) * unit + _chinese_value(after) * scale


def _numbers(text: str) -> set[str]:
    """Return each run of digits, in ASCII and without leading zeros."""
    runs = (
        "".join(str(unicodedata.digit(digit, 0)) for digit in run) for run in _DIGITS.findall(text)
    )
    return {run.lstrip("0") or "0" for run in runs}


def without_separators(text: str) -> str:
    return _THOUSANDS.sub(lambda number: regex.sub(r"\D", "", number[0]), text)


def _plain(text: str) -> str:
    """Remove what varies between two spellings of a number: case, hyphens, "and", "a hundred"."""
    text = unicodedata.normalize("NFKC", text).casefold()
    text = regex.sub(r"\ba (?=hundred|thousand|million|billion)", "one ", text)
    return regex.sub(r"[\s\p{Pd}]+(?:and )?", " ", text).strip()


def _count(spelling: str, text: str) -> int:
    if spelling not in text or _JOINED.search(spelling):
        return text.count(spelling)
    return len(regex.findall(rf"\b{regex.escape(spelling)}\b", text))


@cache
def _engines() -> list["RbnfEngine"]:
    from unicode_rbnf import RbnfEngine  # slow to load, and seldom needed

    return [RbnfEngine.for_language(code) for code in RbnfEngine.get_supported_languages()]


@lru_cache(maxsize=256)
def _spellings(number: int) -> frozenset[str]:
    """Return a number's words in each language, gender and case of Unicode's CLDR."""
    from unicode_rbnf import FormatPurpose
    from unicode_rbnf.engine import RbnfError

    found: set[str] = set()
    for engine in _engines():
        for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL, FormatPurpose.YEAR):
            with suppress(RbnfError, ValueError):  # not every language has every kind
                found.update(engine.format_number(number, purpose).text_by_ruleset.values())
    return frozenset(filter(None, map(_plain, found)))
