"""Throw-away homes for tests and benchmarks: bare servers, or a whole `memgov up`."""

import atexit
import fcntl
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
from functools import cache
from pathlib import Path
from typing import Any, Self

from memgov.home import OWNER_URL, read_record, write_record
from memgov.operations.local import roles, servers
from memgov.operations.local.folders import HomeFolders, lock_home
from memgov.operations.local.processes import START_SECONDS, Children, spawn_options
from tests.operations.local.support import eventually

__all__ = ["Instance", "eventually", "mem0_python", "run_example"]

ROOT = Path(__file__).parent.parent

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


def _configure(home: Path) -> None:
    layout = HomeFolders.of(home)
    urls = roles.role_urls(servers.superuser_url(layout), layout, servers.DATABASE)
    layout.configure(
        {
            "DATABASE_URL": urls.application,
            OWNER_URL: urls.owner,
            "REDIS_URL": servers.redis_url(layout),
        }
    )


@cache
def _template() -> Path:
    """The home whose database is copied. pytest-xdist's workers inherit their parent's."""
    if "MEMGOV_TEST_TEMPLATE" not in os.environ:
        os.environ["MEMGOV_TEST_TEMPLATE"] = str(home := make_home())
        atexit.register(remove_home, home)
        _configure(home)
    return Path(os.environ["MEMGOV_TEST_TEMPLATE"])


def _share_passwords(home: Path) -> None:
    record = HomeFolders.of(_template()).record
    write_record(home / "servers.json", {k: v for k, v in record.items() if "password" in k})


def copy_migrated_database(home: Path) -> None:
    """Give a home a database with tables but no keys. Migrating is most of a first start."""
    template = _template()
    with (template / "template.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done := template / "migrated").exists():
            with running_servers(template, durable=False):
                migrator = Instance(home=template)
                migrator.run("migrate")
                migrator.remove_output()
            done.touch()
    # Unlike shutil, cp keeps the owner, which is another account when root runs the tests.
    subprocess.run(
        ["cp", "-a", HomeFolders.of(template).database, HomeFolders.of(home).database], check=True
    )


def enter_new_home() -> Path:
    """Point this process at a new home. Call it before Django reads its settings."""
    for name in INSTANCE_SETTINGS:
        os.environ.pop(name, None)
    _share_passwords(home := make_home())
    _configure(home)
    os.environ["MEMGOV_HOME"] = str(home)
    return home


@contextmanager
def running_servers(home: Path, *, durable: bool) -> Iterator[HomeFolders]:
    """PostgreSQL and Redis, with the roles but no tables."""
    with lock_home(home) as layout, Children(layout) as children:
        servers.start_postgres(layout, children, durable=durable)
        servers.start_redis(layout, children)
        yield layout


class Instance:
    """A real `memgov up` on a free port.

    As a context manager it starts, from a migrated database if its home is new, stops and cleans
    up. To test a first start, call `start` and `remove` yourself.
    """

    def __init__(
        self,
        *arguments: str,
        home: Path | None = None,
        environment: Mapping[str, str] | None = None,
        command: Sequence[str | Path] = (sys.executable, "-P", "-m", "memgov"),
    ) -> None:
        self.home = home or make_home()
        self._is_new = home is None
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
            if self._is_new and "DATABASE_URL" not in self.environment:
                _share_passwords(self.home)
                copy_migrated_database(self.home)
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
        # The database and the demo are prepared before the processes get their own time to start.
        deadline = time.monotonic() + 2 * START_SECONDS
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
        self.remove_output()

    def remove_output(self) -> None:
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


def mem0_python():
    """The interpreter that has mem0's client, whose pins keep it out of memgov's environment."""
    python = ROOT / ".venv/mem0/bin/python"
    assert python.exists(), "Run `make test-slow`, which installs mem0's client."
    return python


def run_example(instance, python, script, *arguments, **environment):
    """Run a script against the instance, with telemetry off, and return what it printed."""
    quiet = {"MEM0_TELEMETRY": "false", "LANGSMITH_TRACING_V2": "false"}
    with tempfile.TemporaryDirectory() as folder:
        given = {"MEMGOV_URL": instance.url, "MEM0_DIR": folder}
        done = subprocess.run(
            [python, ROOT / script, *arguments],
            env=instance.environment | given | quiet | environment,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stderr
    return done.stdout
