"""Applies the explicit rules, which alone can rate a memory high enough to protect it."""

import re
from bisect import bisect_right
from collections.abc import Iterable

from memgov.text.rating.patterns import Language, Rule
from memgov.text.reading import languages_of
from memgov.text.sentences import Sentence, clause_starts

# How far from a match a word can still qualify it. The bound keeps long sentences linear.
_REACH = 120
_DIGIT = re.compile(r"\d")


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
    if rule.has_digit and not _DIGIT.search(sentence):
        return False
    matches = list(rule.states.finditer(sentence))
    if not matches:
        return False
    bounds = [*clause_starts(sentence), len(sentence)]
    for match in matches:
        start, end = match.span()
        near = sentence[max(0, start - _REACH) : end + _REACH]
        if (rule.needs and not rule.needs.search(near)) or (
            rule.unless and rule.unless.search(near)
        ):
            continue
        index = bisect_right(bounds, start) - 1
        opening = max(bounds[index], start - _REACH)
        clause = sentence[opening : min(bounds[index + 1], end + _REACH)]
        if clause.endswith("?") or language.question.search(clause):
            continue
        if language.doubt.search(sentence[opening:start]):
            continue
        if rule.may_be_conditional or not language.unreal.search(sentence[opening:end]):
            return True
    return False
