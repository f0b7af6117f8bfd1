"""BM25 over the postings, and over the signatures of the compact index."""

import math
from collections.abc import Sequence
from itertools import accumulate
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
# The rarest terms' postings are read, up to this many. Commoner terms are only looked up, for the
# memories that did best on the rare ones.
POSTINGS_READ = 5000
LOOKED_UP_FOR = 1000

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
# Scores are whole numbers, so that a sum does not depend on the order in which rows are read.
_WHOLE = 1_000_000
_SCORE = """
sum((weight * frequency / (frequency + %(flat)s::float8 + %(slope)s::float8 * length))::int) score,
bit_or(flag) matched
FROM unnest(
    %(terms)b::bigint[], %(owners)b::bigint[], %(weights)b::bigint[], %(flags)b::bigint[]
) WITH ORDINALITY wanted (term, owner, weight, flag, place)
"""
_ORDER = "ORDER BY score DESC, memory_id DESC"
_BEST = f"""
SELECT memory_id, {_SCORE} CROSS JOIN LATERAL ({{postings}} OFFSET 0) posting
WHERE place <= %(read)s::int GROUP BY memory_id {_ORDER}
"""
_WITH_COMMON_TERMS = f"""
SELECT memory_id, best.score + coalesce(common.score, 0) AS score,
    best.matched | coalesce(common.matched, 0) AS matched
FROM ({{best}} LIMIT {LOOKED_UP_FOR}) best CROSS JOIN LATERAL (
    SELECT {_SCORE}
    CROSS JOIN LATERAL ({_POSTINGS[Tier.FULL]} AND memory_id = best.memory_id OFFSET 0) posting
    WHERE place > %(read)s::int
) common {_ORDER}
"""
_WITHIN_REACH = f"""
SELECT best.* FROM ({{best}} OFFSET 0) best
CROSS JOIN LATERAL ({{reach}} AND id = best.memory_id OFFSET 0) memory {_ORDER}
"""
_AS_KEYS = f"SELECT uuid_send(memory_id), score, matched FROM ({{best}} LIMIT {{count}}) b {_ORDER}"


class WordMatch(NamedTuple):
    # BM25, as a share of what a memory of average length with each term once would get.
    score: float
    # One bit for each of the query's terms.
    matched: int


class _Wanted(NamedTuple):
    """One of the query's terms among one owner's memories."""

    postings: int
    place: int
    owner: int


class WordSearch:
    """One query's terms, weighed by how rare they are among the owners' memories."""

    def __init__(
        self, terms: Sequence[str], *, owners: Sequence[int], space: int, tiers: Sequence[Tier]
    ) -> None:
        self._terms, self._space, self._tiers = terms, space, tiers
        self._postings = " UNION ALL ".join(_POSTINGS[tier] for tier in tiers)
        sizes = binary.fetch(
            " UNION ALL ".join(_SIZES[tier] for tier in tiers),
            {"owners": binary.bigints(owners), "space": space},
        )
        self.size: int = sum(size for _, size, _ in sizes)
        average_length = max(1, sum(length for _, _, length in sizes) / max(1, self.size))
        self._flat, self._slope = K1 * (1 - B), K1 * B / average_length
        hashes = {owner: TermHashes(owner) for owner, _, _ in sizes}
        self._hashes = {owner: [of[term] for term in terms] for owner, of in hashes.items()}
        # For each owner, the terms as its signatures hold them.
        self.shorts = {owner: list(map(of.short, terms)) for owner, of in hashes.items()}
        self._wanted = self._count()
        self._weights = self._weigh()
        self._coverages: dict[int, float] = {}
        self._identifiers = sum(1 << n for n, t in enumerate(terms) if tokens.is_identifier(t))

    def _params(self, wanted: Sequence[_Wanted]) -> binary.Params:
        return {
            "terms": binary.bigints([self._hashes[each.owner][each.place] for each in wanted]),
            "owners": binary.bigints([each.owner for each in wanted]),
            "space": self._space,
        }

    def _count(self) -> list[_Wanted]:
        """Those that occur, the rarest first."""
        wanted = [_Wanted(0, n, owner) for n in range(len(self._terms)) for owner in self._hashes]
        if not wanted:
            return []
        counts = binary.fetch(_COUNTS.format(postings=self._postings), self._params(wanted))
        pairs = zip(wanted, counts, strict=True)
        return sorted(each._replace(postings=count) for each, (count,) in pairs if count)

    def _weigh(self) -> list[float]:
        counts = [0] * len(self._terms)
        for each in self._wanted:
            counts[each.place] += each.postings
        rarities = [
            math.log((self.size + PRIOR_SIZE + 1) / (min(count, self.size) + 0.5))
            * (1 if count or not tokens.is_bigram(term) else UNSEEN_BIGRAM)
            for term, count in zip(self._terms, counts, strict=True)
        ]
        total = sum(rarities) or 1.0
        return [rarity / total for rarity in rarities]

    def _terms_to_read(self) -> int:
        """At least the rarest of each owner, or one owner's few would hide another's many."""
        totals = accumulate(each.postings for each in self._wanted)
        owners = [each.owner for each in self._wanted]
        last_first = max(map(owners.index, set(owners)))
        return max(last_first + 1, sum(total <= POSTINGS_READ for total in totals))

    def best(self, count: int, within: Reach | None = None) -> dict[Key, WordMatch]:
        if not self._wanted:
            return {}
        sql, read = _BEST.format(postings=self._postings), len(self._wanted)
        if within:
            sql = _WITHIN_REACH.format(best=sql, reach=within.sql)
        elif Tier.COMPACT not in self._tiers and (read := self._terms_to_read()) < len(
            self._wanted
        ):
            sql = _WITH_COMMON_TERMS.format(best=sql)
        places = [each.place for each in self._wanted]
        params = {
            **(within.params if within else {}),
            **self._params(self._wanted),
            "weights": binary.bigints([self._weights[n] * (K1 + 1) * _WHOLE for n in places]),
            "flags": binary.bigints([1 << place for place in places]),
            "read": read,
            "flat": self._flat,
            "slope": self._slope,
        }
        rows = binary.fetch(_AS_KEYS.format(best=sql, count=count), params)
        return {key: WordMatch(score / _WHOLE, matched) for key, score, matched in rows}

    def estimate(self, owner: int, signature: bytes, length: int) -> WordMatch:
        """For a memory that `best` did not return, as if it held each of its terms once."""
        shorts = self.shorts.get(owner, ())
        matched = sum(1 << place for place, short in enumerate(shorts) if short in signature)
        share = (K1 + 1) / (1 + self._flat + self._slope * length)
        return WordMatch(share * self.coverage(matched), matched)

    def coverage(self, matched: int) -> float:
        """The share of the query, by rarity, that these terms are."""
        if matched not in self._coverages:
            held = (weight for place, weight in enumerate(self._weights) if matched >> place & 1)
            self._coverages[matched] = sum(held)
        return self._coverages[matched]

    def has_identifier(self, matched: int) -> bool:
        return bool(matched & self._identifiers)
