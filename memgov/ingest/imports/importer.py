"""Previews and imports the records of a file. It skips rows that were imported before."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import groupby, islice
from typing import IO, Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from memgov.audit.models import Event
from memgov.audit.trail import record
from memgov.core.errors import ServiceError
from memgov.core.inputs import is_storable
from memgov.core.personal_data import among
from memgov.core.scratch import scratch_copy
from memgov.ingest.checks import imported_id, rejected_as_erased, undated_of_erased
from memgov.ingest.classify import analyze
from memgov.ingest.drafts import MAX_CONTENT, Draft, Effect, Written, parse_draft
from memgov.ingest.imports.chat_facts import facts_of, is_chat, opening_of
from memgov.ingest.imports.exports import restore_exported, restore_subject
from memgov.ingest.imports.formats import open_source
from memgov.ingest.imports.records import Options, Record, Source
from memgov.ingest.models import ImportedRow
from memgov.ingest.upgrade import upgrade_exported
from memgov.ingest.write import read_and_embed, write_memories
from memgov.knowledge.unread import start_reading
from memgov.memories import lookups
from memgov.memories.models import (
    SEARCHED,
    Agent,
    Conversation,
    Memory,
    Reason,
    State,
    Subject,
    Task,
    Version,
)
from memgov.memories.policy.models import current_policy
from memgov.memories.visibility import not_hidden
from memgov.retention.forecast.sweeps import preview
from memgov.search.index.embedded import Embedded, embedded_ahead
from memgov.text.analysis import Analysis
from tenants.actors import Actor
from tenants.keyring import subject_digest
from tenants.scope import brief_read, current_keyring, current_tenant, tenant_scope

# The fields that identify a statement. The others may change from one export of a source to the
# next.
_STATEMENT_FIELDS = (
    "content",
    "subject",
    "agent",
    "conversation",
    "task",
    "external_id",
    "created_at",
)

PREVIEW_ROWS = 8

CHUNK = 500
# From this many rows, an import leaves reading them to the worker.
MIN_ROWS_DEFERRED = 100

# A chat has an effect for each of its facts.
Result = Effect | list[Effect] | ServiceError

_COUNTED_AS = {
    Effect.CREATED: "created",
    Effect.REINFORCED: "reinforced",
    Effect.UPDATED: "reinforced",
    Effect.UNCHANGED: "skipped",
}


def _digest(kind: str, fields: object) -> bytes:
    return current_keyring().digest(kind, json.dumps(fields, sort_keys=True, default=str))


def _row_digest(draft: Draft) -> bytes:
    return _digest("imported row", draft.get("id", draft))


def _statement_digest(draft: Draft) -> bytes:
    # These count only where they are given, so that stored digests still match.
    names = (*_STATEMENT_FIELDS, *(name for name in ("speaker", "event") if name in draft))
    return _digest("imported words", [draft.get(name) for name in names])


def record_imported(drafts: Collection[Draft]) -> None:
    """Save a keyed hash of each imported row.

    The hash outlives the memory, so that importing the file again does not bring it back.
    """
    names = {_row_digest(draft): draft.get("subject") for draft in drafts}
    names |= {_statement_digest(d): d.get("subject") for d in drafts if "id" not in d}
    subjects = {name: subject_digest(current_tenant(), name) for name in names.values() if name}
    rows = [
        ImportedRow(digest=digest, subject_digest=subjects.get(name or "", ""))
        for digest, name in sorted(names.items())
    ]
    ImportedRow.objects.bulk_create(rows, ignore_conflicts=True)


def _lookup_keys(drafts: Mapping[int, Draft]) -> dict[int, bytes]:
    """Return each draft's external digest or fingerprint, creating no subject or other name."""

    def given(field: str) -> set[str]:
        return {str(name) for draft in drafts.values() if (name := draft.get(field))}

    def named(model: type[Conversation | Task], field: str) -> dict[str, int]:
        rows = model.objects.filter(digest__in=list(map(lookups.name_digest, given(field))))
        return dict(rows.values_list("name", "pk"))

    digests = [subject_digest(current_tenant(), name) for name in given("subject")]
    subjects = Subject.objects.filter(digest__in=digests, erased_at=None)
    known = {
        "subject": dict(subjects.values_list("name", "pk")),
        "agent": dict(Agent.objects.filter(name__in=given("agent")).values_list("name", "pk")),
        "conversation": named(Conversation, "conversation"),
        "task": named(Task, "task"),
    }
    keys = {}
    for index, draft in drafts.items():
        ids = {f"{f}_id": known[f].get(str(draft.get(f))) for f in known if f in draft}
        if "external_id" in draft:
            keys[index] = lookups.external_digest(draft["external_id"])
        elif all(ids.values()) and "event" not in draft:
            memory = Memory(content=draft["content"], ttl_class=draft.get("ttl_class", ""), **ids)
            memory.speaker = draft.get("speaker", "")
            keys[index] = lookups.fingerprint(memory)
    return keys


def _matching_memories(drafts: Mapping[int, Draft]) -> dict[int, list[Memory]]:
    """Find the memories, in any state, that have each draft's external id or else its words."""
    keys, by_key = _lookup_keys(drafts), defaultdict(list)
    wanted = Q(external_digest__in=keys.values()) | Q(fingerprint__in=keys.values())
    for memory in not_hidden().filter(wanted):
        by_key[bytes(memory.external_digest or memory.fingerprint or b"")].append(memory)
    return {index: by_key[key] for index, key in keys.items()}


def _is_current(memory: Memory) -> bool:
    return memory.state in SEARCHED and memory.reason != Reason.SUPERSEDED


def _predates_removal(draft: Draft, memory: Memory) -> bool:
    """Return whether the row may predate the memory's deletion, archiving or superseding."""
    dated = draft.get("updated_at") or draft.get("created_at")
    if dated is None:
        return "external_id" not in draft or draft["content"] == memory.content
    is_discarded = memory.state == State.DELETED and memory.reason == Reason.MANUAL
    return dated <= (memory.state_changed_at if is_discarded else memory.created_at)


def _is_outdated(draft: Draft, memories: Sequence[Memory], *, was_stated: bool) -> bool:
    """Return whether importing the row would undo a later change to these memories.

    `was_stated` means that an earlier import had this text, perhaps with other tags or metadata.
    """
    if "external_id" not in draft:
        current = next(filter(_is_current, memories), None)
    else:
        current = next((memory for memory in memories if memory.state != State.DELETED), None)
    if current is None:
        return was_stated or any(_predates_removal(draft, memory) for memory in memories)
    if "external_id" not in draft or draft["content"] == current.content:
        return False
    if (dated := draft.get("updated_at") or draft.get("created_at")) and dated > current.created_at:
        # The write path compares the dates.
        return False
    earlier = Version.objects.filter(memory=current).values_list("fields", flat=True)
    return was_stated or any(fields["content"] == draft["content"] for fields in earlier)


def _discarded(ids: Collection[UUID]) -> set[UUID]:
    """Return the ids of the memories deleted by hand, from the audit trail, which outlives them."""
    events = Event.objects.filter(memory__in=ids, action="memory.deleted")
    rows = events.values_list("memory", "data")
    return {pk for pk, data in rows if pk and data.get("reason") == Reason.MANUAL}


def outdated_rows(drafts: Mapping[int, Draft]) -> list[int]:
    """Return the indexes of the rows that were imported before, or that later changes replaced.

    It checks stored memories as well as row hashes, because the same text may have arrived by
    another entry point.
    """
    digests = {at: (_row_digest(d), _statement_digest(d)) for at, d in drafts.items()}
    recorded = ImportedRow.objects.filter(digest__in=[d for two in digests.values() for d in two])
    seen = set(map(bytes, recorded.values_list("digest", flat=True)))
    new = {at: draft for at, draft in drafts.items() if digests[at][0] not in seen}
    exported = {at: {d["id"], imported_id(d["id"])} for at, d in new.items() if "id" in d}
    discarded = _discarded([pk for ids in exported.values() for pk in ids])
    plain = {at: draft for at, draft in new.items() if at not in exported}
    matches = _matching_memories(plain)
    return [
        *(at for at in drafts if at not in new),
        *(at for at, ids in exported.items() if ids & discarded),
        *(
            at
            for at, draft in plain.items()
            if _is_outdated(draft, matches.get(at, ()), was_stated=digests[at][1] in seen)
        ),
    ]


def draft_of(record: Record) -> Draft | ServiceError:
    """Parse a record as a draft, or return its error.

    Times without an offset are read in the active time zone.
    """
    if isinstance(record.fields, ServiceError):
        return record.fields
    try:
        return opening_of(record) if is_chat(record) else parse_draft(record.fields, exported=True)
    except ServiceError as error:
        return error


@dataclass
class Preview:
    """How a file would be read, shown before anything is stored."""

    # None if it could not even be opened.
    source: Source | None = None
    rows: list[tuple[int, Draft | ServiceError]] = field(default_factory=list)
    # Why the file as a whole would be refused.
    error: ServiceError | None = None


def preview_file(file: IO[bytes], name: str, options: Options) -> Preview:
    preview = Preview()
    try:
        preview.source = open_source(file, name, options)
        preview.rows = [(r.line, draft_of(r)) for r in islice(preview.source.records, PREVIEW_ROWS)]
    except ServiceError as error:
        preview.error = error
    return preview


@dataclass
class Report:
    """The counts, errors and warnings of an import."""

    created: int = 0
    reinforced: int = 0
    skipped: int = 0
    errors: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note(self, line: int, result: Result) -> None:
        if isinstance(result, ServiceError):
            self.errors.append({"line": line, "message": result.detail})
            return
        for effect in result if isinstance(result, list) else [result]:
            name = _COUNTED_AS[effect]
            setattr(self, name, getattr(self, name) + 1)


def _restore_subjects(actor: Actor, records: Sequence[Record]) -> dict[int, Result]:
    """Restore the records' subjects. Return the results of the records that need nothing more."""
    results: dict[int, Result] = {}
    for index, (_, fields, _) in enumerate(records):
        if isinstance(fields, dict) and fields.get("subject_record") is not None:
            try:
                restore_subject(actor=actor, exported=fields["subject_record"])
            except ServiceError as error:
                results[index] = error
            if fields.keys() <= {"subject_record", "subject"}:
                results.setdefault(index, Effect.UNCHANGED)
        elif isinstance(fields, dict) and "media_file" in fields and "content" not in fields:
            # An export's files are not imported. Their memories are.
            results[index] = Effect.UNCHANGED
    return results


def _already_imported(drafts: dict[int, Draft]) -> list[int]:
    """Return the indexes of exported memories that exist here, and so need no embedding.

    They count as unchanged even if they are now under a hold or a restriction.
    """
    ids = {at: {d["id"], imported_id(d["id"])} for at, d in drafts.items() if "id" in d}
    if not ids:
        return []
    wanted = among([pk for pair in ids.values() for pk in pair])
    present = set(not_hidden().filter(pk__in=wanted).values_list("pk", flat=True))
    return [at for at, pair in ids.items() if pair & present]


def _write_valid(
    write: Callable[..., list[Written]],
    actor: Actor,
    drafts: dict[int, Draft],
    arrived_at: datetime,
    analyses: dict[str, Analysis],
    embedded: Embedded,
) -> dict[int, Result]:
    """Write the drafts, and try again without those that are refused."""
    results: dict[int, Result] = {}
    while left := [index for index in drafts if index not in results]:
        try:
            with transaction.atomic():
                written = write(
                    actor=actor,
                    drafts=[drafts[index] for index in left],
                    arrived_at=arrived_at,
                    analyses=analyses,
                    embedded=embedded,
                )
        except ServiceError as error:
            if not error.by_index:
                raise
            results |= {left[index]: cause for index, cause in error.by_index.items()}
        else:
            results |= {index: each.effect for index, each in zip(left, written, strict=True)}
    return results


def _import_chat(actor: Actor, chat: Record, arrived_at: datetime) -> Result:
    """Import a chat's facts as rows. If one is refused, the result is its error."""
    if isinstance(facts := facts_of(actor, chat), ServiceError):
        return facts
    results = _import_rows(actor, [], arrived_at, facts=facts) if facts else []
    errors = (result for result in results if isinstance(result, ServiceError))
    return next(errors, None) or [result for result in results if isinstance(result, Effect)]


def import_chunk(
    *, actor: Actor, records: Sequence[Record], arrived_at: datetime, ahead: Embedded | None = None
) -> list[Result]:
    """Import some records, and return the effect or the error of each."""
    rows = [each for each in records if not is_chat(each)]
    results = iter(_import_rows(actor, rows, arrived_at, ahead) if rows else ())
    return [_import_chat(actor, r, arrived_at) if is_chat(r) else next(results) for r in records]


def _import_rows(
    actor: Actor,
    records: Sequence[Record],
    arrived_at: datetime,
    ahead: Embedded | None = None,
    facts: Sequence[Draft] = (),
) -> list[Result]:
    """Import records of one memory each, and then extracted facts.

    It is one transaction, so that no memory is ever stored without its subject's restriction.
    """
    with tenant_scope(actor.tenant), timezone.override(current_policy().zone):
        parsed = dict(enumerate([*map(draft_of, records), *facts]))
        results: dict[int, Result] = {
            at: error for at, error in parsed.items() if isinstance(error, ServiceError)
        }
        drafts = {at: d for at, d in parsed.items() if isinstance(d, dict)}
        with brief_read():
            results.update(undated_of_erased(drafts))
            results.update(dict.fromkeys(_already_imported(drafts), Effect.UNCHANGED))
            drafts = {at: upgrade_exported(d) for at, d in drafts.items() if at not in results}
            outdated = {at: drafts.pop(at) for at in outdated_rows(drafts)}
            results |= dict.fromkeys(outdated, Effect.UNCHANGED)
            # An erasure is reported on every run.
            results.update(rejected_as_erased(outdated, arrived_at))
        # All at once, because the first write takes the tenant's lock until the chunk ends.
        analyses = analyze(list(drafts.values()), defer=len(records) >= MIN_ROWS_DEFERRED)
        embedded = read_and_embed(analyses, ahead)
        results |= _restore_subjects(actor, records)
        left = [(at, draft) for at, draft in drafts.items() if at not in results]
        for is_export, rows in groupby(left, lambda row: "id" in row[1]):
            write = restore_exported if is_export else partial(write_memories, is_import=True)
            results |= _write_valid(write, actor, dict(rows), arrived_at, analyses, embedded)
        done = (draft for at, draft in parsed.items() if isinstance(results[at], Effect))
        record_imported([draft for draft in done if isinstance(draft, dict)])
    return [results[at] for at in parsed]


def _next_sweep_warnings() -> list[str]:
    counts = preview(current_policy()).counts
    verbs = {"queued": "queue", "deleted": "delete", "archived": "archive"}
    doing = [f"{verb} {counts[name]:,}" for name, verb in verbs.items() if counts[name]]
    if not doing:
        return []
    return [
        f"The next sweep would {' and '.join(doing)} of this tenant's memories. "
        "To keep them, raise the quota or change the policy before then."
    ]


def _new_texts(records: Sequence[Record]) -> list[str]:
    """Return the texts worth embedding ahead.

    Exported memories may exist already, so are left out.
    """
    texts = (f.get("content") for _, f, _ in records if isinstance(f, dict) and "id" not in f)
    return [t for t in texts if isinstance(t, str) and len(t) <= MAX_CONTENT and is_storable(t)]


def _import(
    actor: Actor, records: Iterable[Record], on_result: Callable[[Record, Result], None]
) -> Report:
    report, started, records = Report(), timezone.now(), iter(records)
    chunks = iter(lambda: list(islice(records, CHUNK)), [])
    for chunk, ahead in embedded_ahead(actor.tenant, chunks, _new_texts):
        results = import_chunk(actor=actor, records=chunk, arrived_at=started, ahead=ahead)
        for each, result in zip(chunk, results, strict=True):
            report.note(each.line, result)
            on_result(each, result)
    with tenant_scope(actor.tenant):
        start_reading()
        report.warnings = _next_sweep_warnings()
        counts = {name: getattr(report, name) for name in ("created", "reinforced", "skipped")}
        if not (report.errors or any(counts.values())):
            report.warnings.insert(0, "This file has no memories in it.")
        record(actor, "import.finished", **counts, errors=len(report.errors))
    return report


def import_memories(
    *,
    actor: Actor,
    records: Iterable[Record],
    dry_run: bool = False,
    on_result: Callable[[Record, Result], None] = lambda record, result: None,
) -> Report:
    """Import records in chunks, one transaction each. A bad record is reported and skipped.

    Importing a file again adds nothing twice.
    """
    if not dry_run:
        return _import(actor, records, on_result)
    with scratch_copy(actor.tenant):
        return _import(actor, records, on_result)
