"""What the rater needs to know of a language.

Patterns read one lower-cased sentence whose punctuation is ASCII. Each repetition in them is
bounded, which keeps the rater linear in the length of the text.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

Pattern = re.Pattern[str]


def any_of(*alternatives: str) -> str:
    return f"(?:{'|'.join(alternatives)})"


def terms(listing: str) -> str:
    """One of the terms, which white space separates; `_` stands for a space or a hyphen."""
    return any_of(*(term.replace("_", "[ -]") for term in listing.split()))


def pattern(*alternatives: str) -> Pattern:
    return re.compile(any_of(*alternatives))


def words(*alternatives: str) -> Pattern:
    """Like `pattern`, but matches whole words only. A Chinese character also ends a word."""
    return re.compile(rf"\b{any_of(*alternatives)}(?![a-z])", re.ASCII)


@dataclass(frozen=True)
class Rule:
    """A way to state a lasting fact."""

    reason: str
    states: Pattern
    needs: Pattern | None = None  # somewhere near, in the same sentence
    unless: Pattern | None = None  # nowhere near
    may_be_conditional: bool = False  # "text me if it is late, every time" is still a rule
    has_digit: bool = False  # every match has one, so most sentences can be passed over


@dataclass(frozen=True)
class Language:
    rules: tuple[Rule, ...]
    question: Pattern  # a clause that asks, even with no question mark
    unreal: Pattern  # the clause is supposed, fictional or general
    doubt: Pattern  # what follows in the clause is doubted or denied
    features: Mapping[str, Pattern]  # features of the model, by name
    preference: Pattern
    task: Pattern
    environment: Pattern
    empty_words: frozenset[str] = frozenset()  # say nothing of what a text is about
