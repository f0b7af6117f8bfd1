"""Decides whether a later statement repeats an earlier one, updates it, or leaves it true."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto
from functools import cache

import regex
from django.utils import dates, translation

from memgov.text import heads
from memgov.text.analysis import Analysis
from memgov.text.claims.claim import Contradiction
from memgov.text.claims.parser import contradiction_of_texts, usual_words
from memgov.text.heads import Relation
from memgov.text.sentences import normalize
from memgov.text.tokens import content_terms

# Thresholds on the pair head's probabilities. `python -m training` prints what each catches.
MERGE_FROM = 0.9
SUPERSEDE_FROM = 0.9
ASK_FROM = 0.45
SAME_ATTRIBUTE_FROM = 0.5
# An encoder hardly tells "found" from "fixed", so texts this few words apart need exact synonyms.
MAX_CLOSE_WORDS = 1

_DATE_LANGUAGES = "en de es fr it nl pl pt ru sv tr uk id"
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\w']+")
_NAME = regex.compile(r"(?<=[\w,] )\p{Lu}\p{L}+")
_CODE = regex.compile(r"[A-Za-z]*\d[A-Za-z\d]*(?:[.:,/-]\d+)*(?: [A-Za-z]?[A-Z]+\b)?")
_NUMBER_WORDS = "two three four five six seven eight nine ten eleven twelve twice"
_NEGATION = regex.compile(
    r"\b(?:not|no|never|cannot|(?:do|does|did|ca|wo|is|are|was|have|has)n'?t|nicht|kein\w*|nie"
    r"|nunca|não|pas|jamais|non|mai|niet|geen|inte|не|нет|değil|tidak|không|لا|नहीं|안|못)\b"
    r"|[不没別别]|ない|ません|않|없"
)
_SEVERAL_CLAUSES = regex.compile(r"[.!?;,。、] ?\w.{12}|\band\b")


class Verdict(Enum):
    REPEAT = auto()
    UPDATE = auto()
    # It may be an update, so a person is asked.
    UNSURE = auto()
    BOTH = auto()


def compare(earlier: Analysis, later: Analysis) -> Verdict:
    """Compare two texts of one speaker."""
    first, second = earlier.statement, later.statement
    if not (first and second):
        return Verdict.BOTH
    chances = heads.relate(first, second)
    parsed = _parsed_contradiction(earlier, later)
    if not parsed and not differ_in_detail(first.text, second.text):
        if _words(first.text) == _words(second.text):
            return Verdict.REPEAT
        is_likely = chances[Relation.REPEAT] >= MERGE_FROM
        # Without a common word, two places or drugs may pass for one.
        is_anchored = _share_a_word(first.text, second.text)
        if is_likely and is_anchored and not _differ_in_one_word(earlier, later):
            return Verdict.REPEAT
    if parsed == Contradiction.SURE:
        return Verdict.UPDATE
    if parsed == Contradiction.NONE or chances[Relation.UPDATE] < ASK_FROM:
        return Verdict.BOTH
    is_sure = (
        chances[Relation.UPDATE] >= SUPERSEDE_FROM
        and heads.same_attribute(first, second) >= SAME_ATTRIBUTE_FROM
        # Superseding hides all of the earlier text, and a second clause may qualify the later.
        and not any(_SEVERAL_CLAUSES.search(each.text) for each in (first, second))
        # Where the parser doubts, as with "Dana" and "French", it takes words of change.
        and (parsed is None or all(claim.changed for claim in later.claims.claims))
    )
    return Verdict.UPDATE if is_sure else Verdict.UNSURE


def _parsed_contradiction(earlier: Analysis, later: Analysis) -> Contradiction | None:
    """Return the exact parser's answer, or None unless it read both as values of one attribute."""
    if not (earlier.claims.whole and later.claims.whole):
        return None
    if earlier.claims.claims[0].attribute != later.claims.claims[0].attribute:
        return None
    return contradiction_of_texts(earlier.claims, later.claims)


def _words(text: str) -> list[str]:
    return [word.replace("'", "") for word in _WORD.findall(text.casefold())]


def _differ_in_one_word(earlier: Analysis, later: Analysis) -> bool:
    """Return whether one word, which is no synonym, replaces another or changes a parsed claim."""
    one, other = (usual_words(normalize(each.text)) for each in (earlier, later))
    sizes = [_length(words.elements()) for words in (one - other, other - one)]
    is_parsed = earlier.claims.whole and later.claims.whole
    return (all(sizes) or (is_parsed and any(sizes))) and max(sizes) <= MAX_CLOSE_WORDS


def _length(words: Iterable[str]) -> float:
    """Count words. A Chinese name or word has up to three characters."""
    return sum(1 / 3 if regex.match(r"\p{Han}", word) else 1 for word in words)


def _share_a_word(first: str, second: str) -> bool:
    return not set(content_terms(first)).isdisjoint(content_terms(second))


@cache
def _date_words() -> dict[str, str]:
    """Map each name of a month or a weekday, in several languages, to its English name."""
    names, words = [*dates.MONTHS.values(), *dates.WEEKDAYS.values()], {}
    with translation.override(None):
        english = list(map(str, names))
    for language in _DATE_LANGUAGES.split():
        with translation.override(language):
            words |= {
                _words(str(name))[0]: usual for name, usual in zip(names, english, strict=True)
            }
    return words


def _details(text: str) -> tuple[object, ...]:
    words, date_words = _words(text), _date_words()
    numerals = (each for each in text if unicodedata.numeric(each, 0) and not each.isdigit())
    return (
        Counter(_CODE.findall(text)),
        {*numerals, *set(words).intersection(_NUMBER_WORDS.split())},
        {date_words.get(word) or date_words.get(word.removesuffix("s")) for word in words} - {None},
        bool(_NEGATION.search(text.casefold())),
    )


def differ_in_detail(first: str, second: str) -> bool:
    """Return whether two texts differ in a number, a date, a negation or a name."""
    for text, other in ((first, second), (second, first)):
        if any(name.casefold() not in other.casefold() for name in _NAME.findall(text)):
            return True
    return _details(first) != _details(second)
