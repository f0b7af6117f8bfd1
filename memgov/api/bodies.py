"""A request's body: read however it was sent, and refused before it costs too much to parse."""

from collections.abc import Iterable
from io import BytesIO
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings

from memgov.core.errors import TooLargeError
from memgov.core.inputs import parse_json

# Parsed, 20 MB of empty lists would take half a gigabyte and several seconds.
MAX_VALUES = 500_000


def _marks(text: bytes) -> int:
    """One of these comes before each value but the first."""
    return sum(map(text.count, b",[{"))


def _has_too_many_values(sent: bytes) -> bool:
    if _marks(sent) <= MAX_VALUES:
        return False
    # Those in strings do not count. A value and its name have four quotes at most.
    pieces = sent.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * MAX_VALUES)
    return _marks(b"".join(pieces[::2])) > MAX_VALUES


def parse_body(sent: bytes) -> Any:
    if _has_too_many_values(sent):
        raise TooLargeError(f"A request's body is limited to {MAX_VALUES:,} JSON values.")
    return parse_json(sent)


def reading_chunks(application: WSGIApplication) -> WSGIApplication:
    """Django takes a body without a Content-Length for an empty one, so this gives it one."""

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if "HTTP_TRANSFER_ENCODING" in environ and environ.get("wsgi.input_terminated"):
            # One byte past the limit is enough for Django to refuse it.
            body = environ["wsgi.input"].read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
            environ |= {"wsgi.input": BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        return application(environ, start_response)

    return serve
