"""BM25 over the postings, and over the signatures of the compact index."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from memgov.search import tokens
from memgov.search.hashing import SHORT_BYTES, TermHashes
from memgov.search.reach import Reach
from memgov.search.tiers import Key, Tier
from tenants import binary

K1 = 1.2
# Lower than is usual for documents: a longer memory mostly says more, not the same at length.
B = 0.3
# Unseen memories counted into each corpus, or in a tiny one a word that occurs would weigh nothing.
PRIOR_SIZE = 20
# A pair of characters that no memory has often just straddles two words.
UNSEEN_BIGRAM = 0.3

_POSTINGS = {
    Tier.FULL: """
        SELECT memory_id, frequency, length FROM search_posting
        WHERE tenant_id = %(tenant)s AND term = wanted.term""",
    Tier.COMPACT: f"""
        SELECT memory_id, 1::smallint AS frequency, length FROM search_compactentry
        WHERE tenant_id = %(tenant)s AND owner = wanted.owner AND space = %(space)s::int
            AND position(substring(int8send(wanted.term) FOR {SHORT_BYTES}) IN signature) > 0""",
}
_SIZES = {
    Tier.FULL: """
        SELECT owner, size::bigint, length FROM search_corpus
        WHERE tenant_id = %(tenant)s AND owner = ANY(%(owners)b::bigint[])""",
    Tier.COMPACT: """
        SELECT owner, count(*), sum(length) FROM search_compactentry
        WHERE tenant_id = %(tenant)s AND owner = ANY(%(owners)b::bigint[])
            AND space = %(space)s::int
        GROUP BY owner""",
}
_COUNTS = """
SELECT (SELECT count(*) FROM ({postings}) posting)
FROM unnest(%(terms)b::bigint[], %(owners)b::bigint[]) WITH ORDINALITY wanted (term, owner, place)
ORDER BY place
"""
# Weights are whole numbers, so that a sum does not depend on the order in which rows are read.
_BEST = """
SELECT memory_id, sum(
    (weight * frequency / (frequency + %(flat)s::float8 + %(slope)s::float8 * length))::int
) AS score, bit_or(flag) AS matched
FROM unnest(%(terms)b::bigint[], %(owners)b::bigint[], %(weights)b::bigint[], %(flags)b::bigint[])
    AS wanted (term, owner, weight, flag)
CROSS JOIN LATERAL ({postings} OFFSET 0) posting
GROUP BY memory_id ORDER BY score DESC, memory_id DESC
"""
_BEST_WITHIN_REACH = """
SELECT best.* FROM ({best} OFFSET 0) best
CROSS JOIN LATERAL ({reach} AND id = best.memory_id OFFSET 0) memory
ORDER BY score DESC, memory_id DESC
"""
_AS_KEYS = """
SELECT uuid_send(memory_id), score, matched FROM ({best} LIMIT {count}) best
ORDER BY score DESC, memory_id DESC
"""
_WHOLE = 1_000_000


class WordMatch(NamedTuple):
    # BM25, as a share of what a memory of average length with each term once would get.
    score: float = 0.0
    # One bit for each of the query's terms.
    matched: int = 0


class WordSearch:
    """One query's terms, weighed by how rare they are among the owners' memories."""

    def __init__(
        self, terms: Sequence[str], *, owners: Sequence[int], space: int, tiers: Sequence[Tier]
    ) -> None:
        self._terms = terms
        self._space = space
        self._postings = " UNION ALL ".join(_POSTINGS[tier] for tier in tiers)
        sizes = binary.fetch(
            " UNION ALL ".join(_SIZES[tier] for tier in tiers),
            {"owners": binary.bigints(owners), "space": space},
        )
        self.size: int = sum(size for _, size, _ in sizes)
        self._average_length = max(1, sum(length for _, _, length in sizes) / max(1, self.size))
        self.hashes = {owner: TermHashes(owner) for owner, _, _ in sizes}
        self._wanted = [(place, owner) for place in range(len(terms)) for owner in self.hashes]
        self._weights = self._weigh()
        self._coverages: dict[int, float] = {}
        self._identifiers = sum(
            1 << n for n, term in enumerate(terms) if tokens.is_identifier(term)
        )

    def _params(self) -> binary.Params:
        return {
            "terms": binary.bigints([self.hashes[o][self._terms[n]] for n, o in self._wanted]),
            "owners": binary.bigints([owner for _, owner in self._wanted]),
            "space": self._space,
        }

    def _weigh(self) -> list[float]:
        counts = [0] * len(self._terms)
        if self._wanted:
            rows = binary.fetch(_COUNTS.format(postings=self._postings), self._params())
            for (place, _), (count,) in zip(self._wanted, rows, strict=True):
                counts[place] += count
            self._wanted = [
                pair for pair, (count,) in zip(self._wanted, rows, strict=True) if count
            ]
        rarities = [
            math.log((self.size + PRIOR_SIZE + 1) / (min(count, self.size) + 0.5))
            * (1 if count or not tokens.is_bigram(term) else UNSEEN_BIGRAM)
            for term, count in zip(self._terms, counts, strict=True)
        ]
        total = sum(rarities) or 1.0
        return [rarity / total for rarity in rarities]

    def best(self, count: int, within: Reach | None = None) -> dict[Key, WordMatch]:
        if not self._wanted:
            return {}
        places = [place for place, _ in self._wanted]
        sql = _BEST.format(postings=self._postings)
        if within:
            sql = _BEST_WITHIN_REACH.format(best=sql, reach=within.sql)
        params = {
            **(within.params if within else {}),
            **self._params(),
            "weights": binary.bigints([self._weights[n] * (K1 + 1) * _WHOLE for n in places]),
            "flags": binary.bigints([1 << place for place in places]),
            "flat": K1 * (1 - B),
            "slope": K1 * B / self._average_length,
        }
        rows = binary.fetch(_AS_KEYS.format(best=sql, count=count), params)
        return {memory_id: WordMatch(score / _WHOLE, matched) for memory_id, score, matched in rows}

    def coverage(self, match: WordMatch) -> float:
        """The share of the query, by rarity, that the memory has."""
        if match.matched not in self._coverages:
            held = (weight for n, weight in enumerate(self._weights) if match.matched >> n & 1)
            self._coverages[match.matched] = sum(held)
        return self._coverages[match.matched]

    def has_identifier(self, match: WordMatch) -> bool:
        return bool(match.matched & self._identifiers)
