"""Reads XLSX workbooks, with limits on what they unpack to: a small zip can hold huge XML."""

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, time
from io import BytesIO
from itertools import islice, repeat
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import openpyxl
from django.utils.translation import gettext
from openpyxl.utils import column_index_from_string
from openpyxl.utils.escape import unescape

from memgov.core.errors import InvalidError, ServiceError, TooLargeError
from memgov.ingest.imports.cells import UNCALCULATED
from memgov.ingest.imports.records import MEGABYTE, Format, Options, Source, quoted
from memgov.ingest.imports.tables import (
    HEADER_WITHIN,
    MAX_COLUMNS,
    Row,
    header_score,
    read_table,
    tidy_row,
)

MAX_PARTS = 2000
MAX_SHEETS = 50
MAX_ROWS = 1_048_576
BYTES_PER_ELEMENT = 32
# For styles and the like, which take a hundred times longer to load than cells.
MAX_OTHER_ELEMENTS = 100_000

_CELL_PARTS = re.compile(r"xl/(worksheets/[^/]+|sharedStrings)\.xml")
_UNREAD_PARTS = re.compile(r"calcChain|pivotCache/|externalLinks/|comments")
_FORMULA = re.compile(rb"<(\w+:)?f[ >]")
_MERGED = re.compile(rb"""[<:]mergeCell\s+ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})""")


def _too_large(limit: str) -> TooLargeError:
    return TooLargeError(
        gettext("This workbook is too large: it holds over %(limit)s. Save it as CSV.")
        % {"limit": limit}
    )


def _parts(archive: ZipFile, max_bytes: int) -> list[ZipInfo]:
    if len(archive.infolist()) > MAX_PARTS:
        raise _too_large(gettext("%(count)s parts") % {"count": f"{MAX_PARTS:,}"})
    parts = [
        part
        for part in archive.infolist()
        if part.filename.endswith((".xml", ".rels")) and not _UNREAD_PARTS.search(part.filename)
    ]
    if sum(part.file_size for part in parts) > max_bytes:
        raise _too_large(
            gettext("%(megabytes)s MB once unpacked") % {"megabytes": max_bytes // MEGABYTE}
        )
    if any(part.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for part in parts):
        raise InvalidError(gettext("This zip file is packed in a way that XLSX does not allow."))
    return parts


def _unpack(file: IO[bytes], max_bytes: int) -> tuple[BytesIO, bool]:
    """Return an uncompressed copy within the limits, and whether it may have formulas.

    openpyxl reads some parts with no bound, and would inflate one whose stated size is false.
    """
    copy, has_formulas = BytesIO(), False
    elements_left = {True: max_bytes // BYTES_PER_ELEMENT, False: MAX_OTHER_ELEMENTS}
    with ZipFile(file) as archive, ZipFile(copy, "w") as plain:
        for part in _parts(archive, max_bytes):
            with archive.open(part) as packed:
                xml = packed.read(part.file_size)
            has_cells = bool(_CELL_PARTS.fullmatch(part.filename))
            elements_left[has_cells] -= xml.count(b"<") - xml.count(b"</")
            if elements_left[has_cells] < 0:
                raise _too_large(gettext("what can be read of cells and styles"))
            has_formulas |= has_cells and bool(_FORMULA.search(xml))
            plain.writestr(part.filename, xml)
    return copy, has_formulas


def _text(cell: Any, formula: Any) -> str:
    value = cell.value
    if value is None and formula and formula.data_type == "f" and cell.data_type == "n":
        return UNCALCULATED
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else unescape(str(value)).replace("\r\n", "\n")


def _cells(sheet: Any) -> Iterator[Any]:
    # Some programs state a sheet's size wrongly.
    sheet.reset_dimensions()
    return iter(sheet.iter_rows())


def _rows(sheet: Any, formulas: Any = None) -> Iterator[Row]:
    written = _cells(formulas[sheet.title]) if formulas else repeat(())
    for number, (cells, typed) in enumerate(zip(_cells(sheet), written, strict=False), 1):
        if number > MAX_ROWS:
            raise _too_large(gettext("%(count)s rows") % {"count": f"{MAX_ROWS:,}"})
        # A row comes padded up to its last cell, which may only have a colour.
        if len(cells) > 11 * MAX_COLUMNS:
            raise _too_large(gettext("%(count)s columns") % {"count": MAX_COLUMNS})
        if cells and (row := tidy_row(number, list(map(_text, cells, typed or repeat(None))))):
            # A workbook does not store empty cells.
            yield row._replace(width=MAX_COLUMNS)


def _merges(sheet: Any) -> dict[int, dict[int, int]]:
    """Return the last row of each merged cell, keyed by its first row and its column."""
    merges = defaultdict[int, dict[int, int]](dict)
    # openpyxl reports merged cells only if it holds every cell in memory.
    with sheet._get_source() as xml:
        for merged in _MERGED.finditer(xml.read()):
            if (first := int(merged[2])) < (last := int(merged[3])):
                merges[first][column_index_from_string(merged[1].decode()) - 1] = last
    return merges


def _filled_down(rows: Iterator[Row], merges: dict[int, dict[int, int]]) -> Iterator[Row]:
    """Copy a merged cell's value into each row that it spans, in its first column."""
    spanning: dict[int, tuple[int, str]] = {}
    for row in rows:
        spanning = {at: span for at, span in spanning.items() if row.line <= span[0]}
        for at, (_, text) in spanning.items():
            row.cells.extend([""] * (at + 1 - len(row.cells)))
            row.cells[at] = text
        for at, last in merges.get(row.line, {}).items():
            if any(row.cells[at : at + 1]):
                spanning[at] = last, row.cells[at]
        yield row


def _choose_sheet(sheets: list[Any], options: Options) -> tuple[Any, list[str]]:
    """Return the sheet to read, and the names of the other sheets that are not empty."""
    if len(sheets) > MAX_SHEETS:
        raise _too_large(gettext("%(count)s sheets") % {"count": MAX_SHEETS})
    if name := options.sheet:
        for sheet in sheets:
            if sheet.title.casefold() == name.casefold():
                return sheet, []
        titles = ", ".join(quoted(sheet.title) for sheet in sheets)
        raise InvalidError.of(
            "sheet",
            gettext("There is no such sheet. The workbook has %(titles)s.") % {"titles": titles},
        )
    scores = {
        sheet: max(header_score(row.cells, options.columns) for row in top)
        for sheet in sheets
        if sheet.sheet_state == "visible" and (top := list(islice(_rows(sheet), HEADER_WITHIN)))
    }
    if not scores:
        raise InvalidError(gettext("This workbook is empty."))
    best = max(scores, key=scores.__getitem__)
    return best, [sheet.title for sheet in scores if sheet is not best]


def read_xlsx(file: IO[bytes], options: Options) -> Source:
    def load(*, data_only: bool) -> Any:
        return openpyxl.load_workbook(copy, read_only=True, data_only=data_only, keep_links=False)

    try:
        # openpyxl warns of what it would drop on saving, and a warning can quote a cell.
        with warnings.catch_warnings(action="ignore"):
            copy, has_formulas = _unpack(file, options.max_bytes)
            sheet, others = _choose_sheet(load(data_only=True).worksheets, options)
            rows, length = [], 0
            stored = _rows(sheet, load(data_only=False) if has_formulas else None)
            for row in _filled_down(stored, _merges(sheet)):
                rows.append(row)
                # One shared string can fill any number of cells.
                if (length := length + sum(map(len, row.cells))) > options.max_bytes:
                    raise _too_large(
                        gettext("%(megabytes)s MB of text")
                        % {"megabytes": options.max_bytes // MEGABYTE}
                    )
    except (ServiceError, MemoryError):
        raise
    except Exception:  # zipfile, the XML parser and openpyxl have no error in common
        raise InvalidError(gettext("This is no XLSX workbook, or it is damaged.")) from None
    source = read_table(Format.XLSX, lambda: iter(rows), options)
    if others:
        source.warnings.append(
            gettext("Only the sheet %(sheet)s is read, not %(others)s.")
            % {"sheet": quoted(sheet.title), "others": ", ".join(map(quoted, others))}
        )
    return source
