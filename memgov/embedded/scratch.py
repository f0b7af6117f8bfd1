"""Throw-away homes for tests and benchmarks: bare servers, or a whole `memgov up`."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from memgov.embedded import broker, postgres, roles
from memgov.embedded.layout import Layout, claim
from memgov.embedded.processes import START_SECONDS, Children, spawn_options
from memgov.home import OWNER_URL, read_record

# What would lead a throw-away instance to somebody's real one.
INSTANCE_SETTINGS = (
    "DATABASE_URL",
    "REDIS_URL",
    OWNER_URL,
    "MEMGOV_URL",
    "MEMGOV_MASTER_KEY",
    "MEMGOV_SECRET_KEY",
    "MEMGOV_ALLOWED_HOSTS",
)


def make_home() -> Path:
    home = Path(tempfile.mkdtemp(prefix="memgov-")).resolve()
    home.chmod(0o711)  # lets the servers' account through, when root runs them
    return home


def remove_home(home: Path) -> None:
    """Remove the home, and the folders that it keeps elsewhere."""
    record = read_record(home / "servers.json")
    for folder in (record.get("state"), record.get("sockets"), home):
        if folder:
            shutil.rmtree(folder, ignore_errors=True)


def enter_new_home() -> Path:
    """Point this process at a new home. Call it before Django reads its settings."""
    for name in INSTANCE_SETTINGS:
        os.environ.pop(name, None)
    layout = Layout.of(make_home())
    urls = roles.urls_beside(postgres.superuser_url(layout), layout, postgres.DATABASE)
    layout.configure(
        {"DATABASE_URL": urls.application, OWNER_URL: urls.owner, "REDIS_URL": broker.url(layout)}
    )
    os.environ["MEMGOV_HOME"] = str(layout.home)
    return layout.home


@contextmanager
def running_servers(home: Path, *, durable: bool) -> Iterator[Layout]:
    """PostgreSQL and Redis, with the roles but no tables."""
    with claim(home) as layout, Children(layout) as children:
        postgres.start(layout, children, durable=durable)
        broker.start(layout, children)
        yield layout


class Instance:
    """A real `memgov up` on a free port. As a context manager it starts, stops and cleans up."""

    def __init__(
        self,
        *arguments: str,
        home: Path | None = None,
        environment: Mapping[str, str] | None = None,
        command: Sequence[str | Path] = (sys.executable, "-P", "-m", "memgov"),
    ) -> None:
        self.home = home or make_home()
        self.url = ""
        self.environment = {
            **{name: value for name, value in os.environ.items() if name not in INSTANCE_SETTINGS},
            "MEMGOV_HOME": str(self.home),
            **(environment or {}),
        }
        self._arguments = arguments
        self._command = command
        self._scratch = Path(tempfile.mkdtemp(prefix="memgov-output-"))
        self.process: subprocess.Popen[bytes]

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.remove()
            raise

    def __exit__(self, *_: object) -> None:
        self.remove()

    @property
    def output(self) -> str:
        """All that the latest `memgov up` has printed."""
        return (self._scratch / "output").read_text()

    @property
    def configuration(self) -> dict[str, str]:
        return read_record(self.home / "config.json")

    def launch(self) -> None:
        """Start without waiting. The port of an earlier start is used again."""
        port = self.url.rpartition(":")[2] or "0"
        with (self._scratch / "output").open("wb") as output:
            self.process = subprocess.Popen(
                [*self._command, "up", "--port", port, *self._arguments],
                env=self.environment,
                cwd=self._scratch,
                stdout=output,
                stderr=output,
                # As if from a terminal of its own, so that niceness ranks only its own processes.
                **spawn_options(signal.SIGTERM)
                | {"process_group": None, "start_new_session": True},
            )

    def wait_until_ready(self) -> Self:
        deadline = time.monotonic() + START_SECONDS
        while not (ready := re.search(r"memgov is ready at (\S+)\n.*Ctrl-C", self.output, re.S)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"memgov up did not start:\n{self.output}{self.log_tails()}")
            time.sleep(0.1)
        self.url = ready[1]
        return self

    def start(self) -> Self:
        self.launch()
        return self.wait_until_ready()

    def stop(self, stop_signal: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(stop_signal)
        return self.process.wait(timeout=120)

    def remove(self) -> None:
        if hasattr(self, "process"):
            self.stop()
        remove_home(self.home)
        shutil.rmtree(self._scratch, ignore_errors=True)

    def run(self, *arguments: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Run a memgov command against this home."""
        result = subprocess.run(
            [*self._command, *arguments], env=self.environment, capture_output=True, text=True
        )
        if check and result.returncode:
            raise RuntimeError(f"memgov {arguments[0]} failed:\n{result.stdout}{result.stderr}")
        return result

    def run_json(self, *arguments: str | Path) -> Any:
        return json.loads(self.run(*arguments, "--json").stdout)

    def log_tails(self) -> str:
        logs = sorted((self.home / "logs").glob("*.log"))
        return "".join(f"\n--- {log.name}\n{log.read_text()[-2000:]}" for log in logs)
