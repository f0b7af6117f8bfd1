"""`memgov up`: starts an instance, supervises its processes, and stops it."""

import argparse
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from types import FrameType

from memgov.home import (
    DEMO_SIGN_IN,
    OWNER_URL,
    ROLES_MADE_FROM,
    SetupError,
    fingerprint,
    home_path,
    read_record,
)
from memgov.operations.local import processes, roles, servers
from memgov.operations.local.folders import HomeFolders, lock_home
from memgov.operations.local.processes import Children, spawn_options

SUMMARY = "Run memgov: database, broker, web server, workers and scheduler, until Ctrl-C."
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=_port, default=8000, help="on 127.0.0.1; 0 takes a free one (default: 8000)"
    )
    parser.add_argument(
        "--demo", action="store_true", help="load a demo tenant, and print its sign-in and API key"
    )


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="memgov up", description=SUMMARY)
    add_arguments(parser)
    options = parser.parse_args(arguments)
    os.umask(0o077)
    # Inherited by `prepare`, which writes to the terminal from a process group of its own.
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    for stop_signal in STOP_SIGNALS:
        # Respect nohup, which ignores SIGHUP.
        if stop_signal != signal.SIGHUP or signal.getsignal(stop_signal) != signal.SIG_IGN:
            signal.signal(stop_signal, _interrupt)
    try:
        # In this order: a killed instance's web server may hold the port until it is ended.
        with lock_home(home_path()) as folders, Children(folders) as children:
            try:
                with _listen(options.port) as listener:
                    _start(folders, children, listener, demo=options.demo)
                    _watch(children)
            finally:
                _ignore_stop_signals()
    except KeyboardInterrupt:
        _print("memgov has stopped.")
    except OSError as error:
        raise SetupError(
            f"Cannot run in {home_path()} ({error}). Check its permissions and free space."
        ) from error


def _start(
    folders: HomeFolders, children: Children, listener: socket.socket, *, demo: bool
) -> None:
    address = "http://{}:{}".format(*listener.getsockname())
    urls = _start_servers(folders, children) | {"MEMGOV_URL": _public_url(folders, address)}
    folders.configure(urls)
    environment = {**os.environ, **urls, "MEMGOV_HOME": str(folders.home)}
    del environment[ROLES_MADE_FROM]
    environment["DJANGO_SETTINGS_MODULE"] = "memgov.settings"

    _print("Preparing the database" + (" and the demo ..." if demo else " ..."))
    prepare = [*processes.PYTHON, "memgov", "prepare", *(["--demo"] if demo else [])]
    if subprocess.run(prepare, env=environment, **spawn_options(signal.SIGTERM)).returncode:
        sys.exit(1)  # `prepare` has printed the error

    web = processes.web(listener, environment)
    for child in (web, *processes.background(folders.home, environment)):
        children.start(child)
    children.wait_until(web, lambda: processes.is_healthy(listener))
    _print_summary(folders, address, demo=demo)


def _public_url(folders: HomeFolders, address: str) -> str:
    """Return MEMGOV_URL from the environment or config.json, or else the listening address."""
    stored = read_record(folders.home / "config.json").get("MEMGOV_URL", "")
    chosen = "" if stored.startswith("http://127.0.0.1:") else stored
    return os.environ.get("MEMGOV_URL") or chosen or address


def _start_servers(folders: HomeFolders, children: Children) -> dict[str, str]:
    """Start each server that the environment does not name, and check each that it does."""
    if given := os.environ.get("DATABASE_URL"):
        database = roles.adopt(given, os.environ.get(OWNER_URL, ""), folders)
    else:
        database = servers.start_postgres(folders, children)
    redis_url = os.environ.get("REDIS_URL")
    redis_url = (
        servers.adopt_redis(redis_url) if redis_url else servers.start_redis(folders, children)
    )
    folders.save(last_used="outside" if given else "embedded")
    return {
        "DATABASE_URL": database.application,
        OWNER_URL: database.owner,
        ROLES_MADE_FROM: fingerprint(given) if given and given != database.application else "",
        "REDIS_URL": redis_url,
    }


def _print_summary(folders: HomeFolders, address: str, *, demo: bool) -> None:
    details = {"Console": f"{address}/", "API docs": f"{address}/api/docs"}
    if demo and (sign_in := read_record(folders.home / DEMO_SIGN_IN)):
        details |= {
            "Sign in": sign_in["email"],
            "Password": sign_in["password"],
            "API key": sign_in["api_key"],
        }
    elif demo:
        details["Sign in"] = "unknown here: `memgov create_tenant SLUG --admin EMAIL` makes another"
    else:
        details["Tenants"] = "`memgov create_tenant SLUG --admin EMAIL` makes one, with an API key"
    details |= {"Home": str(folders.home), "Logs": str(folders.logs)}
    if os.environ.get("DATABASE_URL"):
        details["Database"] = "the server in DATABASE_URL"
    elif folders.state != folders.home:
        details["Database"] = f"{folders.state} (PostgreSQL's account cannot reach the home)"
    if "sockets" in folders.record:
        details["Sockets"] = f"{folders.sockets} (the home's path does not suit a socket)"
    lines = "".join(f"  {name + ':':<10}{value}\n" for name, value in details.items())
    _print(f"\nmemgov is ready at {address}\n\n{lines}\nCtrl-C stops it.")


def _watch(children: Children) -> None:
    while True:
        time.sleep(0.5)
        for child in children.restart_dead():
            _print(f"The {child.name} process ended and was restarted. See {children.log(child)}.")
        children.trim_logs()


def _listen(port: int) -> socket.socket:
    """Bind the port here, so that a busy one fails at once and requests queue during a restart."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise SetupError(
            f"Cannot listen on port {port}: {cause}. Choose another with `memgov up --port N`."
        ) from error


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) <= 65535):
        raise argparse.ArgumentTypeError("a port is a number from 0 to 65535")
    return int(text)


def _interrupt(_signal: int, _frame: FrameType | None) -> None:
    _ignore_stop_signals()
    raise KeyboardInterrupt


def _ignore_stop_signals() -> None:
    """Ignore further signals, so that a second Ctrl-C cannot interrupt the shutdown."""
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, signal.SIG_IGN)


def _print(message: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        sys.stdout.write(message + "\n")
        sys.stdout.flush()
