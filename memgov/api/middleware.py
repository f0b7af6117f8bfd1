"""Checks a request's host, path and body before a view sees it, and limits its time."""

from collections.abc import Callable, Iterable
from io import BytesIO
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.translation import gettext as _

from memgov.api.errors import RETRY_SECONDS, problem
from memgov.core.errors import BusyError, TooLargeError
from memgov.core.inputs import parse_json
from tenants.scope import is_timeout, time_limits

# Parsed, 20 MB of empty lists would take half a gigabyte and several seconds.
MAX_VALUES = 500_000

Handler = Callable[[HttpRequest], HttpResponseBase]

# Load balancers and Prometheus ask for these by a machine's own address.
ANY_HOST = ("/healthz", "/healthz/", "/metrics")


def _count_delimiters(text: bytes) -> int:
    """Count commas and opening brackets. One comes before each JSON value but the first."""
    return sum(map(text.count, b",[{"))


def _has_too_many_values(sent: bytes) -> bool:
    if _count_delimiters(sent) <= MAX_VALUES:
        return False
    # Those in strings do not count. A value and its name have four quotes at most.
    pieces = sent.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * MAX_VALUES)
    return _count_delimiters(b"".join(pieces[::2])) > MAX_VALUES


def parse_body(sent: bytes) -> Any:
    """Parse a JSON body, unless it has too many values to parse cheaply."""
    if _has_too_many_values(sent):
        raise TooLargeError(f"A request's body is limited to {MAX_VALUES:,} JSON values.")
    return parse_json(sent)


def accept_chunked_bodies(application: WSGIApplication) -> WSGIApplication:
    """Give a chunked request a Content-Length, without which Django treats its body as empty."""

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if "HTTP_TRANSFER_ENCODING" in environ and environ.get("wsgi.input_terminated"):
            # One byte past the limit is enough for Django to refuse it.
            body = environ["wsgi.input"].read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
            environ |= {"wsgi.input": BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        return application(environ, start_response)

    return serve


def check_host(get_response: Handler) -> Handler:
    """Refuse a Host that is not allowed. Django checks it only when a view reads it."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        try:
            if request.path_info not in ANY_HOST:
                request.get_host()
        except DisallowedHost:
            return problem(400, "invalid_host", "This host is not in MEMGOV_ALLOWED_HOSTS.")
        return get_response(request)

    return middleware


def optional_trailing_slash(get_response: Handler) -> Handler:
    """Serve the API's routes with or without a trailing slash.

    A redirect would lose a POST's body.
    """

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path_info.startswith(("/api/", "/healthz", "/mcp", "/mem0/")):
            request.path_info = request.path_info.removesuffix("/")
        return get_response(request)

    return middleware


class TimeLimits:
    """Limit how long a request waits for a lock, and how long each of its statements runs."""

    def __init__(self, get_response: Handler) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        lock, statement = settings.MEMGOV_LOCK_TIMEOUT, settings.MEMGOV_STATEMENT_TIMEOUT
        with time_limits(lock=lock, statement=statement):
            return self._get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        """Answer for a console page that was too slow. The API's views answer for themselves."""
        if not (is_timeout(error) or isinstance(error, BusyError)):
            return None
        text = _("memgov is busy, and nothing was changed. Try again shortly.")
        headers = {"Retry-After": RETRY_SECONDS}
        return HttpResponse(text, "text/plain; charset=utf-8", 503, headers=headers)


def content_length(get_response: Handler) -> Handler:
    """Set Content-Length. Without it gunicorn sends chunks, which takes one more packet."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if isinstance(response, HttpResponse) and response.content:
            response["Content-Length"] = len(response.content)
        return response

    return middleware
