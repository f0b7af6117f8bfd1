"""CSV that a spreadsheet opens as the text that it is."""

import csv
from collections.abc import Iterable, Iterator
from io import StringIO

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

_FORMULA_STARTS = tuple("=+-@＝＋－＠")
# Without it Excel reads UTF-8 in the system's code page.
_BYTE_ORDER_MARK = "\ufeff"


def _inert(cell: object) -> object:
    if cell is None or isinstance(cell, int | float):
        return cell
    text = str(cell)
    is_live = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r", "\n"))
    return f"'{text}" if is_live else text


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = StringIO()
    # Quoted, so that a semicolon starts no new cell where that is the separator.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def csv_response(
    filename: str, chunks: Iterable[Iterable[Iterable[object]]]
) -> StreamingHttpResponse:
    """`chunks` gives lists of rows, and is read after the view's transaction has ended."""

    def stream() -> Iterator[str]:
        yield _BYTE_ORDER_MARK
        yield from map(csv_text, chunks)

    response = StreamingHttpResponse(stream(), content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = str(content_disposition_header(True, filename))
    return response
