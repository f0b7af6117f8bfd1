"""Pick candidates from the index: by keywords, by meaning, by date, and neighbouring turns."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

import numpy as np

from memgov.search.index import nearest
from memgov.search.index.arrays import Array, CacheKey, Index, Rows
from memgov.search.index.keywords import WordMatches, match_words
from memgov.search.models import Key
from memgov.search.query import ParsedQuery

NEIGHBOURING_TURNS = 2
NEIGHBOUR_OFFSETS = np.array([n for n in range(-NEIGHBOURING_TURNS, NEIGHBOURING_TURNS + 1) if n])
# How many of a memory's terms are compared to tell whether it repeats another.
SAMPLED_TERMS = 256

# A pool's size is the number of candidates from each list: by keywords, by meaning and by date.
MIN_POOL = 30
POOL_PER_RESULT = 3
WIDE_POOL = 500


class Candidates(NamedTuple):
    """What the index knows of the candidates, as one array for each property."""

    key: Array
    place: Array
    stated_at: Array
    is_question: Array
    reliability: Array
    similarity: Array
    in_period: Array
    words: Array
    coverage: Array
    has_identifier: Array
    names_speaker: Array
    # The number of its `IndexScan`, and its row in that index.
    scan: Array
    row: Array

    def with_keys(self, keys: Container[Key]) -> "Candidates":
        """Keep only the candidates with these keys."""
        chosen = np.array([key in keys for key in self.key.tolist()], bool)
        return Candidates(*[array[chosen] for array in self])


class IndexScan:
    """One index's scores for one query.

    The `by_` methods return the best `count` rows of those that the mask `among` allows.
    """

    def __init__(
        self, parsed: ParsedQuery, cache_key: CacheKey, index: Index, words: WordMatches
    ) -> None:
        self._parsed, self._cache_key, self.index, self._words = parsed, cache_key, index, words
        self._similarity = np.full(len(index), np.nan)
        self._in_period = np.zeros(len(index), bool)
        if period := parsed.period:
            start, end = period.start.timestamp(), period.end.timestamp()
            self._in_period = (start <= index.stated_at) & (index.stated_at < end)

    def add_to_period(self, rows: Array) -> None:
        self._in_period |= rows

    def similarity(self, rows: Rows) -> Array:
        """Return the rows' similarities to the query, computing each at most once."""
        if len(new := rows[np.isnan(self._similarity[rows])]):
            vectors = self._parsed.vectors
            self._similarity[new] = nearest.similarities(vectors, self._cache_key, self.index, new)
        return self._similarity[rows]

    def literal_similarity(self, rows: Rows) -> Array:
        """Return the rows' similarities to the query as it was written."""
        if not (self._parsed.request_chance and len(rows)):
            return self._similarity[rows]
        return nearest.similarities(self._parsed.literal_vectors, self._cache_key, self.index, rows)

    def best_passage(self, row: int) -> int | None:
        if not self.index.passage_count[row]:
            return None
        return int(nearest.passage_similarities(self._parsed.vectors, self.index, row).argmax())

    def by_words(self, among: Array | None, count: int) -> Rows:
        scores = self._words.score
        rows = (scores > 0 if among is None else (scores > 0) & among).nonzero()[0]
        return rows[nearest.best(scores[rows], self.index.key[rows], count)]

    def by_meaning(self, among: Array | None, count: int) -> Rows:
        rows = nearest.shortlist(self._parsed.vectors, self.index, among, count)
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
            reliability=index.reliability[rows],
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
        """Estimate scores from keywords and meaning, to choose whose neighbours to add."""
        rough_score: Array = weights[0] * self._words.score[rows] + weights[1] * self.similarity(
            rows
        )
        return rough_score


@dataclass(frozen=True)
class Pool:
    """The candidates for one round of ranking."""

    finder: "CandidateFinder"
    size: int
    candidates: Candidates
    # The keys of each list that was cut off at `size`, and so may have left matches out.
    truncated: list[list[Key]]

    def best_passage(self, position: int) -> int | None:
        """Return the number of the candidate's most similar passage, if it has any."""
        scan: IndexScan = self.finder.scans[self.candidates.scan[position]]
        return scan.best_passage(self.candidates.row[position])

    def literal_similarities(self, positions: list[int]) -> list[float]:
        scans, rows = self.candidates.scan[positions], self.candidates.row[positions]
        found = np.zeros(len(positions))
        for number, scan in enumerate(self.finder.scans):
            found[scans == number] = scan.literal_similarity(rows[scans == number])
        return list(map(float, found))

    def sampled_terms(self, position: int) -> set[int]:
        """Return some term hashes of the candidate at this position."""
        index = self.finder.scans[self.candidates.scan[position]].index
        return set(index.terms_of(self.candidates.row[position])[:SAMPLED_TERMS].tolist())


def pool_sizes(limit: int) -> list[int]:
    """Return the usual pool size, and the wider one to try if near-duplicates fill the results."""
    size = max(MIN_POOL, POOL_PER_RESULT * limit)
    return [size, WIDE_POOL] if size < WIDE_POOL else [size]


class CandidateFinder:
    """Finds the candidates for one query in one or more indexes.

    `weights` are ranking's weights for keywords and meaning.
    """

    def __init__(
        self,
        parsed: ParsedQuery,
        indexes: Mapping[CacheKey, Index],
        limit: int,
        weights: tuple[float, float],
    ) -> None:
        self._parsed, self._limit, self._weights = parsed, limit, weights
        matches = match_words(parsed.words, indexes)
        self.scans = [IndexScan(parsed, key, index, matches[key]) for key, index in indexes.items()]
        self.vector_count = sum(len(index) + len(index.passages) for index in indexes.values())
        # For each scan, a mask of the rows that may be picked, or None for all.
        self._masks: dict[IndexScan, Array | None] = dict.fromkeys(self.scans)

    def restrict_to(self, ids: Iterable[UUID]) -> None:
        """Pick only these memories from now on. Very rarely another may slip through."""
        self._masks = dict(self._masks_of(ids))

    def add_to_period(self, ids: Sequence[UUID]) -> None:
        """Count these memories as stated in the query's period. The index has only one date."""
        if ids:
            for scan, mask in self._masks_of(ids).items():
                scan.add_to_period(mask)

    def _masks_of(self, ids: Iterable[UUID]) -> dict[IndexScan, Array]:
        keys = _folded(np.frombuffer(b"".join(pk.bytes for pk in ids), "V16"))
        return {scan: np.isin(_folded(scan.index.key), keys) for scan in self.scans}

    def find(self, size: int) -> Pool:
        """Take the best `size` of each list, and add the turns around the most promising."""
        picked, truncated, seeds = {}, [], []
        for scan, among in self._masks.items():
            index, lists = scan.index, [scan.by_words(among, size)]
            if self._parsed.reliability:
                lists.append(scan.by_meaning(among, size))
            if self._parsed.period:
                lists.append(dated := scan.by_date(among, size))
                count = max(1, self._limit // 2)
                top = nearest.best(scan.similarity(dated), index.key[dated], count)
                seeds.append(index.place[dated[top]])
            truncated += [index.key[rows].tolist() for rows in lists if len(rows) == size]
            picked[scan] = rows = _union(lists)
            top = nearest.best(scan.rough_score(rows, self._weights), index.key[rows], self._limit)
            seeds.append(index.place[rows[top]])
        places = np.concatenate(seeds)
        around = (places[places > 0, None] + NEIGHBOUR_OFFSETS).ravel()
        parts = []
        for number, (scan, among) in enumerate(self._masks.items()):
            near = scan.index.at_places(around)
            rows = _union([picked[scan], near if among is None else near[among[near]]])
            parts.append(scan.candidates(number, rows))
        candidates = Candidates(*map(np.concatenate, zip(*parts, strict=True)))
        return Pool(self, size, candidates, truncated)


def _folded(keys: Array) -> Array:
    """XOR the halves of each key, since numpy compares 64-bit numbers far more quickly."""
    folded: Array = np.bitwise_xor(*keys.view(np.uint64).reshape(-1, 2).T)
    return folded


def _union(lists: list[Rows]) -> Rows:
    return np.array(list(set(np.concatenate(lists).tolist())), np.intp)
