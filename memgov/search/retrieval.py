"""One pass over the index: gather candidates by words and by meaning, then rank them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from memgov.policy.current import current_policy
from memgov.search import nearest
from memgov.search.candidates import Candidate, load_candidates
from memgov.search.lexical import WordMatch, WordSearch
from memgov.search.question import Question
from memgov.search.ranking import MEANING, WORDS, Ranked, rank
from memgov.search.reach import Reach
from memgov.search.tiers import Key, Tier

# Candidates from each side.
LEAST_POOL = 30
POOL_FOR_EACH_RESULT = 3
WIDE_POOL = 500


@dataclass(frozen=True)
class _Gathered:
    matches: Mapping[Key, WordMatch]
    candidates: Mapping[Key, Candidate]
    # The lists that were cut short at the pool's size.
    cut: Sequence[Collection[Key]]

    @property
    def mostly_out_of_reach(self) -> bool:
        return any(2 * len(self.candidates.keys() & ids) < len(ids) for ids in self.cut)


class Retrieval:
    def __init__(self, question: Question, reach: Reach, tiers: Sequence[Tier]) -> None:
        self._question = question
        self._reach = reach
        self._tiers = tiers
        self._words = WordSearch(
            question.terms, owners=reach.owners, space=question.space.pk, tiers=tiers
        )

    def best(self, limit: int) -> list[Ranked]:
        """Nothing out of reach is ranked, or lends to a neighbour, or takes a result's place."""
        if not self._words.size:
            return []
        pool = max(LEAST_POOL, POOL_FOR_EACH_RESULT * limit)
        # Most of what the index offers is usually within reach, and asking it alone is quickest.
        gathered = self._gather(pool, limit, filter_first=False)
        if filter_first := gathered.mostly_out_of_reach:
            gathered = self._gather(pool, limit, filter_first=True)
        ranked = self._rank(gathered, limit)
        if gathered.cut and pool < WIDE_POOL and 2 * sum(r.is_repeat for r in ranked) > limit:
            ranked = self._rank(self._gather(WIDE_POOL, limit, filter_first=filter_first), limit)
        return ranked

    def _rank(self, gathered: _Gathered, limit: int) -> list[Ranked]:
        return rank(
            gathered.candidates.values(),
            question=self._question,
            words=self._words,
            matches=gathered.matches,
            policy=current_policy(),
            limit=limit,
        )

    def _gather(self, pool: int, limit: int, *, filter_first: bool) -> _Gathered:
        question, reach = self._question, self._reach
        matches = self._words.best(pool, reach if filter_first else None)
        by_meaning = [self._nearest(tier, pool, filter_first) for tier in self._tiers]
        by_date = [
            nearest.nearest_in_period(question, reach, tier=tier, count=pool)
            for tier in self._tiers
        ]
        promise = dict.fromkeys(matches, 0.0)
        for similarities in (*by_meaning, *by_date):
            promise.update({key: MEANING * value for key, value in similarities.items()})
        for key, match in matches.items():
            promise[key] += WORDS * match.score
        seeds = sorted(promise, key=promise.__getitem__, reverse=True)[:limit]
        seeds += [key for similarities in by_date for key in islice(similarities, limit // 2)]
        candidates = load_candidates(question, reach, tiers=self._tiers, ids=promise, seeds=seeds)
        lists: list[Collection[Key]] = [matches, *by_meaning]
        return _Gathered(matches, candidates, [ids for ids in lists if len(ids) == pool])

    def _nearest(self, tier: Tier, count: int, filter_first: bool) -> dict[Key, float]:
        if not self._question.familiarity:
            return {}
        if filter_first:
            return nearest.nearest_within(self._question, self._reach, tier=tier, count=count)
        owners, size = list(self._words.shorts), self._words.size
        return nearest.nearest(self._question, tier=tier, owners=owners, size=size, count=count)
