"""Formats output: times as ISO 8601, and CSV that a spreadsheet opens as plain text."""

import csv
from collections.abc import Iterable
from datetime import UTC, datetime
from io import StringIO

FORMULA_STARTS = tuple("=+-@＝＋－＠")
# Without it Excel reads UTF-8 in the system's code page.
BYTE_ORDER_MARK = "\ufeff"


def _escape_formula(cell: object) -> object:
    if cell is None or isinstance(cell, int | float):
        return cell
    text = str(cell)
    is_formula = text.lstrip().startswith(FORMULA_STARTS) or text.startswith(("\t", "\r", "\n"))
    return f"'{text}" if is_formula else text


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Return the rows as CSV, with cells that look like formulas escaped."""
    text = StringIO()
    # Quoted, so that a semicolon starts no new cell where that is the separator.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(
        map(_escape_formula, row) for row in rows
    )
    return text.getvalue()


def iso(at: datetime | None) -> str | None:
    return at.astimezone(UTC).isoformat().replace("+00:00", "Z") if at else None
