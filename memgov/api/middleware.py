from collections.abc import Callable

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from memgov.api.errors import problem

Handler = Callable[[HttpRequest], HttpResponseBase]

# Load balancers and Prometheus ask for these by a machine's own address.
ANY_HOST = ("/healthz", "/healthz/", "/metrics")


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


def optional_closing_slash(get_response: Handler) -> Handler:
    """Serve the API's routes with or without one. A redirect would lose a POST's body."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path_info.startswith(("/api/", "/healthz", "/mcp", "/mem0/")):
            request.path_info = request.path_info.removesuffix("/")
        return get_response(request)

    return middleware


def content_length(get_response: Handler) -> Handler:
    """Set Content-Length. Without it gunicorn sends chunks, which takes one more packet."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if isinstance(response, HttpResponse) and response.content:
            response["Content-Length"] = len(response.content)
        return response

    return middleware
