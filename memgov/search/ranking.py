"""Score candidates and put them in order. docs/search.md explains each weight."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID

import numpy as np

from memgov.memories.policy.models import Policy, current_policy
from memgov.memories.value import SATURATING_USES
from memgov.search.candidates import NEIGHBOUR_OFFSETS, Candidates, Pool
from memgov.search.embedding.built_in import is_projected
from memgov.search.embedding.vectors import noise_of
from memgov.search.filters import RankInputs
from memgov.search.index.arrays import Array
from memgov.search.index.indexing import TURN_BITS
from memgov.search.models import Key
from memgov.search.query import Explanation, ParsedQuery

WORDS = 0.7
MEANING = 0.3
# This much moves from words to meaning for a request, and for texts that are not English. A request
# seldom has the words of what it needs, and nor has a translation, a compound or an inflection.
MEANING_SHIFT = 0.35
IDENTIFIER = 0.5
# A serial's letters alone stay below this share of the query; with its number they reach it.
MIN_SERIAL_COVERAGE = 0.4
# The share of its best neighbour's score that a turn gets. An answer gets more of its question's.
NEIGHBOUR = 0.5
ANSWER = 0.75
TWO_TURNS_AWAY = 0.35
# The most that a memory loses because other conversations match better than its own.
CONVERSATION = 0.4

# An English vector and a projected one come less close by chance than two of a kind.
ACROSS_LANGUAGES_FLOOR = 0.85
# Once a memory passes the floor, the query is related. Others with one of its words need less.
RUNNER_UP_FLOOR = 0.7
# For a request: the part of the floor that is waived, and the most that importance adds.
REQUEST_FLOOR = 0.7
REQUEST_IMPORTANCE = 1.0

NAMED_SPEAKER = 1.5
NAMED_PERIOD = 2.0
DEMOTED = 0.75
# The most that value can add, and that low confidence can take away.
VALUE = 0.2
CONFIDENCE = 0.2

# Memories that share this much of their terms are near-duplicates. Each further one counts less.
REPEAT_OVERLAP = 0.8
REPEAT_PENALTY = 0.5


@dataclass(slots=True)
class Ranked:
    """A scored candidate. `position` is its place in the pool."""

    key: Key
    position: int
    stated_at: float
    parts: list[float]
    factors: dict[str, float]
    score: float
    # Of a long memory, the number of its most similar passage.
    passage: int | None = None
    # To the query as it was written.
    similarity: float = 0.0

    @property
    def id(self) -> UUID:
        return UUID(bytes=self.key)

    @property
    def relevance(self) -> float:
        return relevance_of(self.score)

    @property
    def is_repeat(self) -> bool:
        return "repeat" in self.factors

    def explanation(self) -> Explanation:
        words, meaning, identifier, neighbours = self.parts
        return Explanation(words, meaning, identifier, neighbours, self.factors, self.score)


def relevance_of(score: float) -> float:
    return 1 - math.exp(-2 * score)


def rank(
    pool: Pool, inputs: Mapping[Key, RankInputs], parsed: ParsedQuery, limit: int
) -> list[Ranked]:
    """Return the best `limit` candidates, best first.

    A score is the text's score times factors for conversation, speaker, date, value, confidence
    and state. Near-duplicates of a better result are then lowered.
    """
    candidates, policy = pool.candidates, current_policy()
    if not len(candidates.key):
        return []
    parts, scores = _text_scores(candidates, parsed, pool.finder.vector_count)
    conversations = _conversation_factors(candidates, parts[:3].sum(axis=0) * (scores > 0))
    scores *= conversations
    scores[candidates.names_speaker] *= NAMED_SPEAKER
    scores[candidates.in_period] *= NAMED_PERIOD
    matching = scores.nonzero()[0]
    columns = (
        *(candidates.key, candidates.stated_at, candidates.names_speaker, candidates.in_period),
        *(conversations, parts.T, scores),
    )
    found = []
    for position, key, stated_at, is_named, is_dated, conversation, own_parts, score in zip(
        matching.tolist(), *(column[matching].tolist() for column in columns), strict=True
    ):
        factors = _value_factors(inputs[key], policy)
        if parsed.request_chance:
            factors["request"] = (
                1 + REQUEST_IMPORTANCE * parsed.request_chance * inputs[key].importance
            )
        score *= math.prod(factors.values())
        if conversation < 1:
            factors["conversation"] = conversation
        if is_named:
            factors["speaker"] = NAMED_SPEAKER
        if is_dated:
            factors["date"] = NAMED_PERIOD
        found.append(Ranked(key, position, stated_at, own_parts, factors, score))
    best = _demote_repeats(_best_first(found), pool.sampled_terms, limit)
    similarities = pool.literal_similarities([item.position for item in best])
    for item, similarity in zip(best, similarities, strict=True):
        item.passage, item.similarity = pool.best_passage(item.position), similarity
    return best


def is_mostly_repeats(ranked: Sequence[Ranked], limit: int) -> bool:
    """Tell whether near-duplicates take more than half of the places."""
    return 2 * sum(item.is_repeat for item in ranked) > limit


def text_weights() -> tuple[float, float]:
    """Return the weights of keywords and of meaning."""
    return WORDS, MEANING


def floor(size: int, parsed: ParsedQuery) -> float:
    """Return the evidence that a match needs. It rises with the size, as chance matches do."""
    chance = (0.21 + 0.02 * math.log(max(1, size))) * noise_of(parsed.model.name)
    return chance * (1 - REQUEST_FLOOR * parsed.request_chance) if parsed.has_floor else -math.inf


def _languages(candidates: Candidates, parsed: ParsedQuery) -> tuple[Array, Array]:
    """Tell for each candidate if it or the query has a projected vector, and if only one has."""
    own, query = (
        is_projected(parsed.model.name, each)
        for each in (candidates.reliability, np.array(parsed.reliability))
    )
    return own | query, own ^ query


def _text_scores(candidates: Candidates, parsed: ParsedQuery, size: int) -> tuple[Array, Array]:
    """Score each candidate's text.

    Returns a row each for words, meaning, identifier and neighbours, and their sum. The sum is 0
    for a candidate that is below the floor and has no matching neighbour.
    """
    only_period = parsed.only_names_period
    similarity = candidates.in_period * 1.0 if only_period else candidates.similarity.clip(min=0)
    # A few shared words count for more where the model cannot read the script.
    evidence = similarity + candidates.coverage ** (1 + parsed.reliability * candidates.reliability)
    is_foreign, differs = _languages(candidates, parsed)
    if parsed.only_names_serial:
        matches = candidates.has_identifier | (candidates.coverage >= MIN_SERIAL_COVERAGE)
    else:
        needed = floor(size, parsed) * np.where(differs, ACROSS_LANGUAGES_FLOOR, 1)
        matches = candidates.has_identifier | (evidence >= needed)
        if matches.any():
            matches |= (candidates.coverage > 0) & (evidence >= RUNNER_UP_FLOOR * needed)
    # One shift for all candidates, or a language would outrank the others.
    shift = MEANING_SHIFT * max(is_foreign.mean(), parsed.request_chance)
    own = [
        (WORDS - shift) * candidates.words,
        (MEANING + shift) * similarity,
        IDENTIFIER * candidates.has_identifier,
    ]
    matched = (own[0] + own[1] + own[2]) * matches
    boost = neighbour_boost(candidates.place, candidates.is_question, matched)
    parts = np.array([*own, boost])
    return parts, parts.sum(axis=0) * (matches | (boost > 0))


def neighbour_boost(places: Array, is_question: Array, scores: Array) -> Array:
    """Return each candidate's share of the best score among its neighbouring turns."""
    order = places.argsort()
    wanted = places + NEIGHBOUR_OFFSETS[:, None]
    near = order[places[order].searchsorted(wanted).clip(max=len(order) - 1)]
    answers = is_question[near] & (NEIGHBOUR_OFFSETS == -1)[:, None]
    by_distance = np.where(abs(NEIGHBOUR_OFFSETS) == 1, NEIGHBOUR, TWO_TURNS_AWAY)[:, None]
    shares = scores[near] * np.where(answers, ANSWER, by_distance) * (places[near] == wanted)
    boost: Array = shares.max(axis=0)
    return boost


def _conversation_factors(candidates: Candidates, scores: Array) -> Array:
    """Lower the candidates whose conversation has no good match, since a topic stays for a while.

    A memory outside any conversation counts as a conversation of its own.
    """
    numbers = candidates.place >> TURN_BITS
    _, groups = np.unique_inverse(np.where(numbers, numbers, -1 - np.arange(len(numbers))))
    best = np.zeros(len(groups))
    np.maximum.at(best, groups, scores)
    factors: Array = 1 - CONVERSATION * (1 - best[groups] / (best.max() or 1.0))
    return factors


def _value_factors(inputs: RankInputs, policy: Policy) -> dict[str, float]:
    """Return the multipliers for a memory's value, confidence and state."""
    # Leave out access frequency, or each return of a memory would make the next more likely.
    uses = min(inputs.tasks_served + 1, SATURATING_USES) * min(
        inputs.reference_count + 1, SATURATING_USES
    )
    dynamic = math.log(uses, SATURATING_USES) / 2
    factors = {
        "value": 1 + VALUE * (policy.alpha * inputs.importance + policy.beta * dynamic),
        # Rounded, so that the moments between two writes do not break a tie.
        "confidence": 1 - CONFIDENCE * (1 - round(inputs.confidence, 2)),
    }
    if inputs.is_demoted:
        factors["state"] = DEMOTED
    return factors


def _best_first(items: Iterable[Ranked]) -> list[Ranked]:
    return sorted(items, key=lambda item: (item.score, item.stated_at, item.key), reverse=True)


def _demote_repeats(
    ordered: Sequence[Ranked], terms_of: Callable[[int], set[int]], limit: int
) -> list[Ranked]:
    """Lower each near-duplicate of a better result, and return the best `limit`."""
    originals: list[set[int]] = []
    repeats: list[int] = []
    seen = []
    for item in ordered:
        if len(originals) == limit:
            break
        seen.append(item)
        terms = terms_of(item.position)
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
