"""Which memory a user means by "you forgot that…"."""

from django.utils import timezone

from memgov.memories.models import DORMANT, SEARCHED, Memory
from memgov.memories.visibility import check_subject, owned_by, reachable_by, with_names
from memgov.search import tokens
from memgov.search.query import SearchQuery
from memgov.search.question import read_question
from memgov.search.reach import Owners, reach_of
from memgov.search.retrieval import Retrieval
from memgov.search.spaces import encode, serving_space
from memgov.search.tiers import tiers_of
from memgov.search.words import REMINDING
from tenants.actors import Actor
from tenants.scope import tenant_scope

SHORTLIST = 5
# A match restores and protects a memory, so it takes far more than a search result does.
CONVINCING = 0.55

_REMINDING = frozenset(tokens.terms(REMINDING))


def best_match(*, actor: Actor, subject: str | None, text: str) -> Memory | None:
    """Among the subject's memories, archive and backups; without one, the tenant-wide ones."""
    with tenant_scope(actor.tenant):
        check_subject(actor, subject)
        query = SearchQuery(text=text, subject=subject, min_confidence=0, include_superseded=True)
        now, owners, space = timezone.now(), Owners.named_in(query), serving_space()
        if space is None or (subject and not owners.subject):
            return None
        states = (*SEARCHED, *DORMANT)
        theirs = reachable_by(actor).filter(owned_by(actor), subject=owners.subject)
        question = read_question(text, space, now)
        reach = reach_of(query, visible=theirs, owners=owners, states=states, now=now)
        ids = [r.id for r in Retrieval(question, reach, tiers_of(states)).best(SHORTLIST)]
        memories = list(with_names(theirs).filter(pk__in=ids).order_by("-created_at", "-id"))
        # The compact index only estimates, so the few that are left are embedded afresh.
        similarities = encode(space, [memory.content for memory in memories]) @ question.vector
        wanted = set(question.terms) - _REMINDING
        likeness = {
            memory: _likeness(wanted, memory, float(similarity), question.familiarity)
            for memory, similarity in zip(memories, similarities, strict=True)
        }
        best = max(likeness, key=likeness.__getitem__, default=None)
        return best if best and likeness[best] >= CONVINCING else None


def _likeness(wanted: set[str], memory: Memory, similarity: float, familiarity: float) -> float:
    held = set(tokens.indexed_terms(memory.content))
    identifiers = set(filter(tokens.is_identifier, wanted))
    if identifiers and not identifiers & held:
        return 0.0
    shared = len(wanted & held) / max(1, len(wanted))
    return (similarity + shared) / (1 + familiarity)
