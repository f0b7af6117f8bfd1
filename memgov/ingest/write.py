"""The write path. Every entry point stores memories through `write_memories`."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from django.utils import timezone

from memgov.capacity import giving_way
from memgov.compliance.hold_flags import refresh_flags_for_memories
from memgov.compliance.holds import extend_holds_to
from memgov.ingest.checks import (
    apply_key_defaults,
    check_allowed,
    check_quota,
    on_record,
    people_in,
)
from memgov.ingest.classify import analyze, classify, doubted_among, matches_of, unread_among
from memgov.ingest.create import build_memories, created_event, insert_memories
from memgov.ingest.drafts import Draft, Written
from memgov.ingest.duplicates import find_duplicates, merge, repeat_times
from memgov.ingest.links import add_sources
from memgov.knowledge.conflicts import check_conflicts
from memgov.knowledge.facts import add_facts, restate
from memgov.knowledge.llm_review import queue_llm_review
from memgov.knowledge.similar import save_vectors
from memgov.knowledge.unread import queue_reading, start_reading
from memgov.notifications.webhooks.outbox import record_and_publish
from memgov.retention.conversations import trim_buffers
from memgov.retention.sweep.schedule import check_quota_pressure
from memgov.search.index import indexing
from memgov.search.index.embedded import Embedded
from memgov.text.analysis import Analysis, reading
from tenants.actors import Actor
from tenants.scope import locked, tenant_scope


def read_and_embed(analyses: Mapping[str, Analysis], embedded: Embedded | None = None) -> Embedded:
    """Run both models on the texts, unless that has been done."""
    embedded = embedded or Embedded({})
    with reading([analysis for analysis in analyses.values() if not analysis.is_read]):
        if all(map(str.isascii, analyses)):
            embedded = embedded.including(list(analyses))
    # Other languages are embedded from the encoder's output, so they wait for it.
    return embedded.including(list(analyses))


def write_memories(
    *,
    actor: Actor,
    drafts: Sequence[Draft],
    arrived_at: datetime | None = None,
    analyses: Mapping[str, Analysis] | None = None,
    embedded: Embedded | None = None,
    is_import: bool = False,
) -> list[Written]:
    """Store the drafts atomically, and return the result for each, in order.

    An error names the drafts that caused it, in `index` and `by_index`. A caller that has the
    `analyses` or the `embedded` texts already passes them in. An import starts its own jobs.
    To go on in the same transaction after an error, call it inside `transaction.atomic()`.
    """
    arrived_at = arrived_at or timezone.now()
    with tenant_scope(actor.tenant), giving_way():
        # The models run before the lock, and before the transaction if that has not begun.
        drafts = apply_key_defaults(actor, drafts)
        analyses = analyses or analyze(drafts)
        embedded = read_and_embed(analyses, embedded)
        items = classify(drafts, analyses)

        with locked(actor.tenant, savepoint=False):
            people = on_record(people_in(drafts))
            check_allowed(actor, drafts, arrived_at, people)
            extend_holds_to(people)
            build_memories(actor, items)
            find_duplicates(actor, items)
            check_quota(items)

            new = [item for item in items if not item.existing]
            memories = insert_memories(actor, new)
            add_sources({item.memory.pk: item.draft.get("derived_from", ()) for item in new})
            refresh_flags_for_memories([item.memory.pk for item in new if item.has_links])
            indexing.add(memories, embedded.for_memories(memories))
            stated = add_facts((item.memory, item.claims) for item in new)
            save_vectors(item.comparison.row for item in new if item.comparison)
            record_and_publish(actor, map(created_event, memories))
            written = [merge(actor, item, embedded) for item in items]

            stated |= restate(repeat_times(items))
            matches, doubted = matches_of(items), doubted_among(items)
            check_conflicts(actor=actor, ids=stated, matches=matches, doubted=doubted)
            queue_reading(unread := unread_among(items, written))
            queue_llm_review([(item.memory, item.draft) for item in new])
            trim_buffers(actor=actor, writes=[item.memory for item in items])
            if new:
                check_quota_pressure(may_sweep=not is_import)
            if unread and not is_import:
                start_reading()
            return written
