"""Matches a request to forget with the memories that it may name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from memgov.text.claims.parser import usual_words
from memgov.text.heads import mentions
from memgov.text.languages import ENGLISH, STOP_WORDS
from memgov.text.pairs import differ_in_negation
from memgov.text.sentences import normalize
from memgov.text.tokens import content_terms

# Thresholds on the mention head's probability.
MENTIONS_FROM = 0.9
# For a request that lacks the memory's words, as one that names its topic does.
TOPIC_FROM = 0.95
MAY_MENTION_FROM = 0.3
LIKELIEST_FROM = 0.08
# For each request, so that a vague one does not flood the reviewers.
MAX_UNSURE = 3
# As a target's text: whatever the speaker said last, in an earlier call.
LATEST = ""

# A number, or a word such as "ex-wife" or "C#".
_DETAIL = re.compile(r"\d+|[a-z]+[-#+]+[a-z]*")
_HIRAGANA = re.compile("[ぁ-ゖ]+")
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
        has_exact_match = any(
            chance >= MENTIONS_FROM and _key_words(memory) <= _key_words(self.text)
            for memory, chance in zip(memories, chances, strict=True)
        )
        for place, n in enumerate(sorted(range(len(chances)), key=lambda n: -chances[n])):
            needed = MAY_MENTION_FROM if place else LIKELIEST_FROM
            if self._surely_names(memories[n], chances[n], has_exact_match=has_exact_match):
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

    def _surely_names(self, memory: str, chance: float, *, has_exact_match: bool) -> bool:
        """Compare strictly: "I work in Ghent" and "My sister lives in Ghent" are other facts."""
        if not self.is_sure or self._is_text(memory):
            return self.is_sure
        named, held = (set(_DETAIL.findall(text.lower())) for text in (self.text, memory))
        if not named <= held or differ_in_negation(self.text, memory):
            return False
        asked, said = _key_words(self.text), _key_words(memory)
        if said <= asked:
            return chance >= MENTIONS_FROM
        # The encoder hardly tells "Leo" from "Theo", or notices a second medicine.
        # "My phone number" leaves out only the number.
        is_near_miss = 0 < sum(map(str.isalpha, said - asked)) <= len(said & asked)
        return not (is_near_miss or has_exact_match) and chance >= TOPIC_FROM


def _key_words(text: str) -> set[str]:
    """Return a text's words but for Japanese endings. A stem would make "cousine" a "cousin"."""
    words = usual_words(normalize(text)).keys() - STOP_WORDS[ENGLISH]
    return {word for word in words if not _HIRAGANA.fullmatch(word)}
