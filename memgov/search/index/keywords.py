"""Keyword search: keyed hashes of terms, BM25 over them, and a word filter for lists."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from django.db.models import Q
from django.db.models.expressions import RawSQL

from memgov.core import binary_sql
from memgov.search.index.arrays import Array, CacheKey, Index
from memgov.search.models import Tier
from memgov.text import tokens
from tenants.scope import current_keyring

K1 = 1.2
# Lower than is usual for documents: a longer memory mostly says more, not the same at length.
B = 0.3
# Added to the number of memories, or in a tiny index every word that occurs would weigh nothing.
PRIOR_SIZE = 20
# The weight of a bigram that no memory has, which often just straddles two words.
UNSEEN_BIGRAM = 0.3


class WordMatches(NamedTuple):
    """Keyword scores, with one value in each array for each row of an index."""

    # BM25, as a share of what a memory of average length with each term once would get.
    score: Array
    # The share of the query's terms, by rarity, that the memory has.
    coverage: Array
    has_identifier: Array
    names_speaker: Array


class _Postings(NamedTuple):
    """One value for each pair of a query term and a row that contains it."""

    term: Array
    row: Array
    frequency: Array


def _postings(index: Index, hashes: Sequence[Array]) -> _Postings:
    # A scan, since an inverted index would have to be built again after each write.
    found = [
        reduce(np.logical_or, [index.terms == each for each in forms]).nonzero()[0]
        for forms in hashes
    ]
    term = np.arange(len(hashes)).repeat([len(positions) for positions in found])
    row = index.row_of_term.take(np.concatenate([term[:0], *found]))
    # They are in order of term and then of row, so the repeats of a pair follow it.
    edges = np.ones(len(row) + 1, bool)
    edges[1:-1] = (row[1:] != row[:-1]) | (term[1:] != term[:-1])
    bounds = edges.nonzero()[0]
    starts = bounds[:-1]
    return _Postings(term.take(starts), row.take(starts).astype(np.intp), bounds[1:] - starts)


def _weights(terms: Sequence[str], counts: Array, size: int) -> Array:
    """Return each term's inverse document frequency, scaled so that they sum to 1."""
    rarities = [
        math.log((size + PRIOR_SIZE + 1) / (rows + 0.5))
        * (1 if rows or not tokens.is_bigram(term) else UNSEEN_BIGRAM)
        for term, rows in zip(terms, counts.tolist(), strict=True)
    ]
    weights: Array = np.array(rarities) / (sum(rarities) or 1.0)
    return weights


def match_words(
    words: Sequence[tokens.Forms], indexes: Mapping[CacheKey, Index]
) -> dict[CacheKey, WordMatches]:
    """Score every row with BM25. A term's rarity is measured in these indexes alone."""
    terms = [forms[0] for forms in words]
    hashes = {key: list(map(TermHashes(key.owner).numbers, words)) for key in indexes}
    postings = {
        cache_key: _postings(index, hashes[cache_key]) for cache_key, index in indexes.items()
    }
    size = sum(map(len, indexes.values()))
    average_length = max(1, sum(len(index.terms) for index in indexes.values()) / size)
    counts = np.bincount(np.concatenate([p.term for p in postings.values()]), minlength=len(terms))
    weights = _weights(terms, counts, size)
    identifiers = np.array(list(map(tokens.is_identifier, terms)), bool)

    def matches(cache_key: CacheKey) -> WordMatches:
        index, (term, row, frequency) = indexes[cache_key], postings[cache_key]
        weight = weights.take(term)
        damping = K1 * (1 - B + B / average_length * index.length.take(row))
        gains = weight * (K1 + 1) * frequency / (frequency + damping)
        has_identifier, names_speaker = np.zeros((2, len(index)), bool)
        has_identifier[row.compress(identifiers.take(term))] = True
        names = np.array([forms[0] for forms in hashes[cache_key]], np.uint32)
        names_speaker[row.compress(index.speaker.take(row) == names.take(term))] = True
        return WordMatches(
            score=np.bincount(row, gains, len(index)),
            coverage=np.bincount(row, weight, len(index)),
            has_identifier=has_identifier,
            names_speaker=names_speaker,
        )

    return {cache_key: matches(cache_key) for cache_key in indexes}


HASH_BYTES = 4


class TermHashes(dict[str, bytes]):
    """The keyed hash of each term, computed on first use.

    Hashes differ for each owner, so that nobody can tell which words two subjects share.
    """

    def __init__(self, owner: int) -> None:
        self._owner = owner
        self._keyring = current_keyring()

    def __missing__(self, term: str) -> bytes:
        self[term] = self._keyring.digest("term", f"{self._owner}:{term}", HASH_BYTES)
        return self[term]

    def numbers(self, terms: Iterable[str]) -> Array:
        return np.frombuffer(b"".join(map(self.__getitem__, terms)), np.uint32)

    def signature(self, terms: Iterable[str]) -> bytes:
        """Join the terms' hashes. Sorting hides word order and makes any prefix a fair sample."""
        return b"".join(sorted(map(self.__getitem__, terms)))


MAX_FILTER_TERMS = 12

_OWNERS = "SELECT owner FROM search_corpus WHERE tenant_id = %(tenant)s"
_HOLDING = """
SELECT memory_id FROM {table}
JOIN unnest(%(owners)b::bigint[], %(hashes)s::bytea[]) wanted (owner, hashes) USING (owner)
WHERE tenant_id = %(tenant)s AND {has_each}
"""


def containing_words(text: str, field: str = "pk") -> Q:
    """Return a filter for memories of any owner and state that contain all of a text's words.

    `field` is the lookup that leads to the memory's id.
    """
    words = list(dict.fromkeys(tokens.term_forms(text)))[:MAX_FILTER_TERMS]
    if not words:
        return Q(**{f"{field}__in": []})
    terms, starts = list(chain.from_iterable(words)), count(1, HASH_BYTES)
    has_term = f"position(substr(hashes, {{}}, {HASH_BYTES}) IN signature) > 0"
    has_each = " AND ".join(
        f"({' OR '.join(has_term.format(next(starts)) for _ in forms)})" for forms in words
    )
    holding = "UNION ALL".join(_HOLDING.format(table=t.value, has_each=has_each) for t in Tier)
    owners = [owner for (owner,) in binary_sql.fetch(_OWNERS, {})]
    # Read here, once: a list asks for its count and its page, and each would scan the index.
    [(ids,)] = binary_sql.fetch(
        f"SELECT ARRAY({holding})::text",
        {
            "owners": owners,
            "hashes": [TermHashes(owner).numbers(terms).tobytes() for owner in owners],
        },
        prepare=False,
    )
    return Q(**{f"{field}__in": RawSQL("SELECT unnest(%s::uuid[])", [ids])})
