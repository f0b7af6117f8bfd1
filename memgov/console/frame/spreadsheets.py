"""CSV that a spreadsheet opens as the text that it is."""

from collections.abc import Iterable, Iterator

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from memgov.core.formats import BYTE_ORDER_MARK, csv_text


def csv_response(
    filename: str, chunks: Iterable[Iterable[Iterable[object]]]
) -> StreamingHttpResponse:
    """`chunks` gives lists of rows, and is read after the view's transaction has ended."""

    def stream() -> Iterator[str]:
        yield BYTE_ORDER_MARK
        yield from map(csv_text, chunks)

    response = StreamingHttpResponse(stream(), content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = str(content_disposition_header(True, filename))
    return response
