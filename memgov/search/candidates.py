"""The memories that the index offers for a question: by words, by meaning, by date, by turn."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from memgov.search.index import nearest
from memgov.search.index.arrays import Array, CacheKey, Index, Rows
from memgov.search.index.keywords import WordMatches
from memgov.search.query import ParsedQuery

NEIGHBOURING_TURNS = 2
NEIGHBOUR_OFFSETS = np.array([n for n in range(-NEIGHBOURING_TURNS, NEIGHBOURING_TURNS + 1) if n])
SAMPLED_TERMS = 256


class Candidates(NamedTuple):
    """Each array has a value for each candidate."""

    key: Array
    place: Array
    stated_at: Array
    is_question: Array
    script_coverage: Array
    similarity: Array
    in_period: Array
    words: Array
    coverage: Array
    has_identifier: Array
    names_speaker: Array
    # Which of the sources it is from, and its row there.
    scan: Array
    row: Array

    def only(self, chosen: Array) -> "Candidates":
        return Candidates(*[array[chosen] for array in self])


class IndexScan:
    """One shelf, for one question."""

    def __init__(
        self, parsed: ParsedQuery, cache_key: CacheKey, index: Index, words: WordMatches
    ) -> None:
        self._parsed, self._cache_key, self.index, self._words = parsed, cache_key, index, words
        self._similarity = np.full(len(index), np.nan)
        self._in_period = np.zeros(len(index), bool)
        if period := parsed.period:
            start, end = period.start.timestamp(), period.end.timestamp()
            self._in_period = (start <= index.stated_at) & (index.stated_at < end)

    def similarity(self, rows: Rows) -> Array:
        if len(new := rows[np.isnan(self._similarity[rows])]):
            vector = self._parsed.vector
            self._similarity[new] = nearest.similarities(vector, self._cache_key, self.index, new)
        return self._similarity[rows]

    def by_words(self, among: Array | None, count: int) -> Rows:
        scores = self._words.score
        rows = (scores > 0 if among is None else (scores > 0) & among).nonzero()[0]
        return rows[nearest.best(scores[rows], self.index.key[rows], count)]

    def by_meaning(self, among: Array | None, count: int) -> Rows:
        rows = nearest.shortlist(self._parsed.vector, self.index, among, count)
        return rows[nearest.best(self.similarity(rows), self.index.key[rows], count)]

    def by_date(self, among: Array | None, count: int) -> Rows:
        return self.by_meaning(self._in_period if among is None else self._in_period & among, count)

    def candidates(self, number: int, rows: Rows) -> Candidates:
        index, words = self.index, self._words
        return Candidates(
            key=index.key[rows],
            place=index.place[rows],
            stated_at=index.stated_at[rows],
            is_question=index.is_question[rows],
            script_coverage=index.script_coverage[rows],
            similarity=self.similarity(rows),
            in_period=self._in_period[rows],
            words=words.score[rows],
            coverage=words.coverage[rows],
            has_identifier=words.has_identifier[rows],
            names_speaker=words.names_speaker[rows],
            scan=np.full(len(rows), number),
            row=rows,
        )

    def rough_score(self, rows: Rows, weights: tuple[float, float]) -> Array:
        rough_score: Array = weights[0] * self._words.score[rows] + weights[1] * self.similarity(
            rows
        )
        return rough_score

    def sampled_terms(self, row: int) -> set[int]:
        return set(self.index.terms_of(row)[:SAMPLED_TERMS].tolist())


class Offer(NamedTuple):
    candidates: Candidates
    # The keys in each list that was cut short at the pool's size.
    cut: list[Array]


def gather(
    parsed: ParsedQuery,
    scans: Mapping[IndexScan, Array | None],
    *,
    pool: int,
    limit: int,
    weights: tuple[float, float],
) -> Offer:
    """Each source comes with the rows that may be offered, or None for all."""
    offered, cut, seeds = [], [], []
    for scan, among in scans.items():
        index, lists = scan.index, [scan.by_words(among, pool)]
        if parsed.script_coverage:
            lists.append(scan.by_meaning(among, pool))
        if parsed.period:
            lists.append(dated := scan.by_date(among, pool))
            first = nearest.best(scan.similarity(dated), index.key[dated], max(1, limit // 2))
            seeds.append(index.place[dated[first]])
        cut += [index.key[rows] for rows in lists if len(rows) == pool]
        offered.append(rows := _union(lists))
        first = nearest.best(scan.rough_score(rows, weights), index.key[rows], limit)
        seeds.append(index.place[rows[first]])
    places = np.concatenate(seeds)
    around = (places[places > 0, None] + NEIGHBOUR_OFFSETS).ravel()
    parts = []
    for number, (scan, among) in enumerate(scans.items()):
        near = scan.index.at_places(around)
        rows = _union([offered[number], near if among is None else near[among[near]]])
        parts.append(scan.candidates(number, rows))
    joined = (
        parts[0] if len(parts) == 1 else Candidates(*map(np.concatenate, zip(*parts, strict=True)))
    )
    return Offer(joined, cut)


def _union(lists: list[Rows]) -> Rows:
    return np.array(list(set(np.concatenate(lists).tolist())), np.intp)
