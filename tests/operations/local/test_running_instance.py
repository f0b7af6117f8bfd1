"""Tests that share one running instance."""

import subprocess
import sys

import httpx
import psutil
import pytest

from tests.instances import Instance
from tests.operations.local.support import (
    call,
    child,
    contents,
    descendants,
    error_line,
    new_key,
    sweep_through_the_worker,
)


@pytest.fixture(scope="module")
def running():
    with Instance() as instance:
        yield instance


def test_a_key_from_the_command_line_reaches_the_api_and_the_worker(running):
    key = new_key(running)
    call(running, key, "memories", {"content": "Prefers aisle seats"})
    assert contents(running, key) == ["Prefers aisle seats"]
    sweep_through_the_worker(running, key)
    assert not any("aisle" in log.read_text() for log in (running.home / "logs").iterdir())


def test_the_web_port_on_loopback_is_all_that_listens(running):
    ours = {process.pid for process in descendants(running)}
    listening = {
        f"http://{socket.laddr.ip}:{socket.laddr.port}"
        for socket in psutil.net_connections()
        if socket.pid in ours and socket.status == psutil.CONN_LISTEN
    }
    assert listening <= {running.url}
    assert running.url.startswith("http://127.0.0.1:")
    assert httpx.get(f"{running.url}/healthz").status_code == 200


@pytest.mark.parametrize("name", ["config.json", "servers.json", "logs", "postgres", "run"])
def test_secrets_and_data_are_closed_to_other_users(running, name):
    assert (running.home / name).stat().st_mode & 0o077 == 0


def test_the_web_process_has_the_owners_url_in_neither_environment_nor_settings(running):
    owner_url = running.configuration["MEMGOV_OWNER_DATABASE_URL"]
    password = owner_url.partition("@")[0].rpartition(":")[2]
    environment = child(running, "web").environ()
    assert environment["DATABASE_URL"] == running.configuration["DATABASE_URL"]
    assert password not in str(environment)
    script = "import memgov.wsgi, memgov.settings; print(vars(memgov.settings))"
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert "memgov_app" in output
    assert password not in output


def test_erasures_have_a_worker_of_their_own(running):
    assert "--queues=erasure" in child(running, "erasure-worker").cmdline()
    assert "--queues=default" in child(running, "worker").cmdline()


def test_a_second_up_on_the_same_home_is_refused_and_harms_nothing(running):
    line = error_line(running, "up", "--port", "0")
    assert f"already running in {running.home} (process {running.process.pid})" in line
    assert httpx.get(f"{running.url}/healthz").status_code == 200


def test_migrate_uses_the_owner_by_itself(running):
    running.run("migrate", "sessions", "zero")
    assert "Applying sessions.0001_initial... OK" in running.run("migrate").stdout
