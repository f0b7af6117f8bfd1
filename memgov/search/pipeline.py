"""A search, from the actor's query to the recorded recall."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import numpy as np
from django.core.exceptions import EmptyResultSet
from django.utils import timezone

from memgov.memories.models import SEARCHED, Memory, State
from memgov.memories.recalls import record_recall
from memgov.memories.visibility import check_subject, with_names
from memgov.policy.current import current_policy
from memgov.search import ranking
from memgov.search.candidates import IndexScan, Offer, gather
from memgov.search.embedding.vectors import serving_model
from memgov.search.filters import (
    Owners,
    RankInputs,
    Reach,
    keys_within,
    likely_among,
    rank_inputs,
    reach_of,
)
from memgov.search.index.arrays import Array, Rows
from memgov.search.index.cache import load_indexes
from memgov.search.index.keywords import match_words
from memgov.search.models import Key, Tier, tiers_of
from memgov.search.query import Hit, ParsedQuery, SearchQuery, SearchResult, parse_query
from memgov.search.ranking import Ranked, TextScores
from tenants.actors import Actor
from tenants.scope import tenant_scope


def search(*, actor: Actor, query: SearchQuery, record: bool = True) -> SearchResult:
    """With `record` false, nothing counts as an access."""
    with tenant_scope(actor.tenant):
        check_subject(actor, query.subject)
        now, model = timezone.now(), serving_model()
        parsed = model and parse_query(query.text, model, now)
        owners = Owners.named_in(query)
        hits = _load(find(actor, query, parsed, owners, now)) if parsed else []
        if not record:
            return SearchResult(None, hits)
        recall_id = record_recall(
            actor=actor,
            subject_id=owners.subject.pk if owners.subject else None,
            memory_ids=[hit.memory.id for hit in hits],
            at=now,
        )
        return SearchResult(recall_id, hits)


def find(
    actor: Actor, query: SearchQuery, parsed: ParsedQuery, owners: Owners, now: datetime
) -> list[Ranked]:
    def among(*states: str) -> list[Ranked]:
        try:
            reach = reach_of(query, visible=actor, owners=owners, states=states, now=now)
        except EmptyResultSet:
            return []
        ranked = Retrieval(parsed, reach, tiers_of(states)).best(query.limit)
        return [item for item in ranked if item.relevance >= query.min_relevance]

    if query.include_archived:
        return among(*SEARCHED, State.ARCHIVED)
    found = among(*SEARCHED)
    return among(State.ARCHIVED) if not found and current_policy().archive_fallback else found


def _load(ranked: Sequence[Ranked]) -> list[Hit]:
    ids = [item.id for item in ranked]
    memories = with_names(Memory.unfiltered.all()).in_bulk(ids)
    return [
        Hit(memories[memory_id], item.relevance, item.explanation())
        for memory_id, item in zip(ids, ranked, strict=True)
        if memory_id in memories
    ]


# Candidates from each side.
MIN_POOL = 30
POOL_PER_RESULT = 3
WIDE_POOL = 500
# The database is first asked only about those that have this share of the last result's score.
CONTENDING = 0.85


class Retrieval:
    def __init__(self, parsed: ParsedQuery, reach: Reach, tiers: Sequence[Tier]) -> None:
        self._parsed, self._reach, self._policy = parsed, reach, current_policy()
        indexes = load_indexes(reach.owners, parsed.model, tiers)
        matches = match_words(parsed.terms, indexes) if indexes else {}
        self._size = sum(map(len, indexes.values()))
        self._scans = [IndexScan(parsed, at, index, matches[at]) for at, index in indexes.items()]
        # The rows of each that may be offered. Usually most are within reach, and so all are.
        self._among: dict[IndexScan, Array | None] = dict.fromkeys(self._scans)

    def best(self, limit: int) -> list[Ranked]:
        """Nothing out of reach is ranked, or lends to a neighbour, or takes a result's place."""
        if not self._size:
            return []
        pool = max(MIN_POOL, POOL_PER_RESULT * limit)
        offer = self._gather(pool, limit)
        ranked = self._rank_contenders(offer, limit)
        if ranked is None:
            known = rank_inputs(self._reach, offer.candidates.key.tolist())
            if any(2 * len(known.keys() & keys.tolist()) < len(keys) for keys in offer.cut):
                self._filter_first()
                offer = self._gather(pool, limit)
                known = rank_inputs(self._reach, offer.candidates.key.tolist())
            ranked = self._rank_all(offer, known, limit)
        if offer.cut and pool < WIDE_POOL and 2 * sum(r.is_repeat for r in ranked) > limit:
            offer = self._gather(WIDE_POOL, limit)
            known = rank_inputs(self._reach, offer.candidates.key.tolist())
            ranked = self._rank_all(offer, known, limit)
        return ranked

    def _gather(self, pool: int, limit: int) -> Offer:
        weights = (ranking.WORDS, ranking.MEANING)
        return gather(self._parsed, self._among, pool=pool, limit=limit, weights=weights)

    def _filter_first(self) -> None:
        keys = keys_within(self._reach)
        self._among = {scan: likely_among(scan.index.key, keys) for scan in self._scans}

    def _rank_contenders(self, offer: Offer, limit: int) -> list[Ranked] | None:
        """What `_rank_all` gives, or None if it takes more than the contenders to tell."""
        if not len(offer.candidates.key):
            return []
        scores = ranking.score_text(offer.candidates, self._parsed, self._size)
        last = np.sort(scores.score)[-limit:][0]
        contends = (scores.score > 0) & (scores.score >= CONTENDING * last)
        chosen = contends.nonzero()[0]
        keys = set(offer.candidates.key[np.append(chosen, scores.neighbour[chosen])].tolist())
        known = rank_inputs(self._reach, keys) if keys else {}
        if len(known) < len(keys):
            return None
        ranked = self._rank(scores, chosen, known, limit)
        rival = scores.score[~contends].max(initial=0) * ranking.most_from_standing(self._policy)
        return None if rival and rival >= ranked[-1].score else ranked

    def _rank_all(self, offer: Offer, known: Mapping[Key, RankInputs], limit: int) -> list[Ranked]:
        if not known:
            return []
        within_reach = np.array([key in known for key in offer.candidates.key.tolist()])
        scores = ranking.score_text(offer.candidates.only(within_reach), self._parsed, self._size)
        return self._rank(scores, scores.score.nonzero()[0], known, limit)

    def _rank(
        self, scores: TextScores, chosen: Rows, known: Mapping[Key, RankInputs], limit: int
    ) -> list[Ranked]:
        scans, rows = scores.candidates.scan.tolist(), scores.candidates.row.tolist()
        return ranking.rank(
            scores,
            chosen,
            rank_inputs=known,
            terms_of=lambda at: self._scans[scans[at]].sampled_terms(rows[at]),
            policy=self._policy,
            limit=limit,
        )
