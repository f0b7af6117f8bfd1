"""Matches a request to forget with the memories that it may name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from memgov.text.heads import mentions
from memgov.text.pairs import differ_in_negation
from memgov.text.tokens import content_terms

# Thresholds on the mention head's probability.
MENTIONS_FROM = 0.9
MAY_MENTION_FROM = 0.3
LIKELIEST_FROM = 0.08
# For each request, so that a vague one does not flood the reviewers.
MAX_UNSURE = 3
# As a target's text: whatever the speaker said last, in an earlier call.
LATEST = ""

_NUMBER = re.compile(r"\d+")
_PUNCTUATION = ".!?。 "


class Match(Enum):
    """Whether a request to forget names a memory."""

    SURE = auto()
    # A person is asked.
    UNSURE = auto()
    NONE = auto()


@dataclass(frozen=True)
class Target:
    """What a speaker asks to have forgotten."""

    # The request, or the fact that it points at.
    text: str
    speaker: str
    # False if it may be no request at all.
    is_sure: bool = True

    def match_all(self, memories: Sequence[str]) -> list[Match]:
        """Match each memory. Only the likeliest few are unsure, and less will do for the first.

        Unless one is sure, so is the first that shares a word, such as a name.
        """
        chances = list(map(self._chance, memories))
        matches = [Match.NONE] * len(memories)
        for place, n in enumerate(sorted(range(len(chances)), key=lambda n: -chances[n])):
            needed = MAY_MENTION_FROM if place else LIKELIEST_FROM
            if self._surely_names(memories[n], chances[n]):
                matches[n] = Match.SURE
            elif chances[n] >= needed and matches.count(Match.UNSURE) < MAX_UNSURE:
                matches[n] = Match.UNSURE
        terms = set(content_terms(self.text))
        sharing = (n for n, each in enumerate(memories) if terms.intersection(content_terms(each)))
        if Match.SURE not in matches and (first := next(sharing, None)) is not None:
            matches[first] = Match.UNSURE
        return matches

    def _is_text(self, memory: str) -> bool:
        return self.text.casefold().strip(_PUNCTUATION) == memory.casefold().strip(_PUNCTUATION)

    def _chance(self, memory: str) -> float:
        return 1 if self.text == LATEST or self._is_text(memory) else mentions(self.text, memory)

    def _surely_names(self, memory: str, chance: float) -> bool:
        """Compare strictly: "I work in Ghent" and "My sister lives in Ghent" are other facts."""
        if not self.is_sure or self._is_text(memory):
            return self.is_sure
        has_numbers = set(_NUMBER.findall(self.text)) <= set(_NUMBER.findall(memory))
        is_alike = has_numbers and not differ_in_negation(self.text, memory)
        return is_alike and chance >= MENTIONS_FROM
