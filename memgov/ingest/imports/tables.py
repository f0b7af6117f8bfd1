"""Maps a spreadsheet's columns to the fields of a memory, and reads its rows."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice
from statistics import median_low
from typing import NamedTuple

from django.utils.translation import gettext

from memgov.core.errors import InvalidError, ServiceError, TooLargeError
from memgov.core.formats import FORMULA_STARTS
from memgov.core.inputs import NAME_LENGTH
from memgov.ingest.imports import cells as cell_values
from memgov.ingest.imports.cells import READERS, detect_date_order, read_time
from memgov.ingest.imports.records import Fields, Format, Options, Record, Source, quoted

# Which field of a memory each column of a spreadsheet holds.

# Under its own heading, in the memory's metadata.
EXTRA = "extra"
IGNORE = "ignore"
TARGETS = (*READERS, EXTRA, IGNORE)
# The two columns that a list of refused rows adds, so that it can be mended and imported.
ERROR_HEADER = ["refused_line", "refused_because"]

# Not "id": many files number their rows from 1, and each would overwrite the last.
_OTHER_NAMES = {
    "content": "memory memories text fact note notes 内容 记忆",
    "subject": "user userid subjectid customer customerid 主体 用户",
    "agent": "agentid 智能体",
    "conversation": "conversationid session sessionid runid threadid",
    "task": "taskid",
    "tags": "tag labels categories category 标签",
    "ttl_class": "class",
    "importance": "重要性",
    "created_at": "created createdon stated date timestamp 创建时间 日期",
    "expires_at": "expires expiry expireson expirationdate expirydate",
}


def plain(heading: str) -> str:
    return "".join(filter(str.isalnum, heading[:200].casefold()))


_FIELDS = {plain(name): name for name in READERS}
_KNOWN = {other: name for name, others in _OTHER_NAMES.items() for other in others.split()}
_KNOWN |= _FIELDS | {plain(heading): IGNORE for heading in ERROR_HEADER}


def header_score(cells: Sequence[str], chosen: Collection[str]) -> tuple[int, int]:
    """How much a row looks like the header: by the headings that were chosen, then usual ones.

    A field's own name counts double.
    """
    names = set(map(plain, cells)) - {""}
    usual = sum((name in _KNOWN) + (name in _FIELDS) for name in names)
    return len(names.intersection(map(plain, chosen))), usual


def _choices(header: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    by_plain, choices = {plain(heading): heading for heading in header}, {}
    for name, target in chosen.items():
        heading = name if name in header else by_plain.get(plain(name))
        if heading is None:
            known = ", ".join(map(quoted, header))
            raise InvalidError.of(
                "column",
                gettext("There is no %(name)s. The file has %(known)s.")
                % {"name": quoted(name), "known": known},
            )
        if target not in TARGETS:
            raise InvalidError.of(
                "column", gettext("Choose one of %(targets)s.") % {"targets": ", ".join(TARGETS)}
            )
        choices[heading] = target
    return choices


def map_columns(header: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """A choice beats a field's own name, and that beats another name for it."""
    choices = _choices(header, chosen)
    mapping = dict(choices)
    for names in (_FIELDS, _KNOWN):
        taken = set(mapping.values()) - {IGNORE}
        for heading in header:
            if (target := names.get(plain(heading))) and target not in taken:
                mapping.setdefault(heading, target)
    return {heading: mapping.get(heading, EXTRA) for heading in header}


def check_mapping(mapping: Mapping[str, str], chosen: Mapping[str, str], subject: str) -> None:
    def listed(target: str) -> str:
        return ", ".join(quoted(heading) for heading in mapping if mapping[heading] == target)

    targets = list(mapping.values())
    if "content" not in targets:
        known = ", ".join(map(quoted, mapping))
        raise InvalidError.of(
            "column",
            gettext("No heading says content. Choose which of %(known)s holds the memory.")
            % {"known": known},
        )
    for name in READERS:
        if targets.count(name) > 1:
            raise InvalidError.of(
                "column",
                gettext("%(headings)s each hold %(name)s. Choose one.")
                % {"headings": listed(name), "name": name},
            )
    decided = _choices(list(mapping), chosen)
    unknown = [h for h, target in mapping.items() if target == EXTRA and h not in decided]
    if unknown and "subject" not in targets and not subject:
        # Guessing wrong would show one person's memories to every other.
        raise InvalidError.of(
            "column",
            gettext(
                "No heading says subject, so every user would be shown these memories. "
                "Choose which of %(headings)s is the subject, or say of each that it "
                "goes into the metadata (extra) or is left out (ignore)."
            )
            % {"headings": ", ".join(map(quoted, unknown))},
        )


# The rows of a spreadsheet, one memory each, whichever file they came in.

HEADER_WITHIN = 30
MAX_COLUMNS = 100

_TOTALS = {"total", "totals", "grand total", "sum", "summe", "合计", "总计"}


class Row(NamedTuple):
    line: int
    # Up to the last that has something in it.
    cells: list[str]
    # How many the file had, empty ones included.
    width: int


def tidy_row(line: int, cells: Sequence[str]) -> Row | None:
    """None for an empty row."""
    tidied = [cell.strip() for cell in cells]
    while tidied and not tidied[-1]:
        tidied.pop()
    if len(tidied) > MAX_COLUMNS:
        raise TooLargeError(
            gettext("Line %(line)s has more than %(count)s columns.")
            % {"line": line, "count": MAX_COLUMNS}
        )
    return Row(line, tidied, len(cells)) if tidied else None


def find_header(top: Sequence[Row], chosen: Collection[str]) -> Row:
    """Where no heading is known, the first row that is as full as most."""
    usual = median_low(sum(map(bool, row.cells)) for row in top)

    def likeness(row: Row) -> tuple[int, int, bool, bool]:
        filled, (named, known) = sum(map(bool, row.cells)), header_score(row.cells, chosen)
        # A title may be a usual heading too, such as "Notes", but it stands alone in its row.
        is_title = filled == 1 and usual > 1
        return named, 0 if is_title else known, filled > 1, filled >= usual

    return max(top, key=likeness)


def _headings(cells: Sequence[str]) -> list[str]:
    """Each has a name of its own."""
    seen, headings = Counter[str](), []
    for place, cell in enumerate(cells, 1):
        name = " ".join(cell[:NAME_LENGTH].split()) or f"column {place}"
        seen[name] += 1
        headings.append(name if seen[name] == 1 else f"{name} (column {place})")
    return headings


def _unquoted(cell: str) -> str:
    """A list of refused rows has an apostrophe before what looks like a formula."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def _value(name: str, text: str, order: str) -> object:
    try:
        if cell_values.is_error(text):
            raise InvalidError(
                gettext("The cell holds the spreadsheet's error %(text)s.") % {"text": text}
            )
        if name in cell_values.TIMES:
            return read_time(text, order)
        return cell_values.READERS[name](text)
    except InvalidError as error:
        raise InvalidError.of(name, error.detail) from None


def _check_shape(cells: Sequence[str], width: int, names: Sequence[str]) -> None:
    if len(cells) > len(names):
        raise InvalidError(
            gettext(
                "It has %(cells)s cells under %(headings)s headings. Put a cell that "
                "holds the separator in quotes."
            )
            % {"cells": len(cells), "headings": len(names)}
        )
    # A footer, or a row that was cut, would otherwise be shown to every user.
    if "subject" in names[width:]:
        raise InvalidError(
            gettext("It ends before its subject. Keep the separators of empty cells.")
        )
    if cells[0].casefold().rstrip(":") in _TOTALS and not any(map(str.isalpha, "".join(cells[1:]))):
        raise InvalidError(gettext("This looks like a row of totals."))


def _fields(cells: Sequence[str], mapping: dict[str, str], order: str) -> Fields:
    fields: Fields = {}
    extras = {}
    for (heading, name), text in zip(mapping.items(), cells, strict=False):
        if name == EXTRA and text:
            extras[heading] = text
        elif name not in (EXTRA, IGNORE) and not cell_values.is_missing(name, text):
            fields[name] = _value(name, text, order)
    if extras and isinstance(metadata := fields.get("metadata", {}), dict):
        fields["metadata"] = extras | metadata
    return fields


def _needs_subjects(body: Iterator[Row], header: Row, source: Source, options: Options) -> bool:
    """Whether an empty subject is likely to be an oversight."""
    names = list(source.mapping.values())
    if "subject" not in names or options.subject or options.tenant_wide:
        return False
    at = names.index("subject")
    # A list of refused rows lacks the others, which had a subject.
    if _was_refused(header.cells) or any(any(row.cells[at : at + 1]) for row in body):
        return True
    source.warnings.append(
        gettext("No row names a subject, so every user is shown these memories.")
    )
    return False


def _records(
    rows: Callable[[], Iterator[Row]], header: Row, source: Source, options: Options
) -> Iterator[Record]:
    def body() -> Iterator[Row]:
        # Files that were joined repeat their header.
        return (row for row in rows() if row.line > header.line and row.cells != header.cells)

    mapping = source.mapping
    check_mapping(mapping, options.columns, options.subject)
    times = [place for place, name in enumerate(mapping.values()) if name in cell_values.TIMES]
    # This first pass also meets whatever is wrong with the file, before any of it is written.
    dates = ((line, cells[at]) for line, cells, _ in body() for at in times if at < len(cells))
    order = detect_date_order(dates, options.date_order)
    needs_subjects = _needs_subjects(body(), header, source, options)
    own = len(ERROR_HEADER) if _was_refused(header.cells) else 0
    for line, cells, width in body():
        cells = list(map(_unquoted, cells)) if own else cells
        # With its empty cells, or as a refused row it would end before its subject.
        original = (cells + [""] * (min(width, len(mapping)) - len(cells)))[own:]
        try:
            _check_shape(cells, width, list(mapping.values()))
            fields = _fields(cells, mapping, order)
            if needs_subjects and "subject" not in fields:
                raise InvalidError(
                    gettext(
                        "Its subject is empty, so every user could be shown it. Fill it in, give "
                        "such rows a subject, or allow tenant-wide rows (on the command line, "
                        "--subject or --tenant-wide)."
                    )
                )
            yield Record(line, fields, original)
        except ServiceError as error:
            yield Record(line, error, original)


def _was_refused(header: Sequence[str]) -> bool:
    return header[: len(ERROR_HEADER)] == ERROR_HEADER


def read_table(kind: Format, rows: Callable[[], Iterator[Row]], options: Options) -> Source:
    """`rows` is called for each pass over the file."""
    if not (top := list(islice(rows(), HEADER_WITHIN))):
        raise InvalidError(gettext("This file is empty."))
    header = find_header(top, options.columns)
    headings = _headings(header.cells)
    mapping = map_columns(headings, options.columns)
    source = Source(kind, iter(()), mapping=mapping)
    source.records = _records(rows, header, source, options)
    source.header = headings[len(ERROR_HEADER) :] if _was_refused(headings) else headings
    if header is not top[0]:
        source.warnings.append(
            gettext("The header is on line %(line)s. What is above it is left out.")
            % {"line": header.line}
        )
    if extras := [quoted(heading) for heading, name in mapping.items() if name == EXTRA]:
        source.warnings.append(
            gettext("Kept in each memory's metadata: %(headings)s.")
            % {"headings": ", ".join(extras)}
        )
    return source
