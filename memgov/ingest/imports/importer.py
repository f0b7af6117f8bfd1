"""Importing the records of a file. A bad one is reported and the rest go in."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import groupby, islice
from typing import Any

from django.db import transaction
from django.utils import timezone

from memgov.audit.trail import record
from memgov.core.errors import ServiceError
from memgov.core.inputs import is_storable
from memgov.core.personal_data import among
from memgov.ingest.checks import imported_id, refused_as_erased, undated_of_erased
from memgov.ingest.classify import analyze
from memgov.ingest.drafts import MAX_CONTENT, Draft, Effect, Written
from memgov.ingest.imports.exports import restore_exported
from memgov.ingest.imports.previews import draft_of
from memgov.ingest.imports.records import Record
from memgov.ingest.imports.reimports import outdated_rows, record_imported
from memgov.ingest.imports.subject_records import restore_subject
from memgov.ingest.upgrade import upgrade_exported
from memgov.ingest.write import write_memories
from memgov.memories.policy.current import current_policy
from memgov.memories.visibility import unconcealed
from memgov.retention.embedded_texts import Embedded, embedded_ahead
from memgov.retention.sweep.runner import preview
from tenants.actors import Actor
from tenants.scope import tenant_scope

CHUNK = 500

Result = Effect | ServiceError

_COUNTED_AS = {
    Effect.CREATED: "created",
    Effect.REINFORCED: "reinforced",
    Effect.UPDATED: "reinforced",
    Effect.UNCHANGED: "skipped",
}


@dataclass
class Report:
    created: int = 0
    reinforced: int = 0
    skipped: int = 0
    errors: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note(self, line: int, result: Result) -> None:
        if isinstance(result, ServiceError):
            self.errors.append({"line": line, "message": result.detail})
        else:
            name = _COUNTED_AS[result]
            setattr(self, name, getattr(self, name) + 1)


def _restore_subjects(actor: Actor, records: Sequence[Record]) -> dict[int, Result]:
    """Gives the results of the records that need nothing more."""
    results: dict[int, Result] = {}
    for place, (_, fields, _) in enumerate(records):
        if isinstance(fields, dict) and fields.get("subject_record") is not None:
            try:
                restore_subject(actor=actor, exported=fields["subject_record"])
            except ServiceError as error:
                results[place] = error
            if fields.keys() <= {"subject_record", "subject"}:
                results.setdefault(place, Effect.UNCHANGED)
    return results


def _here_already(drafts: dict[int, Draft]) -> list[int]:
    """Exported memories that need no second embedding, even if they are frozen by now."""
    ids = {at: {d["id"], imported_id(d["id"])} for at, d in drafts.items() if "id" in d}
    if not ids:
        return []
    sought = among([pk for pair in ids.values() for pk in pair])
    present = set(unconcealed().filter(pk__in=sought).values_list("pk", flat=True))
    return [at for at, pair in ids.items() if pair & present]


def _write_what_fits(
    write: Callable[..., list[Written]],
    actor: Actor,
    drafts: dict[int, Draft],
    arrived_at: datetime,
    embedded: Embedded,
) -> dict[int, Result]:
    """Write the drafts, and try again without those that are refused."""
    results: dict[int, Result] = {}
    analyses = analyze(list(drafts.values()))
    embedded = embedded.including(list(analyses))
    while left := [place for place in drafts if place not in results]:
        try:
            with transaction.atomic():
                written = write(
                    actor=actor,
                    drafts=[drafts[place] for place in left],
                    arrived_at=arrived_at,
                    analyses=analyses,
                    embedded=embedded,
                )
        except ServiceError as error:
            if not error.by_index:
                raise
            results |= {left[index]: cause for index, cause in error.by_index.items()}
        else:
            results |= {place: each.effect for place, each in zip(left, written, strict=True)}
    return results


def import_chunk(
    *, actor: Actor, records: Sequence[Record], arrived_at: datetime, ahead: Embedded | None = None
) -> list[Result]:
    """One transaction, so that no memory is ever here without its subject's restriction."""
    with tenant_scope(actor.tenant), timezone.override(current_policy().zone):
        parsed = dict(enumerate(map(draft_of, records)))
        results: dict[int, Result] = {
            at: error for at, error in parsed.items() if isinstance(error, ServiceError)
        }
        results |= _restore_subjects(actor, records)
        drafts = {at: d for at, d in parsed.items() if at not in results and isinstance(d, dict)}
        results.update(undated_of_erased(drafts))
        results.update(dict.fromkeys(_here_already(drafts), Effect.UNCHANGED))
        drafts = {at: upgrade_exported(draft) for at, draft in drafts.items() if at not in results}
        outdated = {at: drafts.pop(at) for at in outdated_rows(drafts)}
        results |= dict.fromkeys(outdated, Effect.UNCHANGED)
        # An erasure is reported on every run.
        results.update(refused_as_erased(outdated, arrived_at))
        for is_export, rows in groupby(drafts.items(), lambda row: "id" in row[1]):
            write = restore_exported if is_export else partial(write_memories, may_sweep=False)
            results |= _write_what_fits(write, actor, dict(rows), arrived_at, ahead or Embedded({}))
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
    """Those likely to be written. An export's may well be here already."""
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
    """Each chunk is a transaction of its own, and importing a file again adds nothing twice."""
    if not dry_run:
        return _import(actor, records, on_result)
    with tenant_scope(actor.tenant), transaction.atomic():
        report = _import(actor, records, on_result)
        transaction.set_rollback(True)
    return report
