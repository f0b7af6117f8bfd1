"""Installs mem0 apart from memgov, and drives it."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.search_vectors import cached_embeddings
from memgov.home import cache_path

VERSION = "2.2.1"
REQUIREMENTS = [
    f"mem0ai=={VERSION}",
    "fastembed==0.10.0",
    "psycopg[binary,pool]",
    "matplotlib",
    "gunicorn",
]


def peer_python() -> Path:
    """The interpreter of the environment that has mem0, and matplotlib for the chart."""
    folder = cache_path() / "benchmarks" / f"mem0-{VERSION}"
    python, uv = folder / "bin" / "python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, *REQUIREMENTS], check=True)
    return python


class Mem0:
    def __init__(self, process: subprocess.Popen[str], folder: Path, port: int) -> None:
        self._port = port
        self._process = process
        self._folder = folder

    def call(self, name: str, **arguments: Any) -> Any:
        print(json.dumps([name, arguments]), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer:
            raise RuntimeError(f"mem0 failed in {name}.")
        return json.loads(answer)

    def search_over_http(self, collection: str, questions: Any) -> list[tuple[float, list[str]]]:
        answers = []
        with closing(HTTPConnection("127.0.0.1", self._port)) as connection:
            for question in questions:
                start, asked = time.perf_counter(), {n: question[n] for n in ("query", "subject")}
                connection.request(
                    "POST", "/", json.dumps({"collection": collection, **asked}).encode()
                )
                found = json.load(connection.getresponse())["results"]
                answers.append((time.perf_counter() - start, [each["id"] for each in found]))
        return answers

    def preload(self, collection: str, subject: str, texts: list[str]) -> None:
        vectors = self._folder / "vectors.npy"
        np.save(vectors, cached_embeddings(texts))
        self.call(
            "preload", collection=collection, subject=subject, texts=texts, vectors=str(vectors)
        )


@contextmanager
def running_mem0(database_url: str) -> Iterator[Mem0]:
    command = [peer_python(), Path(__file__).with_name("search_mem0_worker.py")]
    with tempfile.TemporaryDirectory() as folder:
        environment = {
            **os.environ,
            "BENCHMARK_DATABASE_URL": database_url,
            "FASTEMBED_CACHE_PATH": str(cache_path() / "benchmarks" / "fastembed"),
            "MEM0_DIR": folder,
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        listener = socket.create_server(("127.0.0.1", 0))
        gunicorn = [
            *(command[0], "-m", "gunicorn", "search_mem0_worker", f"--chdir={command[1].parent}"),
            *("--threads=4", "--timeout=0", "--no-control-socket", "--log-level=warning"),
            f"--bind=fd://{listener.fileno()}",
        ]
        with (
            listener,
            subprocess.Popen(command, env=environment, text=True, **pipes) as process,
            subprocess.Popen(gunicorn, env=environment, pass_fds=[listener.fileno()]) as server,
        ):
            try:
                yield Mem0(process, Path(folder), listener.getsockname()[1])
            finally:
                server.terminate()
