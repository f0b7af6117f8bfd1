"""What memgov decides about a draft by itself: its importance, its class and its claims."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Q

from memgov.client.mem0_fields import is_run_or_app
from memgov.ingest.drafts import Draft
from memgov.knowledge.reading import Reading, read
from memgov.memories.lookups import name_digest
from memgov.memories.models import TtlClass
from memgov.memories.visibility import reachable_by
from memgov.rating.classes import infer_ttl_class
from memgov.rating.importance import rate
from memgov.rating.readable import rater_can_read
from tenants.actors import Actor
from tenants.keyring import subject_digest


class Judgement(NamedTuple):
    importance: float
    reasons: list[str]
    importance_trusted: bool
    ttl_class: str
    # It has no time to live, and lasts until its task is completed.
    ends_with_task: bool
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


def _lifetime(draft: Draft) -> tuple[str, bool]:
    """Return the class, and whether only the completion of its task ends the memory.

    Naming a task starts no clock: only a given class or date, or the text's own wording, does.
    """
    text, task = draft["content"], draft.get("task")
    if "ttl_class" in draft:
        # An export has the date of every memory that expires.
        is_open_ended = "id" in draft and "expires_at" not in draft and bool(task)
        return draft["ttl_class"], is_open_ended and draft["ttl_class"] == TtlClass.TASK
    by_text = infer_ttl_class(text)
    if not task or is_run_or_app(task, draft.get("conversation"), draft.get("tags", ())):
        return by_text, False
    within_task = infer_ttl_class(text, has_task=True)
    return within_task, within_task != by_text


def _is_importance_trusted(draft: Draft) -> bool:
    # The importance in an export may be the rater's.
    is_given = "importance" in draft and "id" not in draft
    return draft.get("importance_trusted", is_given) or rater_can_read(draft["content"])


def judge(actor: Actor, drafts: Sequence[Draft]) -> list[Judgement]:
    """What the caller gave stands. An answer is rated in the light of the turn before it."""
    previous, judgements = _last_turns(actor, drafts), []
    for draft in drafts:
        text, conversation = draft["content"], draft.get("conversation")
        if "importance" in draft:
            importance, reasons = draft["importance"], []
        else:
            rating = rate(text, previous=previous.get((conversation, draft.get("subject"))))
            importance, reasons = rating.importance, list(rating.reasons)
        trusted = _is_importance_trusted(draft)
        judgements.append(Judgement(importance, reasons, trusted, *_lifetime(draft), read(text)))
        if conversation:
            previous[conversation, draft.get("subject")] = text
    return judgements
