"""Importing memories from JSON Lines. A bad line is reported and the rest go in."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import IO, Any

from django.db import transaction
from django.utils import timezone

from memgov.audit.trail import record
from memgov.ingest.drafts import Draft, parse_draft
from memgov.ingest.writing import Effect, Written, write_what_fits
from memgov.policy.current import current_policy, policy_of
from memgov.retention.sweep.running import preview
from tenants.actors import Actor
from tenants.errors import InvalidError, ServiceError, TooLargeError
from tenants.inputs import parse_json
from tenants.scope import tenant_scope

CHUNK = 250
MAX_LINE = 2 * 1024 * 1024

# A line's number, and its draft or what is wrong with it.
Row = tuple[int, Draft | ServiceError]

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

    def note(self, line: int, result: Written | ServiceError) -> None:
        if isinstance(result, ServiceError):
            self.errors.append({"line": line, "message": result.detail})
        else:
            name = _COUNTED_AS[result.effect]
            setattr(self, name, getattr(self, name) + 1)


def _draft(line: str) -> Draft:
    if len(line) > MAX_LINE:
        raise TooLargeError("This line is longer than 2 MB.")
    if line.lstrip().startswith("["):
        raise InvalidError("This is a JSON list. Give one object on each line (JSON Lines).")
    fields = parse_json(line)
    if not isinstance(fields, dict):
        raise InvalidError('Give an object, such as {"content": "Prefers aisle seats"}.')
    named = {name.strip().lower(): value for name, value in fields.items()}
    if len(named) < len(fields):
        raise InvalidError("Two of its fields differ only in letter case.")
    # Spreadsheets and scripts write an empty text for a value that is missing.
    given = {name: None if value == "" else value for name, value in named.items()}
    return parse_draft(given, exported=True)


def read_json_lines(file: IO[str]) -> Iterator[Row]:
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
        rest = line
        while len(rest) > MAX_LINE and not rest.endswith("\n"):
            rest = file.readline(MAX_LINE + 1)
        if line.strip():
            try:
                yield number, _draft(line)
            except ServiceError as error:
                yield number, error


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


def _import(actor: Actor, rows: Iterable[Row], on_progress: Callable[[Report], None]) -> Report:
    report, started, rows = Report(), timezone.now(), iter(rows)
    with timezone.override(policy_of(actor.tenant).zone):
        while chunk := list(islice(rows, CHUNK)):
            drafts = [draft for _, draft in chunk if not isinstance(draft, ServiceError)]
            results = iter(write_what_fits(actor=actor, drafts=drafts, arrived_at=started))
            for line, draft in chunk:
                report.note(line, draft if isinstance(draft, ServiceError) else next(results))
            on_progress(report)
    with tenant_scope(actor.tenant):
        report.warnings = _next_sweep_warnings()
        counts = {name: getattr(report, name) for name in ("created", "reinforced", "skipped")}
        record(actor, "import.finished", **counts, errors=len(report.errors))
    return report


def import_memories(
    *,
    actor: Actor,
    rows: Iterable[Row],
    dry_run: bool = False,
    on_progress: Callable[[Report], None] = lambda report: None,
) -> Report:
    """Each chunk is a transaction of its own, and importing a file again adds nothing twice."""
    if not dry_run:
        return _import(actor, rows, on_progress)
    with tenant_scope(actor.tenant), transaction.atomic():
        report = _import(actor, rows, on_progress)
        transaction.set_rollback(True)
    return report
