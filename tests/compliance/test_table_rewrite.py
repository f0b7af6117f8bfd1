"""A table that is rewritten through a twin keeps its rows and its definition, and stays in use."""

import re
import subprocess

import psycopg
import pytest

from memgov.compliance import table_rewrite
from memgov.compliance.table_rewrite import Result, rewrite_table, without_rewrites
from memgov.operations.local import servers as local_servers
from tests.compliance.support import contents


@pytest.fixture(autouse=True)
def _all_tables_are_large(monkeypatch):
    monkeypatch.setattr(table_rewrite, "SMALL_TABLE_BYTES", 0)


@pytest.fixture
def schema(servers):
    """Return a function that gives pg_dump's account of the schema."""

    def dump():
        url = local_servers.superuser_url(servers)
        command = [local_servers.program("pg_dump"), "--schema-only", url]
        lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        # An index that is made again has the casts in its condition in other places.
        lines = re.sub(r"::text(\[\])?|[()]", "", lines)
        return sorted(line for line in lines.splitlines() if line[:1] not in ("", "\\", "-"))

    return dump


def test_the_definition_is_the_same_afterwards(acme, schema, superuser_connection):
    memory = acme.remember("Likes tea", subject="ada", mentions=["bo"])
    [(partition,)] = superuser_connection.execute(
        "SELECT tableoid::regclass::text FROM search_entry"
    )
    tables = ("memories_memory", "memories_subject", "audit_event", "tenants_tenant", partition)
    before = schema()
    assert set(map(rewrite_table, tables)) == {Result.REWRITTEN}
    assert schema() == before
    assert acme.found("tea", subject="ada") == [memory["id"]]
    assert acme.remember("Likes rye", 201, subject="cy")


@pytest.mark.parametrize("step", ["_copy_rows", "_check_rows", "wait_for_older_transactions"])
def test_what_changes_meanwhile_is_kept(acme, monkeypatch, superuser_connection, step):
    edited, deleted, _ = (acme.remember(text) for text in ("Likes tea", "Keeps bees", "Sings"))
    original = getattr(table_rewrite, step)

    def after_changes(*arguments):
        acme.remember("Rides a tram")
        acme.patch(f"/memories/{edited['id']}", content="Likes rye")
        superuser_connection.execute(
            "SET session_replication_role = replica;"
            f"DELETE FROM knowledge_fact WHERE memory_id = '{deleted['id']}';"
            f"DELETE FROM memories_memory WHERE id = '{deleted['id']}'"
        )
        return original(*arguments)

    monkeypatch.setattr(table_rewrite, step, after_changes)
    assert rewrite_table("memories_memory") is Result.REWRITTEN
    assert sorted(contents(acme)) == ["Likes rye", "Rides a tram", "Sings"]


def test_a_twin_that_lacks_rows_is_not_used(acme, monkeypatch):
    acme.remember("Likes tea")
    monkeypatch.setattr(table_rewrite, "_copy_rows", lambda table: None)
    assert rewrite_table("memories_memory") is Result.REWRITTEN_UNDER_LOCK
    assert contents(acme) == ["Likes tea"]


@pytest.mark.parametrize(
    ("make", "remove"),
    [
        ("CREATE VIEW report AS SELECT id FROM memories_agent", "DROP VIEW report"),
        (
            "CREATE POLICY extra ON memories_agent AS RESTRICTIVE USING (true)",
            "DROP POLICY extra ON memories_agent",
        ),
    ],
)
def test_what_an_operator_added_is_kept_at_the_price_of_a_lock(
    acme, schema, superuser_connection, make, remove
):
    superuser_connection.execute(make)
    try:
        before = schema()
        assert rewrite_table("memories_agent") is Result.REWRITTEN_UNDER_LOCK
        assert schema() == before
    finally:
        superuser_connection.execute(remove)


def test_it_gives_way_to_a_transaction_that_uses_the_table(acme, servers, monkeypatch):
    monkeypatch.setattr(table_rewrite, "GIVE_UP_SECONDS", 0)
    with psycopg.connect(local_servers.superuser_url(servers)) as reader:
        reader.execute("SELECT FROM memories_agent")
        assert rewrite_table("memories_agent") is Result.TABLE_BUSY


def test_a_twin_that_a_crash_left_does_no_harm_and_is_removed(acme, schema, monkeypatch):
    def crash(table):
        raise SystemExit

    before = schema()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(table_rewrite, "_check_rows", crash)
        patch.setattr(table_rewrite, "_clean_up", lambda: None)
        rewrite_table("memories_memory")
    acme.remember("Likes tea")
    assert schema() != before
    with without_rewrites():
        assert schema() == before
    assert contents(acme) == ["Likes tea"]
