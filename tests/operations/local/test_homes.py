import shutil
import subprocess
import sys

import psutil
import psycopg
import pytest

from memgov.home import SetupError, configuration, read_record, write_record
from memgov.operations.local import processes, servers
from memgov.operations.local.folders import HomeInUseError, lock_home
from memgov.operations.local.offline_database import client_program, database_only
from memgov.operations.local.processes import Child, Children
from tests import instances

SLEEP = [sys.executable, "-c", "import time; time.sleep(120)"]


@pytest.fixture
def home(monkeypatch):
    path = instances.make_home()
    monkeypatch.setenv("MEMGOV_HOME", str(path))
    yield path
    instances.remove_home(path)


def test_secrets_are_made_once_and_an_operators_entries_stay(home):
    write_record(home / "config.json", {"MEMGOV_EMAIL_HOST": "mail.example.com"})
    with lock_home(home) as layout:
        layout.configure({"REDIS_URL": "redis://one"})
        first = configuration()
        layout.configure({"REDIS_URL": "redis://two"})
    assert configuration() == first | {"REDIS_URL": "redis://two"}
    assert first["MEMGOV_EMAIL_HOST"] == "mail.example.com"
    assert first["MEMGOV_MASTER_KEY"] != first["MEMGOV_SECRET_KEY"]


def test_a_master_key_from_the_environment_is_not_written_down(home, monkeypatch):
    monkeypatch.setenv("MEMGOV_MASTER_KEY", "kept in a vault")
    with lock_home(home) as layout:
        layout.configure({})
    assert "MEMGOV_MASTER_KEY" not in read_record(home / "config.json")


def test_a_leftover_process_is_stopped_but_not_another_with_the_same_pid(home):
    with subprocess.Popen(SLEEP) as leftover, subprocess.Popen(SLEEP) as stranger:
        born = round(psutil.Process(leftover.pid).create_time())
        record = {"web": f"{leftover.pid} {born} 15", "beat": f"{stranger.pid} {born - 3600} 15"}
        write_record(home / "processes.json", record)
        with lock_home(home) as layout, Children(layout):
            survivors = [process for process in (leftover, stranger) if process.poll() is None]
        stranger.kill()
        leftover.kill()
    assert survivors == [stranger]


def test_a_child_that_ignores_the_request_to_stop_is_killed(home, monkeypatch):
    monkeypatch.setattr(processes, "STOP_SECONDS", 0.5)
    stubborn = Child("stubborn", ["/bin/sh", "-c", "trap '' TERM; echo deaf; sleep 120"], {})
    with lock_home(home) as layout, Children(layout) as children:
        children.start(stubborn)
        children.wait_until(stubborn, lambda: "deaf" in children.log(stubborn).read_text())
    assert stubborn.process.returncode == -9


def test_a_log_that_grows_too_large_is_rotated(home, monkeypatch):
    monkeypatch.setattr(processes, "LOG_BYTES", 4)
    talker = Child("talker", ["/bin/sh", "-c", "echo chatter"], {})
    with lock_home(home) as layout, Children(layout) as children:
        children.start(talker)
        talker.process.wait()
        children.trim_logs()
    assert (home / "logs/talker.log").read_text() == ""
    assert (home / "logs/talker.log.1").read_text() == "chatter\n"


def test_the_database_of_a_stopped_home_runs_alone_and_can_be_dumped(home):
    with database_only() as urls:
        with psycopg.connect(urls.owner) as connection:
            connection.execute("CREATE TABLE kept AS SELECT 'zebra' AS word")
        assert b"zebra" in subprocess.check_output([client_program("pg_dump"), urls.owner])
        assert list(read_record(home / "processes.json")) == ["postgres"]
        with pytest.raises(HomeInUseError), lock_home(home):
            pass
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(urls.owner)


def test_a_lost_database_is_reported_and_not_replaced_by_an_empty_one(home):
    with lock_home(home) as layout, Children(layout) as children:
        servers.start_postgres(layout, children, durable=False)
    shutil.rmtree(layout.database)
    with pytest.raises(SetupError, match="database is missing"), database_only():
        pass
