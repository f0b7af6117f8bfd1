"""gunicorn's configuration: `gunicorn --config python:memgov.operations.gunicorn`."""

import gc
import logging
import secrets
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from gunicorn.glogging import Logger
from gunicorn.http.errors import LimitRequestHeaders, LimitRequestLine
from gunicorn.workers.gthread import ThreadWorker

from memgov.core.logs import ContentFreeFormatter
from memgov.settings import MAX_OPEN_REQUESTS, MEMGOV_WEB_WORKERS

# The workers share their request metrics through files here: prometheus-client's multiprocess mode.
_METRICS_FOLDER = Path(tempfile.gettempdir(), f"memgov-metrics-{secrets.token_hex(8)}")


class JsonLogger(Logger):
    def setup(self, cfg: Any) -> None:
        super().setup(cfg)  # type: ignore[no-untyped-call]
        for handler in self.error_log.handlers:
            handler.setFormatter(ContentFreeFormatter())


class Worker(ThreadWorker):
    """Refuses an overlong URL or header in the API's error format, where gunicorn sends HTML."""

    def handle_error(self, req: Any, client: Any, addr: Any, exc: Any) -> None:
        from memgov.api.errors import problem

        if isinstance(exc, LimitRequestLine):
            response = problem(414, "too_large", "A request's URL is limited to 4 KB.")
        elif isinstance(exc, LimitRequestHeaders):
            response = problem(431, "too_large", "A request may have 100 headers of 8 KB each.")
        else:
            super().handle_error(req, client, addr, exc)  # type: ignore[no-untyped-call]
            return
        start = (
            f"HTTP/1.1 {response.status_code} {response.reason_phrase}\r\n"
            f"Connection: close\r\nContent-Length: {len(response.content)}\r\n"
        )
        with suppress(OSError):
            client.sendall(start.encode() + response.serialize())


wsgi_app = "memgov.wsgi:application"
worker_class = f"{__name__}.Worker"
workers = MEMGOV_WEB_WORKERS
threads = MAX_OPEN_REQUESTS
preload_app = True
timeout = 120
graceful_timeout = 10
logger_class = JsonLogger
accesslog = None  # paths and queries name subjects; memgov.core.logs writes the route instead
control_socket_disable = True  # its one path would be shared by every home

raw_env = [f"PROMETHEUS_MULTIPROC_DIR={_METRICS_FOLDER}"]


def when_ready(_server: object) -> None:
    """Load the routes and the rules once, for the workers to share."""
    from django.urls import get_resolver

    from memgov.text.date_patterns import languages
    from memgov.text.pairs import differ_in_detail

    get_resolver().check()
    languages()
    differ_in_detail("Hello", "Hello")


def pre_fork(_server: object, _worker: object) -> None:
    _METRICS_FOLDER.mkdir(mode=0o700, exist_ok=True)


def on_exit(_server: object) -> None:
    shutil.rmtree(_METRICS_FOLDER, ignore_errors=True)


def post_worker_init(_worker: object) -> None:
    """Load the models, so that no request waits for them."""
    from django.db import DatabaseError, connections

    from memgov.core.errors import ServiceError
    from memgov.search.embedding import warm_up
    from memgov.text.analysis import Analysis
    from memgov.text.pairs import compare

    try:
        compare(Analysis("I live in Rome"), Analysis("I moved to Paris"))
        warm_up()
    except (ServiceError, DatabaseError) as error:
        # Raising would stop the server, though most routes need no model.
        logging.getLogger("gunicorn.error").warning("No model was loaded ahead: %s", error)
    finally:
        connections.close_all()  # requests run in other threads
    # A search gives up the GIL some twenty times, and by default waits 5 ms to get it back.
    sys.setswitchinterval(0.0005)
    gc.freeze()  # otherwise each full collection scans all of Django during a request
