"""Installs and starts the local PostgreSQL and Redis servers, which listen on Unix sockets only."""

import asyncio
import fcntl
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import psutil
import psycopg
import redis

from memgov.home import SetupError, cache_path
from memgov.operations.local import roles
from memgov.operations.local.folders import (
    HomeFolders,
    chown_to_servers,
    servers_can_access,
    write_for_servers,
)
from memgov.operations.local.processes import Child, Children, is_running, spawn_options

CHANNEL = "conda-forge"
VERSIONS = {"postgresql": "18.6", "pgvector": "0.8.1", "redis-server": "8.8.0"}
SYSTEM_CACHE = Path("/var/cache/memgov")

DATABASE = "memgov"
POSTGRES_ENVIRONMENT = {"LC_ALL": "C", "TZ": "UTC", "PATH": "/usr/bin:/bin"}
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
# Redis keeps nothing on disk.
REDIS_CONFIGURATION = """\
port 0
unixsocket {folder}/redis.sock
unixsocketperm 700
requirepass {password}
dir {folder}
save ""
appendonly no
"""


def program(name: str) -> Path:
    """Return the path of a program such as `postgres` or `pg_dump`, and download it if needed."""
    return installed(VERSIONS) / "bin" / name


def installed(versions: Mapping[str, str]) -> Path:
    """Return the folder that has these package versions, and download them if needed.

    All homes share one cache.
    """
    cache = cache_path() if servers_can_access(cache_path()) else SYSTEM_CACHE
    prefix = cache / ("servers-" + "-".join(versions.values()))
    try:
        if not (prefix / "complete").exists():
            _install_once(prefix, versions)
    except OSError as error:
        raise SetupError(
            f"Cannot install the servers in {cache}: {error.strerror}. "
            "Set MEMGOV_CACHE to a folder that you can write."
        ) from error
    return prefix


def _install_once(prefix: Path, versions: Mapping[str, str]) -> None:
    previous = os.umask(0o022)  # the servers' account must be able to run what root installs
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "servers.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                _report("Waiting for another memgov to download PostgreSQL and Redis ...")
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not (prefix / "complete").exists():
                # A prefix cannot be moved, so an interrupted install is redone in place.
                shutil.rmtree(prefix, ignore_errors=True)
                with TemporaryDirectory(dir=prefix.parent) as downloads:
                    asyncio.run(_download(prefix, versions, Path(downloads)))
                (prefix / "complete").touch()
    finally:
        os.umask(previous)


async def _download(prefix: Path, versions: Mapping[str, str], downloads: Path) -> None:
    import rattler  # slow to load, and needed only on the first start

    wanted = ", ".join(f"{name} {version}" for name, version in versions.items())
    _report(f"Downloading {wanted} (first start only) ...")
    try:
        packages = await rattler.solve(
            [CHANNEL],
            [f"{name}=={version}" for name, version in versions.items()],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(package.size or 0 for package in packages) / 1e6
        _report(f"Installing {len(packages)} packages ({megabytes:.0f} MB) in {prefix} ...")
        await rattler.install(packages, prefix, cache_dir=downloads / "packages")
    except Exception as error:  # rattler's errors have no common base
        cause = str(error).partition("\n")[0]
        raise SetupError(
            f"Cannot download PostgreSQL and Redis from the {CHANNEL} channel ({cause}). "
            "Check the network, or set DATABASE_URL and REDIS_URL to servers of your own."
        ) from error


def _report(progress: str) -> None:
    sys.stderr.write(progress + "\n")


# PostgreSQL


def superuser_url(folders: HomeFolders, database: str = DATABASE) -> str:
    host = quote(str(folders.sockets), safe="")
    return f"postgresql://postgres:{folders.password('superuser')}@{host}:5432/{database}"


def start_postgres(folders: HomeFolders, children: Children, *, durable: bool = True) -> roles.Urls:
    """Start the server, with its database and roles in place."""
    folders.make_socket_folder()
    if not folders.database.exists():
        _initialise(folders, durable=durable)
    settings = SETTINGS | {"unix_socket_directories": str(folders.sockets)}
    if not durable:
        settings |= NOT_DURABLE
    options = [f"--{name}={value}" for name, value in settings.items()]
    server = Child(
        "postgres",
        [program("postgres"), "-D", folders.database, *options],
        POSTGRES_ENVIRONMENT,
        is_server=True,
        stop_signal=signal.SIGINT,  # SIGTERM would wait for every client to leave
        before_start=lambda: _remove_stale_locks(folders),
    )
    children.start(server)
    # It refuses to start until the last backend of a killed server has noticed and gone.
    children.wait_until(server, lambda: _postgres_is_ready(folders), attempts=5)
    with psycopg.connect(superuser_url(folders, "postgres"), autocommit=True) as connection:
        found = connection.execute("SELECT FROM pg_database WHERE datname = %s", [DATABASE])
        if not found.rowcount:
            connection.execute(f"CREATE DATABASE {DATABASE}")
    urls = roles.set_up(superuser_url(folders), folders)
    folders.save(database="made")
    return urls


def _initialise(folders: HomeFolders, *, durable: bool) -> None:
    if "database" in folders.record:
        raise SetupError(
            f"This home's database is missing from {folders.database}. "
            "Put it back, or set MEMGOV_HOME to a new folder to start afresh."
        )
    initdb = program("initdb")
    # Build in a temporary folder and rename it, so that an interrupted start leaves nothing
    # partial.
    temporary = folders.database.with_suffix(".new")
    shutil.rmtree(temporary, ignore_errors=True)
    temporary.mkdir(mode=0o700)
    chown_to_servers(temporary)
    password = folders.sockets / "password"
    write_for_servers(password, folders.password("superuser"))
    options = [
        f"--pgdata={temporary}",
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
            env=POSTGRES_ENVIRONMENT,
            capture_output=True,
            text=True,
            **spawn_options(signal.SIGTERM, is_server=True),
        )
    finally:
        password.unlink()
    if result.returncode:
        cause = " ".join(result.stderr.split())
        raise SetupError(f"Cannot make a database in {folders.state} ({cause}). Try another home.")
    temporary.rename(folders.database)


def _remove_stale_locks(folders: HomeFolders) -> None:
    """Remove the lock files of a server that is gone.

    PostgreSQL mistakes a zombie, or another process with the same pid, for a running server.
    """
    for lock in (folders.database / "postmaster.pid", folders.sockets / ".s.PGSQL.5432.lock"):
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            holder = psutil.Process(int(lock.read_text().partition("\n")[0]))
            if is_running(holder) and str(folders.database) in holder.cmdline():
                continue
        lock.unlink(missing_ok=True)


def _postgres_is_ready(folders: HomeFolders) -> bool:
    address = f"host={folders.sockets} port=5432 user=postgres connect_timeout=2"
    return psycopg.pq.PGconn.ping(address.encode()) == psycopg.pq.Ping.OK


# Redis


def redis_url(folders: HomeFolders) -> str:
    return f"unix://:{folders.password('redis')}@{folders.sockets}/redis.sock"


def start_redis(folders: HomeFolders, children: Children) -> str:
    folders.make_socket_folder()
    # In a file, because any user can read a command line.
    configuration = folders.sockets / "redis.conf"
    write_for_servers(
        configuration,
        REDIS_CONFIGURATION.format(folder=folders.sockets, password=folders.password("redis")),
    )
    server = Child(
        "redis", [program("redis-server"), configuration], {"LC_ALL": "C"}, is_server=True
    )
    children.start(server)
    children.wait_until(server, lambda: _redis_error(redis_url(folders)) is None)
    return redis_url(folders)


def adopt_redis(given_url: str) -> str:
    """Check the URL of an operator's own Redis server, and return it."""
    if not given_url.startswith(("redis://", "rediss://", "unix://")):
        raise SetupError("REDIS_URL must start with redis://, rediss:// or unix://.")
    if failure := _redis_error(given_url):
        raise SetupError(f"Cannot reach Redis ({failure}). Check REDIS_URL.")
    return given_url


def _redis_error(redis_url: str) -> Exception | None:
    try:
        with redis.Redis.from_url(redis_url, socket_timeout=5, socket_connect_timeout=5) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        return error
    return None
