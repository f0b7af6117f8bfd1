from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase

Handler = Callable[[HttpRequest], HttpResponseBase]


def optional_closing_slash(get_response: Handler) -> Handler:
    """Serve the API's routes with or without one. A redirect would lose a POST's body."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.path_info.startswith(("/api/", "/healthz", "/mcp", "/mem0/")):
            request.path_info = request.path_info.removesuffix("/")
        return get_response(request)

    return middleware
