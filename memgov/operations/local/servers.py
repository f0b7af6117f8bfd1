"""The embedded PostgreSQL server. It listens on a Unix socket only."""

import shutil
import signal
import subprocess
from contextlib import suppress
from urllib.parse import quote

import psutil
import psycopg

from memgov.home import SetupError
from memgov.operations.local import roles
from memgov.operations.local.accounts import hand_to_servers, write_for_servers
from memgov.operations.local.folders import Layout
from memgov.operations.local.processes import Child, Children, is_running, spawn_options
from memgov.operations.local.programs import program

DATABASE = "memgov"
ENVIRONMENT = {"LC_ALL": "C", "TZ": "UTC", "PATH": "/usr/bin:/bin"}
SETTINGS = {
    "listen_addresses": "",
    "unix_socket_permissions": "0700",
    "shared_buffers": "256MB",
    "work_mem": "16MB",
    "random_page_cost": "1.1",
    "jit": "off",  # compiling takes longer than any of memgov's queries
    "wal_recycle": "off",  # a recycled segment keeps erased rows
    # Even the first line of an error can quote a value, and "log" ranks above "error".
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_statement": "none",
    "log_parameter_max_length": "0",
    "log_parameter_max_length_on_error": "0",
    "log_checkpoints": "off",
}
NOT_DURABLE = {"fsync": "off", "synchronous_commit": "off", "full_page_writes": "off"}


def superuser_url(layout: Layout, database: str = DATABASE) -> str:
    host = quote(str(layout.sockets), safe="")
    return f"postgresql://postgres:{layout.password('superuser')}@{host}:5432/{database}"


def start_postgres(layout: Layout, children: Children, *, durable: bool = True) -> roles.Urls:
    """Start the server, with its database and roles in place."""
    layout.make_socket_folder()
    if not layout.database.exists():
        _initialise(layout, durable=durable)
    settings = SETTINGS | {"unix_socket_directories": str(layout.sockets)}
    if not durable:
        settings |= NOT_DURABLE
    options = [f"--{name}={value}" for name, value in settings.items()]
    server = Child(
        "postgres",
        [program("postgres"), "-D", layout.database, *options],
        ENVIRONMENT,
        is_server=True,
        stop_signal=signal.SIGINT,  # SIGTERM would wait for every client to leave
        before_start=lambda: _remove_stale_locks(layout),
    )
    children.start(server)
    # It refuses to start until the last backend of a killed server has noticed and gone.
    children.wait_until(server, lambda: _answers(layout), attempts=5)
    with psycopg.connect(superuser_url(layout, "postgres"), autocommit=True) as connection:
        found = connection.execute("SELECT FROM pg_database WHERE datname = %s", [DATABASE])
        if not found.rowcount:
            connection.execute(f"CREATE DATABASE {DATABASE}")
    urls = roles.set_up(superuser_url(layout), layout)
    layout.note(database="made")
    return urls


def _initialise(layout: Layout, *, durable: bool) -> None:
    if "database" in layout.record:
        raise SetupError(
            f"This home's database is missing from {layout.database}. "
            "Put it back, or set MEMGOV_HOME to a new folder to start afresh."
        )
    initdb = program("initdb")
    # Built aside and renamed, so that an interrupted first start leaves no half of a database.
    draft = layout.database.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    hand_to_servers(draft)
    password = layout.sockets / "password"
    write_for_servers(password, layout.password("superuser"))
    options = [
        f"--pgdata={draft}",
        f"--pwfile={password}",
        "--username=postgres",
        "--auth=scram-sha-256",
        "--encoding=UTF8",
        "--locale=C",
        "--locale-provider=builtin",
        "--builtin-locale=C.UTF-8",
        *([] if durable else ["--no-sync"]),
    ]
    try:
        result = subprocess.run(
            [initdb, *options],
            env=ENVIRONMENT,
            capture_output=True,
            text=True,
            **spawn_options(signal.SIGTERM, is_server=True),
        )
    finally:
        password.unlink()
    if result.returncode:
        cause = " ".join(result.stderr.split())
        raise SetupError(f"Cannot make a database in {layout.state} ({cause}). Try another home.")
    draft.rename(layout.database)


def _remove_stale_locks(layout: Layout) -> None:
    """PostgreSQL takes a zombie, or a stranger with its old number, for a running server."""
    for lock in (layout.database / "postmaster.pid", layout.sockets / ".s.PGSQL.5432.lock"):
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            holder = psutil.Process(int(lock.read_text().partition("\n")[0]))
            if is_running(holder) and str(layout.database) in holder.cmdline():
                continue
        lock.unlink(missing_ok=True)


def _answers(layout: Layout) -> bool:
    address = f"host={layout.sockets} port=5432 user=postgres connect_timeout=2"
    return psycopg.pq.PGconn.ping(address.encode()) == psycopg.pq.Ping.OK
