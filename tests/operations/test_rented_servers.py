"""PostgreSQL and Redis as hosts rent them out, and commands whose surroundings fail."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import psycopg
import pytest
import redis

from memgov.home import OWNER_URL, SUPERUSER_URL, SetupError
from memgov.operations import doctor
from memgov.operations.local import roles
from memgov.operations.local import servers as local_servers
from memgov.operations.local.processes import spawn_options
from tests.instances import Instance, eventually, make_home, run_example

ROLES = ("rented_admin", "rented_app", "rented_owner")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(port, *command, **options):
    def is_listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet, **options) as process:
        try:
            eventually(is_listening)
            yield
        finally:
            process.kill()


@contextmanager
def pooler(server, role):
    """Run PgBouncer in transaction mode for one role, whose login is `role.project` there."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "Install pgbouncer."
    port, config = free_port(), make_home() / "pgbouncer.ini"
    config.write_text(
        f"[databases]\nrented = host={server.host} port={server.port} user={role} password=pw\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
    )
    config.chmod(0o644)
    with serving(port, program, config, **spawn_options(signal.SIGKILL, is_server=True)):
        yield f"postgresql://{role}.project:pw@127.0.0.1:{port}/rented"
    shutil.rmtree(config.parent)


@pytest.fixture
def rented(servers, superuser_connection):
    """The pooled URLs of ROLES. Only the first exists, and it is no superuser."""
    run = superuser_connection.execute
    run("CREATE ROLE rented_admin LOGIN CREATEROLE BYPASSRLS PASSWORD 'pw'")
    run("CREATE DATABASE rented OWNER rented_admin")
    with psycopg.connect(local_servers.superuser_url(servers, "rented")) as database:
        database.execute("CREATE SCHEMA extensions AUTHORIZATION rented_admin")
        database.execute("CREATE EXTENSION vector SCHEMA extensions")
    with ExitStack() as stack:
        yield [stack.enter_context(pooler(superuser_connection.info, role)) for role in ROLES]
    run("DROP DATABASE rented WITH (FORCE)")
    run(f"DROP ROLE IF EXISTS {', '.join(reversed(ROLES))}")


@pytest.mark.slow
def test_memgov_sets_up_and_runs_on_a_rented_server_behind_pgbouncer(rented, tmp_path):
    admin, application, owner = rented
    assert "pg_checkpoint" in roles.set_up_as_given(admin, roles.Urls(application, owner))
    instance = Instance(environment={"DATABASE_URL": application, OWNER_URL: owner})
    try:
        instance.launch()
        eventually(lambda: (instance.home / "config.json").exists())
        early = instance.run("create_tenant", "early", check=False)
        assert (early.returncode, len(early.stderr.splitlines())) == (1, 1), early.stderr
        instance.wait_until_ready()

        key = instance.run_json("create_tenant", "acme")["api_key"]
        printed = run_example(
            instance, sys.executable, "examples/python_client.py", MEMGOV_API_KEY=key
        )
        assert printed == "Recalled: I prefer aisle seats\nErasure: erased\n"

        (notes := tmp_path / "notes.md").write_text("- Keeps bees\n")
        assert instance.run_json("import_memories", "acme", notes, "--dry-run")["created"] == 1

        instance.environment[SUPERUSER_URL] = admin
        assert "may not give the owner pg_checkpoint" in instance.run("prepare").stderr
        report = json.loads(instance.run("doctor", "--json", check=False).stdout)
        found = {each["check"]: each["detail"] for each in report["checks"]}
        assert found["pgvector"].endswith("in the schema extensions.")
        assert "pg_checkpoint" in found["owner role"]
    finally:
        instance.remove()


def test_roles_that_were_made_by_hand_find_pgvector_or_are_told_how(rented):
    admin, *urls = rented
    with psycopg.connect(admin, autocommit=True) as by_hand:
        for role in ROLES[1:]:
            by_hand.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'pw'")
        by_hand.execute("GRANT USAGE, CREATE ON SCHEMA public TO rented_owner")
        with pytest.raises(SetupError, match="GRANT USAGE ON SCHEMA extensions TO rented_owner"):
            roles.grant(roles.Urls(*urls))
        by_hand.execute("GRANT USAGE ON SCHEMA extensions TO rented_owner, rented_app")
    roles.grant(roles.Urls(*urls))
    for url in urls:
        with psycopg.connect(url) as session:
            assert session.execute("SELECT '[1]'::halfvec <-> '[3]'").fetchone() == (2,)


def test_doctor_names_redis_in_cluster_mode(settings, tmp_path):
    port = free_port()
    options = f"--bind 127.0.0.1 --port {port} --cluster-enabled yes --cluster-port {free_port()}"
    with serving(port, local_servers.program("redis-server"), *options.split(), cwd=tmp_path):
        settings.REDIS_URL = f"redis://127.0.0.1:{port}/0"
        assert redis.Redis.from_url(settings.REDIS_URL).ping()
        with pytest.raises(SetupError, match="cluster mode"):
            doctor.broker()


def memgov(*arguments, **options):
    command = [sys.executable, "-m", "memgov", *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def test_a_reader_that_closes_the_pipe_causes_no_traceback():
    release = "tests/upgrade/release_1"
    arguments = [f"{release}/receipt.json", "--keys", f"{release}/jwks.json"]
    with memgov("verify_receipt", *arguments, stdout=subprocess.PIPE) as command:
        command.stdout.close()
        assert (command.stderr.read(), command.wait()) == ("", 128 + signal.SIGPIPE)


def test_create_tenant_before_the_last_migration_says_to_wait(clean_database, superuser_connection):
    rename = "UPDATE django_migrations SET app = %s WHERE app = %s"
    superuser_connection.execute(rename, ["not yet", "insights"])
    try:
        with memgov("create_tenant", "early") as command:
            [line] = command.stderr.readlines()
    finally:
        superuser_connection.execute(rename, ["insights", "not yet"])
    assert (command.returncode, "wait until" in line) == (1, True)


def test_an_import_that_loses_postgresql_ends_in_one_line(acme, superuser_connection, tmp_path):
    (file := tmp_path / "notes.md").write_text("- Keeps bees\n")
    end_it = """SELECT pg_terminate_backend(pid) FROM pg_locks
        WHERE NOT granted AND relation = 'ingest_importedrow'::regclass"""
    with superuser_connection.transaction():
        superuser_connection.execute("LOCK ingest_importedrow")
        command = memgov("import_memories", "acme", file)
        eventually(lambda: superuser_connection.execute(end_it).rowcount or command.poll())
    with command:
        [line] = command.stderr.readlines()
    assert (command.returncode, "PostgreSQL failed" in line) == (1, True)
