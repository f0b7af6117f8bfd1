"""Fills in what a draft leaves out: its importance, its TTL class and its claims."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from django.utils import timezone

from memgov.client.field_mapping import is_run_or_app
from memgov.ingest.drafts import Draft, Effect, Written
from memgov.knowledge.models import Unread
from memgov.knowledge.similar import Comparison, Match, Text, compare_with_earlier
from memgov.knowledge.topics import Findings, find_topics
from memgov.memories.models import Memory, TtlClass
from memgov.text.analysis import Analysis, Deferred, Rating
from memgov.text.claims.parser import Claims
from tenants.ids import new_id

# One write reads this much text itself, which takes some seconds. The worker reads the rest.
MAX_CHARACTERS_READ = 64_000


@dataclass
class Item:
    """One draft on its way through a write."""

    id: UUID
    draft: Draft
    analysis: Analysis
    claims: Claims
    # None if the worker is to read it.
    comparison: Comparison | None
    rating: Rating
    importance_trusted: bool
    findings: Findings
    ttl_class: str
    # It has no time to live, and lasts until its task is completed.
    ends_with_task: bool
    # The row that the draft would be. It is saved only if the draft is new.
    memory: Memory = field(init=False)
    # The memory that the draft repeats or updates.
    existing: Memory | None = None

    @property
    def has_links(self) -> bool:
        return any(name in self.draft for name in ("mentions", "derived_from", "speaker"))


def _is_task(draft: Draft) -> bool:
    task = draft.get("task")
    return bool(task) and not is_run_or_app(task, draft.get("conversation"), draft.get("tags", ()))


def _lifetime(draft: Draft, analysis: Analysis) -> tuple[str, bool]:
    """Return the TTL class, and whether only the completion of its task ends the memory.

    Naming a task sets no expiry date: only a given class or date, or the text's wording, does.
    """
    if "ttl_class" in draft:
        return draft["ttl_class"], False
    if _is_task(draft) and analysis.ttl_class == TtlClass.GENERAL:
        return TtlClass.TASK, True
    return analysis.ttl_class, False


def analyze(drafts: Sequence[Draft], *, defer: bool = False) -> dict[str, Analysis]:
    """Return one analysis for each distinct text. With `defer`, the worker reads what can wait."""
    budget, analyses = 0 if defer else MAX_CHARACTERS_READ, dict[str, Analysis]()
    for draft in drafts:
        text = draft["content"]
        # A buffer or the end of a task may remove these before the worker gets to them.
        if draft.get("ttl_class") == TtlClass.EPHEMERAL or (_is_task(draft) and "id" not in draft):
            analyses[text] = Analysis(text)
        elif text not in analyses:
            budget -= len(text)
            analyses[text] = Analysis(text) if budget >= 0 else Deferred(text)
    return analyses


def _text_of(pk: UUID, draft: Draft, analysis: Analysis) -> Text:
    return Text(
        pk,
        analysis,
        draft.get("created_at") or timezone.now(),
        *(draft.get("subject"), draft.get("agent"), draft.get("conversation"), draft.get("task")),
        tags=draft.get("tags", ()),
        speaker=draft.get("speaker"),
        is_comparable=draft.get("ttl_class") != TtlClass.EPHEMERAL
        and not draft.keys() & {"external_id", "event"},
    )


def classify(
    drafts: Sequence[Draft], analyses: Mapping[str, Analysis], ids: Sequence[UUID] = ()
) -> list[Item]:
    """Rate and classify each draft, and compare it with earlier memories.

    What the caller gave is kept. Each item gets a new id, unless `ids` are given.
    """
    ids = ids or [new_id() for _ in drafts]
    texts = [_text_of(pk, d, analyses[d["content"]]) for pk, d in zip(ids, drafts, strict=True)]
    read = [text for text in texts if not text.analysis.is_deferred]
    comparisons = iter(compare_with_earlier(read))
    items = []
    for pk, draft in zip(ids, drafts, strict=True):
        analysis = analyses[draft["content"]]
        comparison = None if analysis.is_deferred else next(comparisons)
        is_rated = "importance" in draft
        if is_rated:
            rating = Rating(draft["importance"], ())
        else:
            rating = analysis.rating(novelty=comparison.novelty if comparison else 1)
        trusted = draft.get("importance_trusted", is_rated) or analysis.is_sure
        findings = find_topics(analysis, draft.get("attribute", ""), draft.get("external_id", ""))
        found = (analysis, analysis.claims, comparison, rating, trusted, findings)
        items.append(Item(pk, draft, *found, *_lifetime(draft, analysis)))
    return items


def matches_of(items: Sequence[Item]) -> dict[UUID, list[Match]]:
    """Return what each item repeats or updates, by the id of the memory that now holds it."""
    return {
        (item.existing or item.memory).pk: item.comparison.matches
        for item in items
        if item.comparison
    }


def doubted_among(items: Sequence[Item]) -> set[UUID]:
    """Return the ids of the memories whose items may not supersede another."""
    doubted = (item for item in items if not item.draft.get("may_supersede", True))
    return {(item.existing or item.memory).pk for item in doubted}


def unread_among(items: Sequence[Item], written: Sequence[Written]) -> list[Unread]:
    """Return a row for each deferred text that was stored, with what the worker may decide."""
    return [
        Unread(
            memory_id=result.memory_id,
            may_classify=not item.existing and "ttl_class" not in item.draft,
            may_protect="protected" not in item.draft,
        )
        for item, result in zip(items, written, strict=True)
        if item.analysis.is_deferred and result.effect in (Effect.CREATED, Effect.UPDATED)
    ]
