"""How a file would be read, shown before anything is stored."""

from dataclasses import dataclass, field
from itertools import islice
from typing import IO

from memgov.core.errors import ServiceError
from memgov.ingest.drafts import Draft, parse_draft
from memgov.ingest.imports.opening import open_source
from memgov.ingest.imports.records import Options, Record, Source

ROWS_SHOWN = 8


def draft_of(record: Record) -> Draft | ServiceError:
    """Times without an offset are read in the active time zone."""
    if isinstance(record.fields, ServiceError):
        return record.fields
    try:
        return parse_draft(record.fields, exported=True)
    except ServiceError as error:
        return error


@dataclass
class Preview:
    # None if it could not even be opened.
    source: Source | None = None
    rows: list[tuple[int, Draft | ServiceError]] = field(default_factory=list)
    # Why the file as a whole would be refused.
    refusal: ServiceError | None = None


def preview_file(file: IO[bytes], name: str, options: Options) -> Preview:
    preview = Preview()
    try:
        preview.source = open_source(file, name, options)
        preview.rows = [(r.line, draft_of(r)) for r in islice(preview.source.records, ROWS_SHOWN)]
    except ServiceError as error:
        preview.refusal = error
    return preview
