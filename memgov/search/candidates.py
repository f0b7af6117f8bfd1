"""The memories that the index offers for a question: by words, by meaning, by date, by turn."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from memgov.search import nearest
from memgov.search.lexical import WordMatches
from memgov.search.question import Question
from memgov.search.shelf import Array, Label, Rows, Shelf

NEIGHBOURING_TURNS = 2
NEIGHBOUR_OFFSETS = np.array([n for n in range(-NEIGHBOURING_TURNS, NEIGHBOURING_TURNS + 1) if n])
SAMPLED_TERMS = 256


class Candidates(NamedTuple):
    """Each array has a value for each candidate."""

    key: Array
    place: Array
    stated_at: Array
    asks: Array
    familiarity: Array
    similarity: Array
    in_period: Array
    words: Array
    coverage: Array
    has_identifier: Array
    names_speaker: Array
    # Which of the sources it is from, and its row there.
    source: Array
    row: Array

    def only(self, chosen: Array) -> "Candidates":
        return Candidates(*[array[chosen] for array in self])


class Source:
    """One shelf, for one question."""

    def __init__(self, question: Question, label: Label, shelf: Shelf, words: WordMatches) -> None:
        self._question, self._label, self.shelf, self._words = question, label, shelf, words
        self._similarity = np.full(len(shelf), np.nan)
        self._in_period = np.zeros(len(shelf), bool)
        if period := question.period:
            start, end = period.start.timestamp(), period.end.timestamp()
            self._in_period = (start <= shelf.stated_at) & (shelf.stated_at < end)

    def similarity(self, rows: Rows) -> Array:
        if len(new := rows[np.isnan(self._similarity[rows])]):
            vector = self._question.vector
            self._similarity[new] = nearest.similarities(vector, self._label, self.shelf, new)
        return self._similarity[rows]

    def by_words(self, among: Array | None, count: int) -> Rows:
        scores = self._words.score
        rows = (scores > 0 if among is None else (scores > 0) & among).nonzero()[0]
        return rows[nearest.best(scores[rows], self.shelf.key[rows], count)]

    def by_meaning(self, among: Array | None, count: int) -> Rows:
        rows = nearest.shortlist(self._question.vector, self.shelf, among, count)
        return rows[nearest.best(self.similarity(rows), self.shelf.key[rows], count)]

    def by_date(self, among: Array | None, count: int) -> Rows:
        return self.by_meaning(self._in_period if among is None else self._in_period & among, count)

    def candidates(self, number: int, rows: Rows) -> Candidates:
        shelf, words = self.shelf, self._words
        return Candidates(
            key=shelf.key[rows],
            place=shelf.place[rows],
            stated_at=shelf.stated_at[rows],
            asks=shelf.asks[rows],
            familiarity=shelf.familiarity[rows],
            similarity=self.similarity(rows),
            in_period=self._in_period[rows],
            words=words.score[rows],
            coverage=words.coverage[rows],
            has_identifier=words.has_identifier[rows],
            names_speaker=words.names_speaker[rows],
            source=np.full(len(rows), number),
            row=rows,
        )

    def promise(self, rows: Rows, weights: tuple[float, float]) -> Array:
        promise: Array = weights[0] * self._words.score[rows] + weights[1] * self.similarity(rows)
        return promise

    def sampled_terms(self, row: int) -> set[int]:
        return set(self.shelf.terms_of(row)[:SAMPLED_TERMS].tolist())


class Offer(NamedTuple):
    candidates: Candidates
    # The keys in each list that was cut short at the pool's size.
    cut: list[Array]


def gather(
    question: Question,
    sources: Mapping[Source, Array | None],
    *,
    pool: int,
    limit: int,
    weights: tuple[float, float],
) -> Offer:
    """Each source comes with the rows that may be offered, or None for all."""
    offered, cut, seeds = [], [], []
    for source, among in sources.items():
        shelf, lists = source.shelf, [source.by_words(among, pool)]
        if question.familiarity:
            lists.append(source.by_meaning(among, pool))
        if question.period:
            lists.append(dated := source.by_date(among, pool))
            first = nearest.best(source.similarity(dated), shelf.key[dated], max(1, limit // 2))
            seeds.append(shelf.place[dated[first]])
        cut += [shelf.key[rows] for rows in lists if len(rows) == pool]
        offered.append(rows := _union(lists))
        first = nearest.best(source.promise(rows, weights), shelf.key[rows], limit)
        seeds.append(shelf.place[rows[first]])
    places = np.concatenate(seeds)
    around = (places[places > 0, None] + NEIGHBOUR_OFFSETS).ravel()
    parts = []
    for number, (source, among) in enumerate(sources.items()):
        near = source.shelf.at_places(around)
        rows = _union([offered[number], near if among is None else near[among[near]]])
        parts.append(source.candidates(number, rows))
    joined = (
        parts[0] if len(parts) == 1 else Candidates(*map(np.concatenate, zip(*parts, strict=True)))
    )
    return Offer(joined, cut)


def _union(lists: list[Rows]) -> Rows:
    return np.array(list(set(np.concatenate(lists).tolist())), np.intp)
