"""One pass over the index: gather candidates, ask the database about the best, and rank them."""

from collections.abc import Mapping, Sequence

import numpy as np

from memgov.policy.current import current_policy
from memgov.search import ranking
from memgov.search.candidates import Offer, Source, gather
from memgov.search.lexical import match_words
from memgov.search.question import Question
from memgov.search.ranking import Ranked, Weighed
from memgov.search.reach import Reach
from memgov.search.shelf import Array, Rows
from memgov.search.shelves import open_shelves
from memgov.search.standing import Standing, keys_within, likely_among, standings
from memgov.search.tiers import Key, Tier

# Candidates from each side.
LEAST_POOL = 30
POOL_FOR_EACH_RESULT = 3
WIDE_POOL = 500
# The database is first asked only about those that have this share of the last result's score.
CONTENDING = 0.85


class Retrieval:
    def __init__(self, question: Question, reach: Reach, tiers: Sequence[Tier]) -> None:
        self._question, self._reach, self._policy = question, reach, current_policy()
        shelves = open_shelves(reach.owners, question.space, tiers)
        matches = match_words(question.terms, shelves) if shelves else {}
        self._size = sum(map(len, shelves.values()))
        self._sources = [Source(question, at, shelf, matches[at]) for at, shelf in shelves.items()]
        # The rows of each that may be offered. Usually most are within reach, and so all are.
        self._among: dict[Source, Array | None] = dict.fromkeys(self._sources)

    def best(self, limit: int) -> list[Ranked]:
        """Nothing out of reach is ranked, or lends to a neighbour, or takes a result's place."""
        if not self._size:
            return []
        pool = max(LEAST_POOL, POOL_FOR_EACH_RESULT * limit)
        offer = self._gather(pool, limit)
        ranked = self._rank_contenders(offer, limit)
        if ranked is None:
            known = standings(self._reach, offer.candidates.key.tolist())
            if any(2 * len(known.keys() & keys.tolist()) < len(keys) for keys in offer.cut):
                self._filter_first()
                offer = self._gather(pool, limit)
                known = standings(self._reach, offer.candidates.key.tolist())
            ranked = self._rank_all(offer, known, limit)
        if offer.cut and pool < WIDE_POOL and 2 * sum(r.is_repeat for r in ranked) > limit:
            offer = self._gather(WIDE_POOL, limit)
            known = standings(self._reach, offer.candidates.key.tolist())
            ranked = self._rank_all(offer, known, limit)
        return ranked

    def _gather(self, pool: int, limit: int) -> Offer:
        weights = (ranking.WORDS, ranking.MEANING)
        return gather(self._question, self._among, pool=pool, limit=limit, weights=weights)

    def _filter_first(self) -> None:
        keys = keys_within(self._reach)
        self._among = {source: likely_among(source.shelf.key, keys) for source in self._sources}

    def _rank_contenders(self, offer: Offer, limit: int) -> list[Ranked] | None:
        """What `_rank_all` gives, or None if it takes more than the contenders to tell."""
        if not len(offer.candidates.key):
            return []
        weighed = ranking.weigh(offer.candidates, self._question, self._size)
        last = np.sort(weighed.score)[-limit:][0]
        contends = (weighed.score > 0) & (weighed.score >= CONTENDING * last)
        chosen = contends.nonzero()[0]
        keys = set(offer.candidates.key[np.append(chosen, weighed.lender[chosen])].tolist())
        known = standings(self._reach, keys) if keys else {}
        if len(known) < len(keys):
            return None
        ranked = self._rank(weighed, chosen, known, limit)
        rival = weighed.score[~contends].max(initial=0) * ranking.most_from_standing(self._policy)
        return None if rival and rival >= ranked[-1].score else ranked

    def _rank_all(self, offer: Offer, known: Mapping[Key, Standing], limit: int) -> list[Ranked]:
        if not known:
            return []
        within_reach = np.array([key in known for key in offer.candidates.key.tolist()])
        weighed = ranking.weigh(offer.candidates.only(within_reach), self._question, self._size)
        return self._rank(weighed, weighed.score.nonzero()[0], known, limit)

    def _rank(
        self, weighed: Weighed, chosen: Rows, known: Mapping[Key, Standing], limit: int
    ) -> list[Ranked]:
        sources, rows = weighed.candidates.source.tolist(), weighed.candidates.row.tolist()
        return ranking.rank(
            weighed,
            chosen,
            standings=known,
            terms_of=lambda at: self._sources[sources[at]].sampled_terms(rows[at]),
            policy=self._policy,
            limit=limit,
        )
