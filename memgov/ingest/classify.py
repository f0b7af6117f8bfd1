"""Fills in what a draft leaves out: its importance, its TTL class and its claims."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from django.db.models import Q

from memgov.client.field_mapping import is_run_or_app
from memgov.ingest.drafts import Draft
from memgov.memories.lookups import name_digest
from memgov.memories.models import Memory, TtlClass
from memgov.memories.visibility import accessible_to
from memgov.text.analysis import Analysis
from memgov.text.claims.parser import Claims
from memgov.text.rating.rater import Rating
from tenants.actors import Actor
from tenants.keyring import subject_digest


@dataclass
class Item:
    """One draft on its way through a write."""

    draft: Draft
    analysis: Analysis
    claims: Claims
    rating: Rating
    importance_trusted: bool
    ttl_class: str
    # It has no time to live, and lasts until its task is completed.
    ends_with_task: bool
    # The row that the draft would be. It is saved only if the draft is new.
    memory: Memory = field(init=False)
    # The memory that the draft repeats or updates.
    existing: Memory | None = None

    @property
    def has_links(self) -> bool:
        return "mentions" in self.draft or "derived_from" in self.draft


def _last_turns(actor: Actor, drafts: Sequence[Draft]) -> dict[tuple[str | None, str | None], str]:
    """Find the latest text for each conversation and subject.

    The subject is part of the key because different subjects may use the same conversation name.
    """
    unrated = [d for d in drafts if "conversation" in d and "importance" not in d]
    if not unrated:
        return {}
    subjects = {subject_digest(actor.tenant, d["subject"]) for d in unrated if "subject" in d}
    memories = accessible_to(actor).filter(
        Q(subject=None) | Q(subject__digest__in=subjects),
        conversation__digest__in={name_digest(draft["conversation"]) for draft in unrated},
    )
    latest = memories.order_by("conversation", "subject", "-turn").distinct(
        "conversation", "subject"
    )
    rows = latest.values_list("conversation__name", "subject__name", "content")
    return {(conversation, subject or None): text for conversation, subject, text in rows}


def _lifetime(draft: Draft, analysis: Analysis) -> tuple[str, bool]:
    """Return the TTL class, and whether only the completion of its task ends the memory.

    Naming a task sets no expiry date: only a given class or date, or the text's wording, does.
    """
    if "ttl_class" in draft:
        return draft["ttl_class"], False
    task = draft.get("task")
    is_task = task and not is_run_or_app(task, draft.get("conversation"), draft.get("tags", ()))
    if is_task and analysis.ttl_class == TtlClass.GENERAL:
        return TtlClass.TASK, True
    return analysis.ttl_class, False


def analyze(drafts: Sequence[Draft]) -> dict[str, Analysis]:
    """Return one analysis for each distinct text."""
    return {draft["content"]: Analysis(draft["content"]) for draft in drafts}


def classify(actor: Actor, drafts: Sequence[Draft], analyses: Mapping[str, Analysis]) -> list[Item]:
    """Rate and classify each draft. What the caller gave is kept.

    An answer is rated together with the turn before it.
    """
    previous, items = _last_turns(actor, drafts), []
    for draft in drafts:
        analysis = analyses[draft["content"]]
        speaker = draft.get("conversation"), draft.get("subject")
        is_rated = "importance" in draft
        if is_rated:
            rating = Rating(draft["importance"], ())
        else:
            rating = analysis.rating(previous=previous.get(speaker))
        trusted = draft.get("importance_trusted", is_rated) or analysis.is_readable
        lifetime = _lifetime(draft, analysis)
        items.append(Item(draft, analysis, analysis.claims, rating, trusted, *lifetime))
        if "conversation" in draft:
            previous[speaker] = draft["content"]
    return items
