"""memgov's own address, and the web pages that may call its MCP endpoint (CORS)."""

from collections.abc import Callable
from functools import wraps
from urllib.parse import urlsplit

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.cache import patch_vary_headers

LOOPBACK = ("localhost", "127.0.0.1", "::1")

View = Callable[..., HttpResponseBase]


def own_url(request: HttpRequest) -> str:
    """Return the address by which the caller knows memgov. Without TLS it may have several."""
    url: str = settings.MEMGOV_URL
    return url if url.startswith("https://") else f"http://{request.get_host()}"


def is_allowed_origin(origin: str) -> bool:
    if origin in (*settings.CSRF_TRUSTED_ORIGINS, *settings.MEMGOV_MCP_ORIGINS):
        return True
    try:
        parts = urlsplit(origin)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and parts.hostname in LOOPBACK


def cross_origin(view: View) -> View:
    """Let pages of allowed origins call a view. No cookie is sent, so they need a token."""

    @wraps(view)
    def serve(request: HttpRequest) -> HttpResponseBase:
        origin = request.headers.get("Origin", "")
        is_allowed = is_allowed_origin(origin)
        response: HttpResponseBase
        if request.method == "OPTIONS" and is_allowed:
            response = HttpResponse(status=204)
            response["Access-Control-Allow-Methods"] = "GET, POST, DELETE"
            response["Access-Control-Allow-Headers"] = "Authorization, *"
            response["Access-Control-Max-Age"] = 600
        else:
            response = view(request)
        if is_allowed:
            response["Access-Control-Allow-Origin"] = origin
            response["Access-Control-Expose-Headers"] = "WWW-Authenticate, Retry-After"
        patch_vary_headers(response, ["Origin"])
        return response

    return serve
