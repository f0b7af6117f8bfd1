"""BM25 over the signatures of some shelves."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from memgov.search import tokens
from memgov.search.hashing import TermHashes
from memgov.search.shelf import Array, Label, Shelf

K1 = 1.2
# Lower than is usual for documents: a longer memory mostly says more, not the same at length.
B = 0.3
# Unseen memories counted into each corpus, or in a tiny one a word that occurs would weigh nothing.
PRIOR_SIZE = 20
# A pair of characters that no memory has often just straddles two words.
UNSEEN_BIGRAM = 0.3


class WordMatches(NamedTuple):
    """Each has a value for each row of a shelf."""

    # BM25, as a share of what a memory of average length with each term once would get.
    score: Array
    # The share of the query's terms, by rarity, that the memory has.
    coverage: Array
    has_identifier: Array
    names_speaker: Array


class _Postings(NamedTuple):
    """One value for each pair of a query's term and a row that has it."""

    term: Array
    row: Array
    frequency: Array


def _postings(shelf: Shelf, hashes: Array) -> _Postings:
    # A scan, since an inverted index would have to be built again after each write.
    found = [(shelf.terms == each).nonzero()[0] for each in hashes]
    term = np.arange(len(hashes)).repeat([len(positions) for positions in found])
    row = shelf.row_of_term.take(np.concatenate([term[:0], *found]))
    # They are in order of term and then of row, so the repeats of a pair follow it.
    edges = np.ones(len(row) + 1, bool)
    edges[1:-1] = (row[1:] != row[:-1]) | (term[1:] != term[:-1])
    bounds = edges.nonzero()[0]
    starts = bounds[:-1]
    return _Postings(term.take(starts), row.take(starts).astype(np.intp), bounds[1:] - starts)


def _weights(terms: Sequence[str], counts: Array, size: int) -> Array:
    rarities = [
        math.log((size + PRIOR_SIZE + 1) / (count + 0.5))
        * (1 if count or not tokens.is_bigram(term) else UNSEEN_BIGRAM)
        for term, count in zip(terms, counts.tolist(), strict=True)
    ]
    weights: Array = np.array(rarities) / (sum(rarities) or 1.0)
    return weights


def match_words(terms: Sequence[str], shelves: Mapping[Label, Shelf]) -> dict[Label, WordMatches]:
    """Terms are weighed by how rare they are on these shelves alone."""
    hashes = {
        label: np.frombuffer(b"".join(map(TermHashes(label.owner).__getitem__, terms)), np.uint32)
        for label in shelves
    }
    postings = {label: _postings(shelf, hashes[label]) for label, shelf in shelves.items()}
    size = sum(map(len, shelves.values()))
    average_length = max(1, sum(len(shelf.terms) for shelf in shelves.values()) / size)
    counts = np.bincount(np.concatenate([p.term for p in postings.values()]), minlength=len(terms))
    weights = _weights(terms, counts, size)
    identifiers = np.array(list(map(tokens.is_identifier, terms)), bool)

    def matches(label: Label) -> WordMatches:
        shelf, (term, row, frequency) = shelves[label], postings[label]
        weight = weights.take(term)
        damping = K1 * (1 - B + B / average_length * shelf.length.take(row))
        gains = weight * (K1 + 1) * frequency / (frequency + damping)
        has_identifier, names_speaker = np.zeros((2, len(shelf)), bool)
        has_identifier[row.compress(identifiers.take(term))] = True
        names_speaker[row.compress(shelf.speaker.take(row) == hashes[label].take(term))] = True
        return WordMatches(
            score=np.bincount(row, gains, len(shelf)),
            coverage=np.bincount(row, weight, len(shelf)),
            has_identifier=has_identifier,
            names_speaker=names_speaker,
        )

    return {label: matches(label) for label in shelves}
