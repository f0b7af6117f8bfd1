"""Log lines that cannot carry what users stored."""

import logging
import traceback
from typing import Any


class ContentFreeFormatter(logging.Formatter):
    """Leaves out an exception's message and a request's path: both can quote content or a name."""

    def format(self, record: logging.LogRecord) -> str:
        request: Any = getattr(record, "request", None)
        if hasattr(request, "resolver_match"):
            route = request.resolver_match.route if request.resolver_match else "(no route)"
            status = getattr(record, "status_code", "")
            record.msg, record.args = "%s %s %s", (status, request.method, route)
        return super().format(record)

    def formatException(self, ei: Any) -> str:  # noqa: N802
        error, parts = ei[1], []
        while error is not None:
            frames = "".join(traceback.format_tb(error.__traceback__))
            code = getattr(error, "sqlstate", None)
            parts.append(f"{frames}{type(error).__qualname__}{f' ({code})' if code else ''}")
            error = error.__cause__
        return "\ncaused by:\n".join(parts)
