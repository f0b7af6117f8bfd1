"""Which memory a user means by "you forgot that…"."""

from django.utils import timezone

from memgov.memories.models import DORMANT, SEARCHED, Memory
from memgov.memories.visibility import check_subject, owned_by, reachable_by, with_names
from memgov.search import tokens
from memgov.search.embedding.vectors import encode, serving_model
from memgov.search.filters import Owners, reach_of
from memgov.search.models import tiers_of
from memgov.search.pipeline import Retrieval
from memgov.search.query import SearchQuery, parse_query
from memgov.search.tokens import REMINDER_WORDS
from tenants.actors import Actor
from tenants.scope import tenant_scope

SHORTLIST = 5
# A match restores and protects a memory, so it takes far more than a search result does.
MIN_MATCH_SCORE = 0.55

_REMINDER_TERMS = frozenset(tokens.terms(REMINDER_WORDS))


def best_match(*, actor: Actor, subject: str | None, text: str) -> Memory | None:
    """Among the subject's memories, archive and backups; without one, the tenant-wide ones."""
    with tenant_scope(actor.tenant):
        check_subject(actor, subject)
        query = SearchQuery(text=text, subject=subject, min_confidence=0, include_superseded=True)
        now, owners, model = timezone.now(), Owners.named_in(query), serving_model()
        if model is None or (subject and not owners.subject):
            return None
        states = (*SEARCHED, *DORMANT)
        theirs = reachable_by(actor).filter(owned_by(actor), subject=owners.subject)
        parsed = parse_query(text, model, now)
        reach = reach_of(query, visible=theirs, owners=owners, states=states, now=now)
        ids = [r.id for r in Retrieval(parsed, reach, tiers_of(states)).best(SHORTLIST)]
        memories = list(with_names(theirs).filter(pk__in=ids).order_by("-created_at", "-id"))
        # The compact index only estimates, so the few that are left are embedded afresh.
        similarities = encode(model, [memory.content for memory in memories]) @ parsed.vector
        wanted = set(parsed.terms) - _REMINDER_TERMS
        scores = {
            memory: _match_score(wanted, memory, float(similarity), parsed.script_coverage)
            for memory, similarity in zip(memories, similarities, strict=True)
        }
        best = max(scores, key=scores.__getitem__, default=None)
        return best if best and scores[best] >= MIN_MATCH_SCORE else None


def _match_score(
    wanted: set[str], memory: Memory, similarity: float, script_coverage: float
) -> float:
    held = set(tokens.indexed_terms(memory.content))
    identifiers = set(filter(tokens.is_identifier, wanted))
    if identifiers and not identifiers & held:
        return 0.0
    shared = len(wanted & held) / max(1, len(wanted))
    return (similarity + shared) / (1 + script_coverage)
