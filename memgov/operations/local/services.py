"""memgov's own processes: the web server, the two workers and the scheduler."""

import http.client
import socket
import sys
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from memgov.home import OWNER_URL
from memgov.operations.local.processes import Child

PYTHON = (sys.executable, "-P", "-m")  # -P: nothing in the current folder shadows a package
CELERY = (*PYTHON, "celery", "--app=memgov.celery", "--quiet")
# When the cores are busy, requests come before sweeps.
WORKER_NICENESS = 7


def web(listener: socket.socket, environment: Mapping[str, str]) -> Child:
    options = ["--config=python:memgov.operations.gunicorn", f"--bind=fd://{listener.fileno()}"]
    return Child(
        "web",
        [*PYTHON, "gunicorn", *options],
        {name: value for name, value in environment.items() if name != OWNER_URL},
        descriptors=[listener.fileno()],
    )


def background(home: Path, environment: Mapping[str, str]) -> list[Child]:
    beat = [*CELERY, "beat", f"--schedule={home / 'beat-schedule'}", "--loglevel=WARNING"]
    return [
        Child("worker", _worker("default", concurrency=2), environment, niceness=WORKER_NICENESS),
        # A worker of its own, so that no sweep delays an erasure.
        Child("erasure-worker", _worker("erasure", concurrency=1), environment),
        Child("beat", beat, environment),
    ]


def is_healthy(listener: socket.socket) -> bool:
    host, port = listener.getsockname()
    try:
        with closing(http.client.HTTPConnection(host, port, timeout=10)) as client:
            client.request("GET", "/healthz")
            # Any answer short of a failure will do: MEMGOV_ALLOWED_HOSTS may not name loopback.
            return client.getresponse().status < 500
    except (OSError, http.client.HTTPException):
        return False


def _worker(queue: str, *, concurrency: int) -> list[str]:
    return [
        *CELERY,
        "worker",
        f"--queues={queue}",
        f"--hostname={queue}@%h",
        f"--concurrency={concurrency}",
        "--loglevel=WARNING",
        "--without-gossip",
        "--without-mingle",
        "--without-heartbeat",
    ]
