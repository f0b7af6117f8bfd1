"""Decides whether a later statement repeats an earlier one, updates it, or leaves it true."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable
from difflib import SequenceMatcher
from enum import Enum, auto
from functools import cache
from itertools import combinations

import regex
from django.utils import dates, translation

from memgov.text import heads, numerals
from memgov.text.analysis import CHANGE_FROM, Analysis
from memgov.text.claims.claim import Contradiction
from memgov.text.claims.parser import contradiction_of_texts, is_rewording, usual_words
from memgov.text.heads import Relation
from memgov.text.languages import is_english
from memgov.text.sentences import normalize

# Thresholds on the pair head's probabilities. `python -m training` prints what each catches.
MERGE_FROM = 0.92
MERGE_HARD_FROM = 0.97
SUPERSEDE_FROM = 0.9
ASK_FROM = 0.45
# On the probability that the words around a repeated text say nothing.
CHATTER_FROM = 0.9
# On the later text's probability of a change, or of an attribute.
MAY_UPDATE_FROM = 0.15
SAME_ATTRIBUTE_FROM = 0.5
# Less will do if the text also says that the attribute has changed: "I started a new job at…".
ANNOUNCED_FROM = 0.65
ANNOUNCED_ATTRIBUTE_FROM = 0.8
# A new bicycle or phone may well be a second one.
_SELDOM_TWO = ("employer", "city", "address")
# An encoder hardly tells "found" from "fixed", so texts this few words apart are a hard case.
MAX_CLOSE_WORDS = 1
MAX_SWAP_WORDS = 4

_DATE_LANGUAGES = "en de es fr it nl pl pt ru sv tr uk id"
# Without those that are more often words of their own, such as "sun".
_ENGLISH_ABBREVIATIONS = "jan feb apr jun jul aug sep oct nov dec tue tues wed thu thurs fri"
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|\w+")
_NAME = regex.compile(r"(?<=[\w,] )\p{Lu}\p{L}+")
_LOWER_CASE_WORD = regex.compile(r"\b\p{Ll}+\b")
_DIGITS = regex.compile(r"\d+(?:[.,:]\d+)*")
_PHONE = regex.compile(r"\d(?:[ -]?\d){8,}")
_HAN = regex.compile(r"\p{Han}")
# A number with the letters around it, or with its unit.
_CODE = regex.compile(
    r"[a-z]+\d[a-z\d]*|\d[\d.,]*(?:(?!st|nd|rd|th)[a-z][a-z\d]*"
    r"| (?:[kmcµgt]?[glmbwv]|mcg|lbs?|oz|mi|ft|[ap]m|h|min|m?s|usd|eur|gbp)\b)",
    regex.IGNORECASE,
)
# As in "C#", "A-", "-5", "5 €" and "< 5".
_SYMBOL = regex.compile(r"(?<=\w)[#+]+|(?<=\b\w\w?)[-−](?!\w)|(?<!\w)[-−+](?=\d)|[\p{Sc}%<>≤≥]")
_GERMAN = regex.compile(r"\b(?:ich|meine?|habe?|wir|ist)\b", regex.IGNORECASE)
_NEGATION = regex.compile(
    r"\b(?:not|no|never|cannot|(?:do|does|did|ca|wo|is|are|was|have|has)n'?t|nicht|kein\w*|nie"
    r"|nunca|não|pas|jamais|non|mai|niet|geen|inte|не|нет|değil|tidak|không|لا|नहीं|안|못)\b"
    r"|[不没]|(?<![特区分性级告识])别(?![人的墅])|ない|ません|않|없"
)
_SEVERAL_CLAUSES = regex.compile(r"[.!?;,。、] ?\w.{12}|\band\b")


class Verdict(Enum):
    REPEAT = auto()
    UPDATE = auto()
    # It may be an update, so a person is asked.
    UNSURE = auto()
    BOTH = auto()


def _may_update(later: heads.Prediction) -> bool:
    return max(later.change, 1 - later.attributes[heads.NONE]) >= MAY_UPDATE_FROM


def may_be_related(earlier: Analysis, later: Analysis) -> bool:
    """Return whether `later` could repeat or update `earlier`, without running the encoder on that.

    A text that differs in a detail, and has no attribute, change or denial, leaves it true.
    """
    if not (second := later.statement):
        return False
    return bool(
        _may_update(second)
        or differ_in_negation(earlier.text, second.text)
        or _parsed_contradiction(earlier, later)
        or not differ_in_detail(normalize(earlier.text), second.text)
    )


def compare(earlier: Analysis, later: Analysis) -> Verdict:
    """Compare two texts of one speaker."""
    first, second = earlier.statement, later.statement
    if not (first and second):
        return Verdict.BOTH
    chances = heads.relate(first, _spelled_as(first, second))
    parsed = _parsed_contradiction(earlier, later)
    is_alike = not parsed and not differ_in_detail(first.text, second.text)
    if is_alike and chances[Relation.REPEAT] >= _merge_threshold(earlier, later, parsed):
        return Verdict.REPEAT
    if parsed == Contradiction.SURE:
        return Verdict.UPDATE
    update, same_attribute = chances[Relation.UPDATE], heads.same_attribute(first, second)
    # The parser compares exact values, so it misses "not allergic to nuts after all".
    is_plausible = _may_update(second) if parsed is None else parsed != Contradiction.NONE
    is_plausible |= differ_in_negation(first.text, second.text)
    if update < (ASK_FROM if is_plausible else SUPERSEDE_FROM):
        return Verdict.BOTH
    is_likely = update >= SUPERSEDE_FROM and same_attribute >= SAME_ATTRIBUTE_FROM
    moved = sum(first.attributes[name] * second.attributes[name] for name in _SELDOM_TWO)
    is_announced = (
        update >= ANNOUNCED_FROM
        and moved >= ANNOUNCED_ATTRIBUTE_FROM
        and second.change >= CHANGE_FROM
    )
    is_sure = (
        (is_likely or is_announced)
        # Superseding hides all of the earlier text, and a second clause may qualify the later.
        and not any(_SEVERAL_CLAUSES.search(each.text) for each in (first, second))
        # Where the parser doubts, as with "Dana" and "French", it takes words of change.
        and (parsed is None or all(claim.changed for claim in later.claims.claims))
    )
    return Verdict.UPDATE if is_sure else Verdict.UNSURE


def _merge_threshold(earlier: Analysis, later: Analysis, parsed: Contradiction | None) -> float:
    """Return the probability of a repeat from which two texts that differ in no detail merge."""
    texts = normalize(earlier.text), normalize(later.text)
    has_same_claim = earlier.claims.gist and earlier.claims.gist == later.claims.gist
    if _words(texts[0]) == _words(texts[1]) or (has_same_claim and is_rewording(*texts)):
        return 0
    if _adds_only_chatter(*texts):
        return ASK_FROM
    is_swap = _only_replace_words(*texts)
    if _differ_in_one_word(earlier, later) or (is_swap and parsed is not None):
        # Where the parser has a list of synonyms, that decides: "hate" is more than "dislike".
        return math.inf if earlier.claims.whole or is_english(texts[0]) else MERGE_HARD_FROM
    return MERGE_HARD_FROM if is_swap else MERGE_FROM


def _unaccented(word: str) -> str:
    return regex.sub(r"\p{M}", "", unicodedata.normalize("NFD", word.casefold()))


def _spelled_as(earlier: heads.Prediction, later: heads.Prediction) -> heads.Prediction:
    """Give the later text the earlier one's names, since the encoder tells "cadiz" from "Cádiz"."""
    names = {_unaccented(name): name for name in _NAME.findall(earlier.text)}
    text = _LOWER_CASE_WORD.sub(lambda word: names.get(_unaccented(word[0]), word[0]), later.text)
    return later if text == later.text else heads.predict(text)


def _parsed_contradiction(earlier: Analysis, later: Analysis) -> Contradiction | None:
    """Return the exact parser's answer, or None unless it read both as values of one attribute."""
    if not (earlier.claims.whole and later.claims.whole):
        return None
    if earlier.claims.claims[0].attribute != later.claims.claims[0].attribute:
        return None
    return contradiction_of_texts(earlier.claims, later.claims)


def _plain(text: str) -> str:
    return text.casefold().replace("'", "")


def _words(text: str) -> list[str]:
    return _WORD.findall(_plain(text))


def _differ_in_one_word(earlier: Analysis, later: Analysis) -> bool:
    """Return whether one word, which is no synonym, replaces another or changes a parsed claim."""
    texts = [normalize(each.text) for each in (earlier, later)]
    # "Do not" is one word, as "never" is.
    sizes = _unshared(*(usual_words(text) - Counter(("do", "does")) for text in texts))
    # A synonym may be written out as several words: "dislike" as "do not like".
    as_written = _unshared(*(Counter(_words(text)) for text in texts))
    is_parsed = earlier.claims.whole and later.claims.whole
    is_close = min(max(sizes), max(as_written)) <= MAX_CLOSE_WORDS
    return (all(sizes) or (is_parsed and any(sizes))) and is_close


def _adds_only_chatter(first: str, second: str) -> bool:
    """Return whether the second is the first with "like I said" before it, or "lol" after it."""
    words = r"\W*".join(map(regex.escape, _words(first)))
    found = regex.search(rf"(?<!\p{{Latin}}){words}(?!\p{{Latin}})", plain := _plain(second))
    rest = (plain[: found.start()], plain[found.end() :]) if found else ()
    return bool(found) and all(
        heads.predict(text.strip(" ,.!")).chance(heads.Kind.CHATTER) >= CHATTER_FROM
        for text in rest
        if _words(text)
    )


def _only_replace_words(first: str, second: str) -> bool:
    """Return whether they are one sentence with other words in it: "un nieto", "una nieta"."""
    matcher = SequenceMatcher(None, _words(first), _words(second))
    return matcher.ratio() >= 0.5 and {op[0] for op in matcher.get_opcodes()} == {
        "equal",
        "replace",
    }


def _unshared(one: Counter[str], other: Counter[str]) -> list[float]:
    return [_length(words.elements()) for words in (one - other, other - one)]


def _length(words: Iterable[str]) -> float:
    """Count words. A Chinese name or word has up to three characters."""
    return sum(1 / 3 if _HAN.match(word) else 1 for word in words)


@cache
def _date_words() -> dict[str, str]:
    """Map each name of a month or a weekday, in several languages, to its English name."""
    names = [*dates.MONTHS.values(), *dates.WEEKDAYS.values()]
    words: dict[str, str] = {}
    with translation.override(None):
        english = list(map(str, names))
    for language in _DATE_LANGUAGES.split():
        with translation.override(language):
            words |= {
                _words(str(name))[0]: usual for name, usual in zip(names, english, strict=True)
            }
    for short in _ENGLISH_ABBREVIATIONS.split():
        words[short] = next(name for name in english if name.lower().startswith(short))
    return words


def _joined(number: regex.Match[str]) -> str:
    return "".join(filter(str.isdigit, number[0]))


def _numbers(text: str) -> set[str]:
    """Return the numbers that a text has, in digits or in words."""
    words, number_words = _words(text), numerals.number_words()
    spelled = {number_words[word] for word in words if word in number_words}
    digits = _DIGITS.findall(numerals.without_separators(_PHONE.sub(_joined, text)))
    return {*digits, *spelled, *numerals.chinese_numbers(text)}


def _dates(text: str) -> set[str | None]:
    names = _date_words()
    return {names.get(word) or names.get(word.removesuffix("s")) for word in _words(text)} - {None}


def _differ_in_code(first: str, second: str) -> bool:
    """Return whether one number has two units, or a code or a unit is written in two ways."""
    codes = [set(_CODE.findall(text)) for text in (first, second)]
    return any(
        one != other
        and _DIGITS.findall(one) == _DIGITS.findall(other)
        and one.replace(" ", "") != other.replace(" ", "")
        # People type "HB20" as "hb20", but 5 mW are not 5 MW.
        and not (one.lower() == other or other.lower() == one)
        for one in codes[0] - codes[1]
        for other in codes[1] - codes[0]
    )


def _differ_in_name(first: str, second: str) -> bool:
    lacking = [
        any(
            _unaccented(name) not in _unaccented(other)
            for name in _NAME.findall(text)
            if not _dates(name)
        )
        for text, other in ((first, second), (second, first))
    ]
    # German writes every noun with a capital, so only one in place of another may be a name.
    return all(lacking) if _GERMAN.search(f"{first} {second}") else any(lacking)


def _differ_in_order(first: str, second: str) -> bool:
    """Return whether two names, numbers or other words changed places: "tea to coffee"."""
    words = [list(dict.fromkeys(_words(text.replace("'s", "")))) for text in (first, second)]
    one, other = ([word for word in each if all(word in w for w in words)] for each in words)
    names = {name.casefold() for name in _NAME.findall(f"{first}\n{second}")}
    for is_of_a_kind in (names.__contains__, str.isdigit):
        if list(filter(is_of_a_kind, one)) != list(filter(is_of_a_kind, other)):
            return True
    places = [other.index(word) for word in one]
    # A swap around a third word reverses all three. A moved phrase does not.
    is_swap = any(a > b > c for a, b, c in combinations(places, 3))
    # Chinese and Japanese move a topic to the front, and then add a particle or two.
    allowance = 0 if _HAN.search(first) else MAX_SWAP_WORDS
    return is_swap and len(set(words[0]) ^ set(words[1])) <= allowance


def differ_in_negation(first: str, second: str) -> bool:
    return bool(_NEGATION.search(first.casefold())) != bool(_NEGATION.search(second.casefold()))


def differ_in_detail(first: str, second: str) -> bool:
    """Return whether two texts differ in a number, date, symbol, negation, name or word order."""
    return (
        _numbers(first) != _numbers(second)
        or _dates(first) != _dates(second)
        or set(_SYMBOL.findall(first)) != set(_SYMBOL.findall(second))
        or differ_in_negation(first, second)
        or any(
            differ(first, second) for differ in (_differ_in_code, _differ_in_name, _differ_in_order)
        )
    )
