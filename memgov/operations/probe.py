"""`python -m memgov.operations.probe PROCESS`: a health check that does not load Django."""

import socket
import sys
import time
from contextlib import closing
from http.client import HTTPConnection

from memgov.home import celery_broker_url, configuration, home_path

TIMEOUT_SECONDS = 10
# Beat saves its schedule every three minutes, as long as it sends tasks.
MAX_BEAT_SILENCE_SECONDS = 300


def _web() -> bool:
    port = configuration().get("MEMGOV_BIND", "").rpartition(":")[2] or "8000"
    with closing(HTTPConnection("127.0.0.1", int(port), timeout=TIMEOUT_SECONDS)) as client:
        client.request("GET", "/healthz")
        return client.getresponse().status == 200


def _beat() -> bool:
    saved = [file.stat().st_mtime for file in home_path().glob("beat-schedule*")]
    return time.time() - max(saved, default=0) < MAX_BEAT_SILENCE_SECONDS


def _worker(process: str) -> bool:
    from celery import Celery

    queue = process.removesuffix("worker").removesuffix("-") or "default"
    control = Celery(broker=celery_broker_url(configuration()["REDIS_URL"])).control
    return bool(control.ping([f"{queue}@{socket.gethostname()}"], timeout=TIMEOUT_SECONDS))


def is_alive(process: str) -> bool:
    return _web() if process == "web" else _beat() if process == "beat" else _worker(process)


if __name__ == "__main__":
    sys.exit(0 if is_alive(sys.argv[1]) else f"{sys.argv[1]} does not answer.")
