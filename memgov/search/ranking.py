"""From candidates to an order. docs/search.md gives the reason for each weight."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from memgov.memories.value import SATURATING_USES
from memgov.policy.models import Policy
from memgov.search.candidates import NEIGHBOURING_TURNS, Candidate
from memgov.search.hashing import SHORT_BYTES
from memgov.search.lexical import WordMatch, WordSearch
from memgov.search.query import Explanation
from memgov.search.question import Question
from memgov.search.tiers import Key

WORDS = 0.7
MEANING = 0.3
IDENTIFIER = 0.5
# The share that a turn gets of its best neighbour's score, and an answer of its question's.
NEIGHBOUR = 0.5
ANSWER = 0.75

NAMED_SPEAKER = 1.5
NAMED_PERIOD = 2.0
DEMOTED = 0.75
# The most that value can add, and that doubt can take away.
VALUE = 0.2
CONFIDENCE = 0.2

# Two memories that share this much of their terms say the same. Each further one counts less.
REPEAT_OVERLAP = 0.8
REPEAT_PENALTY = 0.5

_OFFSETS = [n for n in range(-NEIGHBOURING_TURNS, NEIGHBOURING_TURNS + 1) if n]


@dataclass(slots=True)
class Ranked:
    candidate: Candidate
    words: float
    meaning: float
    identifier: float
    # Whether it is above the floor by itself.
    matches: bool
    neighbours: float = 0.0
    factors: dict[str, float] = field(default_factory=dict)
    score: float = 0.0

    @property
    def own(self) -> float:
        return self.words + self.meaning + self.identifier

    @property
    def relevance(self) -> float:
        return 1 - math.exp(-2 * self.score)

    @property
    def is_repeat(self) -> bool:
        return "repeat" in self.factors

    def explanation(self) -> Explanation:
        parts = (self.words, self.meaning, self.identifier, self.neighbours)
        return Explanation(*parts, self.factors, self.score)


def floor(size: int) -> float:
    """The evidence that a match needs. Among more memories, chance alone brings one nearer."""
    return 0.2 + 0.02 * math.log(max(1, size))


def rank(
    candidates: Iterable[Candidate],
    *,
    question: Question,
    words: WordSearch,
    matches: Mapping[Key, WordMatch],
    policy: Policy,
    limit: int,
) -> list[Ranked]:
    least = floor(words.size)
    weighed = [_weigh(c, matches.get(c.key), question, words, least) for c in candidates]
    _lend_to_neighbours(weighed)
    named = {short for shorts in words.shorts.values() for short in shorts}
    found = [item for item in weighed if item.matches or item.neighbours]
    for item in found:
        item.factors = _factors(item.candidate, question, named, policy)
        item.score = (item.own + item.neighbours) * math.prod(item.factors.values())
    return _spread(_best_first(found), limit)


def _in_period(candidate: Candidate, question: Question) -> bool:
    if question.period is None:
        return False
    start, end = question.period
    return start.timestamp() <= candidate.created_at < end.timestamp()


def _weigh(
    candidate: Candidate,
    match: WordMatch | None,
    question: Question,
    words: WordSearch,
    least: float,
) -> Ranked:
    match = match or words.estimate(candidate.owner, candidate.signature, candidate.length)
    similarity = max(0.0, candidate.similarity)
    if question.only_names_period:
        similarity = float(_in_period(candidate, question))
    identified = words.has_identifier(match.matched)
    # One word in common means little where the model sees no likeness, and more where it is blind.
    evidence = similarity + words.coverage(match.matched) ** (
        1 + question.familiarity * candidate.familiarity
    )
    return Ranked(
        candidate,
        words=WORDS * match.score,
        meaning=MEANING * similarity,
        identifier=IDENTIFIER * identified,
        matches=identified or evidence >= least,
    )


def _lend_to_neighbours(weighed: Sequence[Ranked]) -> None:
    turns = {
        (item.candidate.conversation, item.candidate.turn): item
        for item in weighed
        if item.candidate.conversation
    }
    for (conversation, turn), lender in turns.items():
        if lender.matches and turn is not None:
            for offset in _OFFSETS:
                if neighbour := turns.get((conversation, turn + offset)):
                    share = ANSWER if offset == 1 and lender.candidate.asks else NEIGHBOUR
                    neighbour.neighbours = max(neighbour.neighbours, share * lender.own)


def _factors(
    candidate: Candidate, question: Question, named: set[bytes], policy: Policy
) -> dict[str, float]:
    # The value without its frequency, or being returned would get a memory returned again.
    uses = min(candidate.tasks_served + 1, SATURATING_USES) * min(
        candidate.reference_count + 1, SATURATING_USES
    )
    dynamic = math.log(uses, SATURATING_USES) / 2
    factors = {
        "value": 1 + VALUE * (policy.alpha * candidate.importance + policy.beta * dynamic),
        # Rounded, so that the moments between two writes do not break a tie.
        "confidence": 1 - CONFIDENCE * (1 - round(candidate.confidence, 2)),
    }
    if candidate.speaker in named:
        factors["speaker"] = NAMED_SPEAKER
    if _in_period(candidate, question):
        factors["date"] = NAMED_PERIOD
    if candidate.is_demoted:
        factors["state"] = DEMOTED
    return factors


def _best_first(items: Iterable[Ranked]) -> list[Ranked]:
    return sorted(items, key=lambda i: (i.score, i.candidate.created_at, i.candidate.key))[::-1]


def _spread(ordered: Sequence[Ranked], limit: int) -> list[Ranked]:
    """The best, after lowering each that repeats a better one."""
    originals: list[set[bytes]] = []
    repeats: list[int] = []
    seen = []
    for item in ordered:
        if len(originals) == limit:
            break
        seen.append(item)
        signature = item.candidate.signature
        terms = {signature[n : n + SHORT_BYTES] for n in range(0, len(signature), SHORT_BYTES)}
        for place, original in enumerate(originals):
            if terms and 2 * len(terms & original) >= REPEAT_OVERLAP * (len(terms) + len(original)):
                repeats[place] += 1
                item.factors["repeat"] = 1 / (1 + REPEAT_PENALTY * repeats[place])
                item.score *= item.factors["repeat"]
                break
        else:
            originals.append(terms)
            repeats.append(0)
    return _best_first(seen)[:limit]
