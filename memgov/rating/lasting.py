"""Applies the explicit rules, which alone can rate a memory high enough to protect it."""

from bisect import bisect_right
from collections.abc import Iterable

from memgov.rating.language import Language, Rule
from memgov.rating.reading import languages_of
from memgov.rating.text import Sentence, clause_starts

# How far from a match a word can still qualify it. The bound keeps long sentences linear.
_REACH = 120


def lasting_reasons(sentences: Iterable[Sentence]) -> tuple[str, ...]:
    """The reason of each rule that one of the sentences asserts."""
    reasons = (
        rule.reason
        for sentence in sentences
        for language in languages_of(sentence)
        for rule in language.rules
        if _asserts(sentence.lower, rule, language)
    )
    return tuple(dict.fromkeys(reasons))


def _asserts(sentence: str, rule: Rule, language: Language) -> bool:
    matches = list(rule.states.finditer(sentence))
    if not matches or (rule.unless and rule.unless.search(sentence)):
        return False
    bounds = [*clause_starts(sentence), len(sentence)]
    for match in matches:
        start = match.start()
        clause = bisect_right(bounds, start) - 1
        opening = max(bounds[clause], start - _REACH)
        closing = min(bounds[clause + 1], match.end() + _REACH)
        own_clause = sentence[opening:closing]
        if own_clause.endswith("?") or language.question.search(own_clause):
            continue
        if language.doubt.search(sentence[opening:start]):
            continue
        if rule.may_be_conditional or not language.unreal.search(sentence[opening : match.end()]):
            return True
    return False
