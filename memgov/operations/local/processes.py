"""Starts, watches and stops child processes: the web server, the workers and the scheduler."""

import ctypes
import http.client
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import psutil

from memgov.home import OWNER_URL, SetupError, has_media_extra, read_record, write_record
from memgov.operations.local.folders import HomeFolders, server_account

START_SECONDS = 300  # PostgreSQL may have WAL to replay
STOP_SECONDS = 20
LOG_BYTES = 20_000_000
PR_SET_PDEATHSIG = 1

PYTHON = (sys.executable, "-P", "-m")  # -P: nothing in the current folder shadows a package
CELERY = (*PYTHON, "celery", "--app=memgov.celery", "--quiet")
# When the cores are busy, requests come before sweeps.
WORKER_NICENESS = 7


@dataclass
class Child:
    """A child process and how to start and stop it."""

    name: str
    command: Sequence[str | Path]
    environment: Mapping[str, str]
    is_server: bool = False  # runs unprivileged, and stops after its clients
    stop_signal: signal.Signals = signal.SIGTERM
    descriptors: Sequence[int] = ()
    niceness: int = 0
    before_start: Callable[[], None] = lambda: None
    process: subprocess.Popen[bytes] = field(init=False)
    started_at: float = field(init=False)


def spawn_options(stop_signal: signal.Signals, *, is_server: bool = False) -> dict[str, Any]:
    """Return Popen's options for a child that does not receive Ctrl-C and ends with its parent."""
    # A group, not a session: Linux shares the CPU equally among sessions, whatever their niceness.
    options: dict[str, Any] = {"process_group": 0, "stdin": subprocess.DEVNULL}
    if sys.platform == "linux":
        prctl = ctypes.CDLL(None).prctl
        options["preexec_fn"] = lambda: prctl(PR_SET_PDEATHSIG, int(stop_signal))
    if is_server:
        options["cwd"] = "/"
        if account := server_account():
            options |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    return options


class Children:
    """Supervises the child processes of a locked home.

    On entry it stops the processes that a killed instance left running.
    """

    def __init__(self, folders: HomeFolders) -> None:
        self._logs = folders.logs
        self._record = folders.home / "processes.json"
        self._children: dict[str, Child] = {}
        self._recorded: dict[str, str] = {}

    def __enter__(self) -> Self:
        leftovers = []
        for entry in read_record(self._record).values():
            pid, create_time, stop_signal = map(int, entry.split())
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                # The pid may have been reused by another process.
                if abs(process.create_time() - create_time) < 2:
                    leftovers.append((process, signal.Signals(stop_signal)))
        _stop(leftovers)
        return self

    def __exit__(self, *_: object) -> None:
        for stopping_servers in (False, True):
            _stop(
                (psutil.Process(child.process.pid), child.stop_signal)
                for child in self._children.values()
                if child.is_server == stopping_servers and child.process.poll() is None
            )
        for child in self._children.values():
            child.process.wait()
            _kill_group(child)
        self._record.unlink(missing_ok=True)

    def log(self, child: Child) -> Path:
        return self._logs / f"{child.name}.log"

    def start(self, child: Child) -> None:
        child.before_start()
        self.log(child).touch(mode=0o600)
        nice = ["nice", "-n", str(child.niceness)] if child.niceness else []
        with self.log(child).open("ab") as log:
            child.process = subprocess.Popen(
                [*nice, *child.command],
                env=child.environment,
                stdout=log,
                stderr=log,
                pass_fds=child.descriptors,
                **spawn_options(child.stop_signal, is_server=child.is_server),
            )
        child.started_at = time.monotonic()
        self._children[child.name] = child
        create_time = round(psutil.Process(child.process.pid).create_time())
        self._recorded[child.name] = f"{child.process.pid} {create_time} {child.stop_signal.value}"
        with suppress(OSError):  # the disk may be full; only a start after `kill -9` reads it
            write_record(self._record, self._recorded)

    def wait_until(self, child: Child, is_ready: Callable[[], bool], *, attempts: int = 1) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if child.process.poll() is not None:
                attempts -= 1
                if not attempts:
                    raise SetupError(f"The {child.name} process ended. See {self.log(child)}.")
                time.sleep(1)
                self.start(child)
            if time.monotonic() > deadline:
                raise SetupError(f"The {child.name} process is not ready. See {self.log(child)}.")
            time.sleep(0.05)

    def restart_dead(self) -> list[Child]:
        """Start again each child that has ended, but none more often than every five seconds."""
        dead = [
            child
            for child in self._children.values()
            if child.process.poll() is not None and time.monotonic() - child.started_at > 5
        ]
        restarted = []
        for child in dead:
            _kill_group(child)
            child.started_at = time.monotonic()
            with suppress(OSError):  # out of memory or disk: keep the others running and retry
                self.start(child)
                restarted.append(child)
        return restarted

    def trim_logs(self) -> None:
        for log in map(self.log, self._children.values()):
            with suppress(OSError):  # a removed log or a full disk must not end the instance
                if log.stat().st_size > LOG_BYTES:
                    # The child holds the file open for appending, so it is emptied, not renamed.
                    log.with_suffix(".log.1").write_bytes(log.read_bytes())
                    os.truncate(log, 0)


def is_running(process: psutil.Process) -> bool:
    """Return whether the process is alive.

    A zombie counts as dead, because in a container it may never be reaped.
    """
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _kill_group(child: Child) -> None:
    """Kill the workers that a dead child left behind."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.process.pid, signal.SIGKILL)


def _stop(leaders: Iterable[tuple[psutil.Process, signal.Signals]]) -> None:
    """Signal each process, then kill it and its descendants if they outlast STOP_SECONDS."""
    processes_to_stop: list[psutil.Process] = []
    for leader, stop_signal in leaders:
        with suppress(psutil.NoSuchProcess):
            processes_to_stop += [leader, *leader.children(recursive=True)]
            leader.send_signal(stop_signal)
    _wait(processes_to_stop)
    for process in filter(is_running, processes_to_stop):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    _wait(processes_to_stop)


def _wait(processes: list[psutil.Process]) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    while any(map(is_running, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)


# memgov's own processes


def web(listener: socket.socket, environment: Mapping[str, str]) -> Child:
    options = ["--config=python:memgov.operations.gunicorn", f"--bind=fd://{listener.fileno()}"]
    return Child(
        "web",
        [*PYTHON, "gunicorn", *options],
        {name: value for name, value in environment.items() if name != OWNER_URL},
        descriptors=[listener.fileno()],
    )


def background(home: Path, environment: Mapping[str, str]) -> list[Child]:
    """Return the workers and the scheduler."""
    # Django's checks import every page, and `prepare` has run them.
    environment = {**environment, "CELERY_SKIP_CHECKS": "1"}
    beat = [*CELERY, "beat", f"--schedule={home / 'beat-schedule'}", "--loglevel=WARNING"]
    reader = _worker("media", concurrency=1)
    media = Child("media-worker", reader, environment, niceness=WORKER_NICENESS)
    return [
        Child("worker", _worker("default", concurrency=2), environment, niceness=WORKER_NICENESS),
        # A worker of its own, so that no sweep delays an erasure.
        Child("erasure-worker", _worker("erasure", concurrency=1), environment),
        *([media] if has_media_extra() else []),
        Child("beat", beat, environment),
    ]


def is_healthy(listener: socket.socket) -> bool:
    host, port = listener.getsockname()
    try:
        with closing(http.client.HTTPConnection(host, port, timeout=10)) as client:
            client.request("GET", "/healthz")
            # Accept any status below 500: MEMGOV_ALLOWED_HOSTS may not include loopback.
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
