"""JSON logging with request ids, and without any user content."""

import logging
import re
import secrets
import time
import traceback
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any

from celery import signals
from django.http import HttpRequest, HttpResponseBase
from pythonjsonlogger.json import JsonFormatter

Handler = Callable[[HttpRequest], HttpResponseBase]

REQUEST_ID = "X-Request-ID"
# Accept only a hexadecimal request id from a proxy or client, so that it cannot hold a name.
_OPAQUE = re.compile(r"[0-9a-fA-F][0-9a-fA-F-]{15,63}")
_METHODS = {"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"}
_OWN_LOGGERS = ("memgov", "tenants")
# gunicorn's message continues with the request's line or header, which must not be logged.
_MALFORMED = "Invalid request"

_context: ContextVar[Mapping[str, str]] = ContextVar("log_context", default=MappingProxyType({}))
_requests = logging.getLogger("memgov.requests")


def _request_fields(request: Any, status: int | None) -> dict[str, Any]:
    """Return the fields to log for a request.

    The route's pattern replaces the path, which can name a subject.
    """
    key = getattr(request, "auth", None)
    fields = {
        "request_id": getattr(request, "request_id", None),
        "method": request.method if request.method in _METHODS else "other",
        "route": request.resolver_match.route if request.resolver_match else None,
        "status": status,
        "tenant_id": getattr(key, "tenant_id", None),
        "key_id": str(key.pk) if hasattr(key, "tenant_id") and key else None,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _message(record: logging.LogRecord) -> str:
    if record.name.startswith(_OWN_LOGGERS):
        return record.getMessage()
    if record.name.startswith("django.security") or not isinstance(record.msg, str):
        return "See the logger's name or the error."
    if record.msg.startswith(_MALFORMED):
        return f"{_MALFORMED}."
    # With an exception, a library's arguments hold its message or the request's URL: omit them.
    return record.msg if record.exc_info else record.getMessage()


def _trace(error: BaseException | None) -> str:
    """Format a traceback without the exceptions' messages."""
    parts = []
    while error is not None:
        frames = "".join(traceback.format_tb(error.__traceback__))
        code = getattr(error, "sqlstate", None)
        parts.append(f"{frames}{type(error).__qualname__}{f' ({code})' if code else ''}")
        error = error.__cause__
    return "\ncaused by:\n".join(parts)


class ContentFreeFormatter(JsonFormatter):
    """A formatter that writes only known fields: no exception message, path or library extras."""

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
            **_context.get(),
        }
        request = getattr(record, "request", None)
        if hasattr(request, "resolver_match"):
            line["message"] = "Request answered."
            line |= _request_fields(request, getattr(record, "status_code", None))
            if hasattr(record, "ms"):
                line["ms"] = record.ms
        else:
            line["message"] = _message(record)
        if record.exc_info and (error := record.exc_info[1]):
            line |= {"error": type(error).__qualname__, "trace": _trace(error)}
        return self.serialize_log_record(line)


def logged_requests(get_response: Handler) -> Handler:
    """Return middleware that gives each request an id and logs one line for it."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        given, started = request.META.get("HTTP_X_REQUEST_ID", ""), time.perf_counter()
        request_id = given if _OPAQUE.fullmatch(given) else secrets.token_hex(16)
        request.request_id = request_id  # type: ignore[attr-defined]
        token = _context.set({"request_id": request_id})
        try:
            response = get_response(request)
        finally:
            _context.reset(token)
        response[REQUEST_ID] = request_id
        if request.path_info != "/healthz":
            ms = round(1000 * (time.perf_counter() - started), 1)
            extra = {"request": request, "status_code": response.status_code, "ms": ms}
            _requests.info("Request answered.", extra=extra)
        return response

    return middleware


@signals.setup_logging.connect
def _keep_celery_on_djangos_handlers(**_: Any) -> None:
    """Stop Celery from setting up its own log handlers. Any receiver of this signal does that."""


@signals.before_task_publish.connect
def _pass_request_id_on(headers: dict[str, Any], **_: Any) -> None:
    if request_id := _context.get().get("request_id"):
        headers["request_id"] = request_id


@signals.task_prerun.connect
def _enter_task(task: Any, **_: Any) -> None:
    request_id = getattr(task.request, "request_id", None)
    _context.set({"task": task.name, **({"request_id": request_id} if request_id else {})})


@signals.task_postrun.connect
def _leave_task(**_: Any) -> None:
    _context.set({})
