"""What memgov decides about a draft by itself: its importance, its class and its claims."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Q

from memgov.ingest.drafts import Draft
from memgov.knowledge.reading import Reading, read
from memgov.memories.lookups import name_digest
from memgov.memories.visibility import reachable_by
from memgov.rating.classes import infer_ttl_class
from memgov.rating.importance import rate
from tenants.actors import Actor
from tenants.keyring import subject_digest


class Judgement(NamedTuple):
    importance: float
    reasons: list[str]
    ttl_class: str
    reading: Reading


def _last_turns(actor: Actor, drafts: Sequence[Draft]) -> dict[tuple[str | None, str | None], str]:
    """Find the latest text of each conversation and subject. Strangers may share a name."""
    unrated = [d for d in drafts if "conversation" in d and "importance" not in d]
    if not unrated:
        return {}
    subjects = {subject_digest(actor.tenant, d["subject"]) for d in unrated if "subject" in d}
    memories = reachable_by(actor).filter(
        Q(subject=None) | Q(subject__digest__in=subjects),
        conversation__digest__in={name_digest(draft["conversation"]) for draft in unrated},
    )
    latest = memories.order_by("conversation", "subject", "-turn").distinct(
        "conversation", "subject"
    )
    rows = latest.values_list("conversation__name", "subject__name", "content")
    return {(conversation, subject or None): text for conversation, subject, text in rows}


def judge(actor: Actor, drafts: Sequence[Draft]) -> list[Judgement]:
    """What the caller gave stands. An answer is rated in the light of the turn before it."""
    previous, judgements = _last_turns(actor, drafts), []
    for draft in drafts:
        text, conversation = draft["content"], draft.get("conversation")
        ttl_class = draft.get("ttl_class") or infer_ttl_class(text, has_task="task" in draft)
        if "importance" in draft:
            judgements.append(Judgement(draft["importance"], [], ttl_class, read(text)))
        else:
            rating = rate(text, previous=previous.get((conversation, draft.get("subject"))))
            judgements.append(
                Judgement(rating.importance, list(rating.reasons), ttl_class, read(text))
            )
        if conversation:
            previous[conversation, draft.get("subject")] = text
    return judgements
