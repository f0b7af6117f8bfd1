from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import resolve
from django.utils import translation

Handler = Callable[[HttpRequest], HttpResponseBase]


def past_the_console(get_response: Handler) -> Handler:
    """Take the API straight to its view: it has no session, form or page for what follows."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not request.path_info.startswith("/api/v1/"):
            return get_response(request)
        if "HTTP_ACCEPT_LANGUAGE" in request.META:
            translation.activate(translation.get_language_from_request(request))
        else:
            translation.deactivate()
        request.resolver_match = match = resolve(request.path_info)
        response: HttpResponseBase = match.func(request, *match.args, **match.kwargs)
        if render := getattr(response, "render", None):
            render()
        if isinstance(response, HttpResponse) and response.content:
            # Or it is sent in chunks, which takes one more packet.
            response["Content-Length"] = len(response.content)
        return response

    return middleware
