"""Backup and restore on a server that is older than the bundled programs."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import psycopg
import pytest

from memgov.operations.local.folders import chown_to_servers
from memgov.operations.local.processes import spawn_options
from memgov.operations.local.servers import installed
from tests import instances
from tests.operations.local.support import call, contents, eventually, new_key

pytestmark = pytest.mark.slow


@pytest.fixture
def old_server():
    """The superuser's URL, and the programs' folder.

    It is PostgreSQL 15 where `.ci/postgresql-15` has named one. Otherwise it is 16, the oldest for
    which conda-forge has a pgvector that memgov can use.
    """
    prefix = os.environ.get("OLD_POSTGRESQL") or installed(
        {"postgresql": "16.4", "pgvector": "0.7.4"}
    )
    programs, folder = Path(prefix, "bin"), instances.make_home()
    chown_to_servers(folder)
    as_server = spawn_options(signal.SIGINT, is_server=True) | {"cwd": folder}
    options = ["-D", "data", "-U", "postgres", "-E", "UTF8", "--locale=C", "--no-sync"]
    subprocess.run([programs / "initdb", *options], check=True, capture_output=True, **as_server)
    options = ["-D", "data", "-k", folder, "--listen_addresses=", "--fsync=off"]
    server = subprocess.Popen(
        [programs / "postgres", *options], stderr=subprocess.DEVNULL, **as_server
    )
    url = f"postgresql://postgres@{str(folder).replace('/', '%2F')}:5432/postgres"
    try:
        eventually(lambda: psycopg.pq.PGconn.ping(url.encode()) == psycopg.pq.Ping.OK)
        yield url, programs
    finally:
        server.send_signal(signal.SIGINT)
        server.wait()
        shutil.rmtree(folder)


def test_a_backup_restores_with_the_bundled_programs_and_with_the_servers_own(old_server, tmp_path):
    url, programs = old_server
    with instances.Instance(environment={"DATABASE_URL": url}) as instance:
        key, paths = new_key(instance), {"bundled": str(tmp_path), "own": str(programs)}
        call(instance, key, "memories", {"content": "Likes rye", "subject": "bob"})
        for name, path in paths.items():
            instance.environment["PATH"] = path
            instance.run("backup", tmp_path / name)
        call(instance, key, "memories", {"content": "Too late", "subject": "bob"})
        instance.stop()
        for backup, path in (("bundled", "own"), ("own", "own"), ("bundled", "bundled")):
            instance.environment["PATH"] = paths[path]
            assert instance.run_json("restore", tmp_path / backup)["tenants"] == 1
        instance.environment["PATH"] = os.environ["PATH"]
        assert contents(instance.start(), key) == ["Likes rye"]
        assert call(instance, key, "search", {"query": "rye", "subject": "bob"})["results"]
