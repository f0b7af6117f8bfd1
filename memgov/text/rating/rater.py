"""Rates a text's importance, by rules and a linear model, and infers its time-to-live class."""

import json
import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files

from memgov.text.languages import is_question, languages_of, spoken_sentences
from memgov.text.rating.patterns import Language, Rule
from memgov.text.rating.reasons import REASONS
from memgov.text.sentences import HAN, Sentence, clause_starts

# The named numbers that the model weighs.

_USUAL_NOVELTY = 0.5
_ENOUGH_WORDS = 40  # more words than this earn nothing, so that mere length cannot win
_SMALL_TALK = frozenset({"greeting", "reaction", "addresses_listener"})

_WORD = re.compile(rf"[{HAN}]|[^\W{HAN}]+(?:'[a-z]+)?")
_HAN = re.compile(f"[{HAN}]")
_NUMBER = re.compile(r"\d|\b(?:two|three|four|five|six|seven|eight|nine|ten)\b")
# A capital in mid-sentence. One after a comma or a greeting is likely the listener's name.
_NAME = re.compile(
    r"(?<=[a-z\d] )(?<!\bHey )(?<!\bHi )(?<!\bHello )(?<!\b[Tt]hanks )(?<!\bWow )[A-Z][A-Za-z]+"
    r"|[\"“《][^\"”》]{2,40}[\"”》]"
)


def content_words(text: str) -> set[str]:
    """The distinct words, and single Chinese characters, that say what a text is about."""
    found = (word for sentence in spoken_sentences(text) for word in _content_words(sentence))
    return set(found)


def extract(text: str, *, previous: str | None, novelty: float | None) -> dict[str, float]:
    """The features that are not zero."""
    sentences = spoken_sentences(text)
    statements = [sentence for sentence in sentences if not is_question(sentence)]
    features = _signs(statements, out_of=len(sentences))

    words = {word for sentence in statements for word in _content_words(sentence)}
    # A Chinese word is about two characters long.
    size = min(_ENOUGH_WORDS, sum(0.5 if _HAN.match(word) else 1 for word in words))
    features["detail"] = math.log1p(size)
    features["new_words"] = math.log1p(size * (_USUAL_NOVELTY if novelty is None else novelty))
    if words:
        # Longer words are rarer. This also parts texts that would otherwise tie.
        lengths = [6 if _HAN.match(word) else min(len(word), 12) for word in words]
        features["long_words"] = sum(lengths) / len(lengths) / 12

    names = {name for sentence in statements for name in _NAME.findall(sentence.written)}
    features["name"] = math.log2(1 + min(len(names), 3))
    features["number"] = float(any(_NUMBER.search(sentence.lower) for sentence in statements))
    if sentences:
        features["question"] = 1 - len(statements) / len(sentences)
    if words and previous:
        features["answer"] = float(any(map(is_question, spoken_sentences(previous)[-2:])))
    return {name: value for name, value in features.items() if value}


def _content_words(sentence: Sentence) -> set[str]:
    empty = (language.empty_words for language in languages_of(sentence))
    return set(_WORD.findall(sentence.lower)).difference(*empty)


def _signs(statements: list[Sentence], *, out_of: int) -> dict[str, float]:
    """Small talk counts by its share of the text: a greeting does not cancel the news after it."""
    counts: Counter[str] = Counter()
    for sentence in statements:
        counts.update(
            {
                name
                for language in languages_of(sentence)
                for name, sign in language.features.items()
                if sign.search(sentence.lower)
            }
        )
    return {name: counts[name] / out_of if name in _SMALL_TALK else 1.0 for name in sorted(counts)}


# Applies the explicit rules, which alone can rate a memory high enough to protect it.

# How far from a match a word can still qualify it. The bound keeps long sentences linear.
_REACH = 120
_DIGIT = re.compile(r"\d")


def permanent_reasons(sentences: Iterable[Sentence]) -> tuple[str, ...]:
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


# The built-in rater: explicit rules for what lasts, and a small linear model for the rest.

__all__ = ["MODEL_CEILING", "PERMANENT", "REASONS", "Rating", "rate"]

PERMANENT = 0.9
MODEL_CEILING = 0.8  # below LASTING, so that the model alone never protects a memory

_WEIGHTS: dict[str, float] = json.loads(files(__package__).joinpath("weights.json").read_bytes())
_MAX_REASONS = 4
_NOTABLE_EFFECT = 0.15


@dataclass(frozen=True)
class Rating:
    importance: float
    reasons: tuple[str, ...]  # keys of REASONS, the weightiest first


def rate(
    text: str, permanent_reasons: tuple[str, ...], *, previous: str | None, novelty: float | None
) -> Rating:
    """Rate a text with the linear model. Only a permanent reason lifts it to LASTING."""
    if novelty is not None and not 0 <= novelty <= 1:
        raise ValueError(f"novelty must be between 0 and 1, not {novelty}")
    features = extract(text, previous=previous, novelty=novelty)
    effects = {name: _WEIGHTS[name] * value for name, value in features.items()}
    worth = 1 / (1 + math.exp(-_WEIGHTS["bias"] - sum(effects.values())))
    if permanent_reasons:
        return Rating(round(PERMANENT + (1 - PERMANENT) * worth, 4), permanent_reasons)
    return Rating(round(MODEL_CEILING * worth, 4), _explain(effects))


def _explain(effects: dict[str, float]) -> tuple[str, ...]:
    notable = [
        name for name in effects if name in REASONS and abs(effects[name]) >= _NOTABLE_EFFECT
    ]
    notable.sort(key=lambda name: -abs(effects[name]))
    return tuple(notable[:_MAX_REASONS]) or ("plain",)


# Infers a memory's time-to-live class.
#
# `task` and `environment` expire, so a wrong guess loses a memory. They need clear wording.

# One line about a version must not make a whole document expire.
_MAX_EXPIRING_SENTENCES = 5


def infer_ttl_class(sentences: Sequence[Sentence]) -> str:
    """Return the class of a text that states no permanent fact."""
    statements = [
        (sentence.lower, language)
        for sentence in sentences
        if not is_question(sentence)
        for language in languages_of(sentence)
    ]
    if any(language.preference.search(statement) for statement, language in statements):
        return "preference"
    if len(sentences) > _MAX_EXPIRING_SENTENCES:
        return "general"
    if any(language.task.search(statement) for statement, language in statements):
        return "task"
    if any(language.environment.search(statement) for statement, language in statements):
        return "environment"
    return "general"
