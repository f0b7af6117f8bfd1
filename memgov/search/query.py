"""A search's input and output, and the parsing of its text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any
from uuid import UUID

import numpy as np
from django.db.models import Q

from memgov.memories.models import Memory
from memgov.memories.policy.models import current_policy
from memgov.memories.serialize import Document
from memgov.search.embedding import BUILT_IN, Vectors
from memgov.search.embedding.built_in import as_request
from memgov.search.embedding.vectors import encode
from memgov.search.models import EmbeddingModel
from memgov.search.passages import parts_of_query
from memgov.text import dates, tokens
from memgov.text.dates import Period

DEFAULT_LIMIT = 10
MAX_LIMIT = 500
MAX_QUERY_CHARACTERS = 32_000


@dataclass(frozen=True, kw_only=True)
class SearchQuery:
    """What to search for, whose memories to search, and how to filter them."""

    text: str = field(repr=False)
    subject: str | None = field(default=None, repr=False)
    # Adds the memories that belong to this conversation and to no subject.
    conversation: str | None = field(default=None, repr=False)
    limit: int = DEFAULT_LIMIT
    # A memory must have all of these tags, and all of these metadata values.
    tags: Sequence[str] = field(default=(), repr=False)
    metadata: Mapping[str, Any] = field(default_factory=dict, repr=False)
    ttl_class: str | None = None
    agent: str | None = None
    created_after: datetime | None = None
    created_before: datetime | None = None
    # Any further condition on `Memory`.
    where: Q | None = field(default=None, repr=False)
    # None means the policy's minimum.
    min_confidence: float | None = None
    min_relevance: float = 0.0
    # If false, the closest memories come however weakly they match.
    has_floor: bool = True
    include_archived: bool = False
    include_superseded: bool = False
    # Answer with what held at this time, from the archive too. Relative dates count from it.
    as_of: datetime | None = None
    # Spend more time for a better order.
    rerank: bool = False
    # Search exactly these states, whatever `include_archived` and the policy say.
    states: Sequence[str] = ()


@dataclass(frozen=True)
class Explanation:
    """The score is (words + meaning + identifier + neighbours) times each of the factors."""

    words: float
    meaning: float
    identifier: float
    neighbours: float
    factors: Mapping[str, float]
    score: float

    def document(self) -> Document:
        parts = ("words", "meaning", "identifier", "neighbours", "score")
        return {
            **{name: round(getattr(self, name), 4) for name in parts},
            "factors": {name: round(factor, 4) for name, factor in self.factors.items()},
        }


@dataclass(frozen=True)
class Hit:
    """One result of a search."""

    memory: Memory
    # From 0 to 1.
    relevance: float
    explanation: Explanation
    # To the query as it was written.
    similarity: float = 0.0
    # Of a long memory, the part that matched best. It is empty for a short one.
    passage: str = field(default="", repr=False)


@dataclass(frozen=True)
class SearchResult:
    """The hits, best first."""

    hits: Sequence[Hit]
    # False if no hit is in an open conflict, which saves the caller a query.
    disputed: bool = False
    # None when the search was not recorded.
    recall_id: UUID | None = None
    # None before the tenant's first write.
    parsed: "ParsedQuery | None" = None

    @property
    def memories(self) -> list[Memory]:
        return [hit.memory for hit in self.hits]

    def with_relevance(self, documents: list[Document], *, explain: bool) -> list[Document]:
        """Add each hit's relevance, and optionally its explanation, to its serialized memory."""
        hits = {str(hit.memory.id): hit for hit in self.hits}
        for document in documents:
            hit = hits[document["id"]]
            document["relevance"] = round(hit.relevance, 4)
            if explain:
                document["explanation"] = hit.explanation.document()
        return documents


# Each term costs one scan of the index. Identifiers are kept first.
MAX_TERMS = 63
# A named period is extended by this, because people mention events after they happen.
REPORTING_DELAY = timedelta(days=3)

_SERIAL = re.compile(r"\W*[a-z]+[-_]\d{3,}\W*")


@dataclass(frozen=True, kw_only=True)
class ParsedQuery:
    """A query's words, vectors and date."""

    # The query, or of a long one the part that most likely asks.
    question: str = field(repr=False)
    words: list[tokens.Forms] = field(repr=False)
    model: EmbeddingModel
    # One for each part of the query.
    vectors: Vectors = field(repr=False)
    # The same, before a request's were turned toward what it may need.
    literal_vectors: Vectors = field(repr=False)
    # From 0 to 1: how surely it asks for advice or action, on which distant memories can bear.
    request_chance: float
    period: Period | None
    # Such as "what happened yesterday?", which every memory of the period answers.
    only_names_period: bool
    # Such as "zq-4471", which a model cannot tell from other serial numbers.
    only_names_serial: bool
    has_floor: bool = True

    @cached_property
    def reliability(self) -> float:
        """How well the model reads the query, which is its vector's length."""
        return float(np.linalg.norm(self.vectors, axis=1).max())


def parse_query(text: str, model: EmbeddingModel, now: datetime) -> ParsedQuery:
    """Embed a query, and extract its words and the period that it names."""
    zone = current_policy().zone
    named = dates.named_period(text, today=now.astimezone(zone).date(), zone=zone)
    period, only_period = None, bool(named and named.is_alone)
    if named:
        period = Period(named.start, named.end if only_period else named.end + REPORTING_DELAY)

    parts = parts_of_query(text)
    vectors = encode(model, [named.rest] if named and len(parts) == 1 else parts, as_queries=True)
    literal, requests = vectors.copy(), [0.0] * len(parts)
    if model.name == BUILT_IN and not only_period:
        for place, vector in enumerate(vectors):
            vectors[place], requests[place] = as_request(vector)

    words = {forms[0]: forms for part in parts for forms in tokens.query_forms(part)}
    terms = sorted(words, key=tokens.is_identifier, reverse=True)[:MAX_TERMS]
    return ParsedQuery(
        question=parts[requests.index(max(requests))],
        words=[words[term] for term in terms],
        model=model,
        vectors=vectors,
        literal_vectors=literal,
        request_chance=max(requests),
        period=period,
        only_names_period=only_period,
        only_names_serial=not period and bool(_SERIAL.fullmatch(tokens.fold(text))),
    )
