"""The named numbers that the model weighs."""

import math
import re
from collections import Counter

from memgov.text.reading import is_question, languages_of, spoken_sentences
from memgov.text.sentences import HAN, Sentence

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
                for name, sign in language.signs.items()
                if sign.search(sentence.lower)
            }
        )
    return {name: counts[name] / out_of if name in _SMALL_TALK else 1.0 for name in sorted(counts)}
