"""Maps a spreadsheet's columns to the fields of a memory, and reads its rows."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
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

# The target that keeps a column in the memory's metadata, under its heading.
EXTRA = "extra"
IGNORE = "ignore"
TARGETS = (*READERS, EXTRA, IGNORE)
# The two columns that a report of refused rows adds. They are ignored when the corrected report is
# imported.
ERROR_HEADER = ["refused_line", "refused_because"]

# Not "id": many files number their rows from 1, and each would overwrite the last.
_SYNONYMS = {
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

HEADER_WITHIN = 30
MAX_COLUMNS = 100

# No heading is a day or an e-mail address, and few have three words or ten Chinese characters.
_VALUE = re.compile(r"\d{1,4}[./-]\d{1,2}[./-]\d{1,4}|[^@\s]+@[^@\s.]+\.\w")
_SENTENCE = re.compile(r"(\S+\s+){2}\S|[\u3040-\u9fff，。]{10}")
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "合计", "总计"}


def normalize_heading(heading: str) -> str:
    return "".join(filter(str.isalnum, heading[:200].casefold()))


_FIELDS = {normalize_heading(name): name for name in READERS}
_KNOWN = {other: name for name, others in _SYNONYMS.items() for other in others.split()}
_KNOWN |= _FIELDS | {normalize_heading(heading): IGNORE for heading in ERROR_HEADER}


def header_score(cells: Sequence[str], chosen: Collection[str]) -> tuple[int, int]:
    """Score a row as a header: count the chosen headings, then the known ones.

    A field's own name counts double.
    """
    names = set(map(normalize_heading, cells)) - {""}
    usual = sum((name in _KNOWN) + (name in _FIELDS) for name in names)
    return len(names.intersection(map(normalize_heading, chosen))), usual


def _choices(header: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    by_normalized, choices = {normalize_heading(heading): heading for heading in header}, {}
    for name, target in chosen.items():
        heading = name if name in header else by_normalized.get(normalize_heading(name))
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
    """Map each heading to a field: by the user's choice, else by field name, else by synonym."""
    choices = _choices(header, chosen)
    mapping = dict(choices)
    for names in (_FIELDS, _KNOWN):
        taken = set(mapping.values()) - {IGNORE}
        for heading in header:
            if (target := names.get(normalize_heading(heading))) and target not in taken:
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


class Row(NamedTuple):
    line: int
    # Without trailing empty cells.
    cells: list[str]
    # How many the file had, empty ones included.
    width: int


def tidy_row(line: int, cells: Sequence[str]) -> Row | None:
    """Strip the cells and drop trailing empty ones. Return None for an empty row."""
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
    """Pick the header row. If no heading is known, pick the first row that is as full as most."""
    usual = median_low(sum(map(bool, row.cells)) for row in top)

    def score(row: Row) -> tuple[int, int, bool, bool]:
        filled, (named, known) = sum(map(bool, row.cells)), header_score(row.cells, chosen)
        # A title may be a usual heading too, such as "Notes", but it stands alone in its row.
        is_title = filled == 1 and usual > 1
        return named, 0 if is_title else known, filled > 1, filled >= usual

    return max(top, key=score)


def _is_data(first: Row, below: Sequence[Row], options: Options) -> bool:
    """Return whether the row that would be the header is a memory, because there is no header."""
    names = set(map(normalize_heading, options.columns))
    if any(header_score(first.cells, ())):
        return False
    if names and all(re.fullmatch(r"column\d+", name) for name in names):
        return not header_score(_headings(first.cells), names)[0]
    others = [row.cells for row in below if row.cells != first.cells]
    for at, cell in enumerate(first.cells):
        if _VALUE.match(cell) or (cell and any(row[at : at + 1] == [cell] for row in others)):
            return True
    # A heading can be a few words too, so one that the user has named is taken as one.
    return not names and any(_SENTENCE.match(cell) for cell in first.cells)


def _read_without_header(
    kind: Format, rows: Callable[[], Iterator[Row]], first: Row, options: Options
) -> Source:
    width = max(len(row.cells) for row in rows())
    header = Row(0, _headings([""] * width), width)
    # A column may be named by its first cell.
    by_cell = dict(zip(first.cells, header.cells, strict=False))
    columns = {by_cell.get(name, name): target for name, target in options.columns.items()}
    options = replace(options, columns=columns or ({"column 1": "content"} if width == 1 else {}))
    source = Source(kind, iter(()), header.cells, map_columns(header.cells, options.columns))
    source.records = _records(rows, header, source, options)
    source.warn(gettext("The file has no header, so its first row is read as a memory."))
    if "subject" not in source.mapping.values():
        source.warn_if_unowned(options)
    return source


def _headings(cells: Sequence[str]) -> list[str]:
    """Give each column a unique, non-empty heading."""
    seen, headings = Counter[str](), []
    for position, cell in enumerate(cells, 1):
        name = " ".join(cell[:NAME_LENGTH].split()) or f"column {position}"
        seen[name] += 1
        headings.append(name if seen[name] == 1 else f"{name} (column {position})")
    return headings


def _unquoted(cell: str) -> str:
    """Remove the apostrophe that a report of refused rows puts before formula-like text."""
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
        if text == cell_values.UNCALCULATED and name != IGNORE:
            raise InvalidError(
                gettext(
                    "The cell under %(heading)s is a formula with no calculated value. Open the "
                    "workbook in a spreadsheet program, and save it again."
                )
                % {"heading": quoted(heading)}
            )
        if name == EXTRA and text:
            extras[heading] = text
        elif name not in (EXTRA, IGNORE) and not cell_values.is_missing(name, text):
            fields[name] = _value(name, text, order)
    if extras and isinstance(metadata := fields.get("metadata", {}), dict):
        fields["metadata"] = extras | metadata
    return fields


def _needs_subjects(body: Iterator[Row], header: Row, source: Source, options: Options) -> bool:
    """Return whether an empty subject is probably a mistake, and so an error."""
    names = list(source.mapping.values())
    if "subject" not in names or options.subject or options.tenant_wide:
        return False
    at = names.index("subject")
    # A report of refused rows lacks the accepted rows, which had a subject.
    if _is_error_report(header.cells) or any(any(row.cells[at : at + 1]) for row in body):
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
    times = [
        position for position, name in enumerate(mapping.values()) if name in cell_values.TIMES
    ]
    # This first pass also finds any error in the file, before any of it is written.
    dates = ((line, cells[at]) for line, cells, _ in body() for at in times if at < len(cells))
    order = detect_date_order(dates, options.date_order)
    needs_subjects = _needs_subjects(body(), header, source, options)
    own = len(ERROR_HEADER) if _is_error_report(header.cells) else 0
    for line, cells, width in body():
        cells = list(map(_unquoted, cells)) if own else cells
        # Keep its empty cells, or in a report of refused rows it would end before its subject.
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


def _is_error_report(header: Sequence[str]) -> bool:
    return header[: len(ERROR_HEADER)] == ERROR_HEADER


def read_table(kind: Format, rows: Callable[[], Iterator[Row]], options: Options) -> Source:
    """Read a spreadsheet's rows as one memory each. `rows` is called for each pass."""
    if not (top := list(islice(rows(), HEADER_WITHIN))):
        raise InvalidError(gettext("This file is empty."))
    header = find_header(top, options.columns)
    if options.no_header or _is_data(header, top[top.index(header) + 1 :], options):
        return _read_without_header(kind, rows, header, options)
    headings = _headings(header.cells)
    mapping = map_columns(headings, options.columns)
    source = Source(kind, iter(()), mapping=mapping)
    if not any(header_score(header.cells, ())):
        source.warn(
            gettext(
                'Line %(line)s is taken as the header. If it is a memory, name the columns "column '
                '1", "column 2" and so on.'
            )
            % {"line": header.line}
        )
    source.records = _records(rows, header, source, options)
    source.header = headings[len(ERROR_HEADER) :] if _is_error_report(headings) else headings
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
