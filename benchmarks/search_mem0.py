"""Installs mem0 apart from memgov, and drives it."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.search_vectors import cached_embeddings
from memgov.home import cache_path

VERSION = "2.2.1"
REQUIREMENTS = [f"mem0ai=={VERSION}", "fastembed==0.10.0", "psycopg[binary,pool]", "matplotlib"]


def peer_python() -> Path:
    """The interpreter of the environment that has mem0, and matplotlib for the chart."""
    folder = cache_path() / "benchmarks" / f"mem0-{VERSION}"
    python, uv = folder / "bin" / "python", [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--python", python, *REQUIREMENTS], check=True)
    return python


class Mem0:
    def __init__(self, process: subprocess.Popen[str], folder: Path) -> None:
        self._process = process
        self._folder = folder

    def call(self, name: str, **arguments: Any) -> Any:
        print(json.dumps([name, arguments]), file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer:
            raise RuntimeError(f"mem0 failed in {name}.")
        return json.loads(answer)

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
        with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
            yield Mem0(process, Path(folder))
