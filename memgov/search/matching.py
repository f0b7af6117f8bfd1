"""Find the memory that a user means by "you forgot that…"."""

import math

from django.db.models import Q

from memgov.memories.models import DORMANT, SEARCHED, Memory
from memgov.memories.visibility import owned_by
from memgov.search.embedding.vectors import encode, serving_model
from memgov.search.pipeline import search
from memgov.search.query import SearchQuery
from memgov.text import tokens
from memgov.text.tokens import REMINDER_WORDS
from tenants.actors import Actor
from tenants.scope import tenant_scope

SHORTLIST = 5
# A match restores and protects a memory, so it needs far more evidence than a search result.
MIN_MATCH_SCORE = 0.55

_REMINDER_TERMS = frozenset(tokens.terms(REMINDER_WORDS))


def best_match(*, actor: Actor, subject: str | None, text: str) -> Memory | None:
    """Return the memory that a text clearly refers to, if any.

    It searches the subject's memories, archive and backups, or without a subject the tenant-wide
    ones.
    """
    with tenant_scope(actor.tenant):
        query = SearchQuery(
            text=text,
            subject=subject,
            limit=SHORTLIST,
            where=owned_by(actor) & Q(subject__isnull=not subject),
            min_confidence=0,
            include_superseded=True,
            states=(*SEARCHED, *DORMANT),
        )
        found = search(actor=actor, query=query, expand=None, record=False).memories
        if not found or not (model := serving_model()):
            return None
        memories = sorted(found, key=lambda memory: (memory.created_at, memory.pk), reverse=True)
        # The compact index only estimates similarity, so the shortlist is embedded again.
        vector, *others = encode(model, [text, *(memory.content for memory in memories)])
        similarities = [float(other @ vector) for other in others]
        wanted, reliability = set(tokens.terms(text)) - _REMINDER_TERMS, math.sqrt(vector @ vector)
        scores = {
            memory: _match_score(wanted, memory, similarity, reliability)
            for memory, similarity in zip(memories, similarities, strict=True)
        }
        best = max(scores, key=scores.__getitem__, default=None)
        return best if best and scores[best] >= MIN_MATCH_SCORE else None


def _match_score(wanted: set[str], memory: Memory, similarity: float, reliability: float) -> float:
    """Average similarity and shared terms. It is 0 without an identifier that the text names."""
    held = set(tokens.indexed_terms(memory.content))
    identifiers = set(filter(tokens.is_identifier, wanted))
    if identifiers and not identifiers & held:
        return 0.0
    shared = len(wanted & held) / max(1, len(wanted))
    return (similarity + shared) / (1 + reliability**2)
