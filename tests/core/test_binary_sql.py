import pytest
from django.db import DataError, OperationalError, close_old_connections, connection
from django.forms import model_to_dict

from memgov.core import binary_sql
from memgov.memories.models import Memory, Subject
from tenants.models import Tenant
from tenants.scope import tenant_scope


def prepared_texts():
    with connection.cursor() as cursor:
        cursor.execute("SELECT statement FROM pg_prepared_statements")
        return [text for (text,) in cursor.fetchall()]


def end_backend(superuser_connection):
    pid = connection.connection.info.backend_pid
    superuser_connection.execute("SELECT pg_terminate_backend(%s, 10000)", [pid])


def test_values_are_bound_and_a_statement_is_prepared_once(acme):
    sql = "SELECT %(text)s::text || '%%', %(text)s::text, %(numbers)b::bigint[]"
    for text in ("it's %s", "$1"):
        params = {"text": text, "numbers": [1, 2]}
        assert binary_sql.fetch(sql, params) == [(f"{text}%", text, [1, 2])]
    assert prepared_texts().count("SELECT $1::text || '%', $1::text, $2::bigint[]") == 1


def test_nothing_is_prepared_when_the_setting_is_off(acme, settings):
    settings.MEMGOV_PREPARED_STATEMENTS = False
    assert binary_sql.fetch("SELECT 41 + %(one)s", {"one": 1}) == [(42,)]
    assert "SELECT 41 + $1" not in prepared_texts()
    connection.close()
    acme.remember("Plays the cello")
    assert acme.search("cello")["results"]
    assert prepared_texts() == []


def test_a_failed_statement_raises_djangos_error_and_undoes_its_transaction(acme):
    def rename_and_fail():
        with tenant_scope(acme.tenant):
            rename = "UPDATE tenants_tenant SET name = 'Other' WHERE id = %(tenant)s"
            assert binary_sql.execute(rename, {}, prepare=True) == 1
            binary_sql.fetch("SELECT 1 / %(zero)s", {"zero": 0})

    with pytest.raises(DataError):
        rename_and_fail()
    assert not Tenant.objects.filter(name="Other").exists()


def test_a_request_replaces_a_connection_that_died_meanwhile(acme, superuser_connection):
    acme.get("/usage")
    end_backend(superuser_connection)
    close_old_connections()
    assert binary_sql.fetch("SELECT 1", {}) == [(1,)]


def test_a_connection_that_dies_in_a_transaction_is_not_replaced(acme, superuser_connection):
    def read_after_the_end():
        with tenant_scope(acme.tenant):
            end_backend(superuser_connection)
            binary_sql.fetch("SELECT 1", {})

    with pytest.raises(OperationalError):
        read_after_the_end()


def test_only_a_non_durable_scope_turns_synchronous_commit_off(acme):
    def setting(**options):
        with tenant_scope(acme.tenant, **options):
            return binary_sql.fetch("SELECT current_setting('synchronous_commit')", {})[0][0]

    with connection.cursor() as cursor:
        cursor.execute("SET synchronous_commit = on")
    assert [setting(durable=False), setting()] == ["off", "on"]
    connection.close()


def test_instances_from_plain_sql_equal_the_orms(acme):
    acme.remember("Plays the cello", tags=["music"], metadata={"level": 3})
    sql = f"""SELECT {binary_sql.columns(Memory, Subject)} FROM memories_memory
        LEFT JOIN memories_subject ON memories_subject.id = subject_id"""
    with acme.scope():
        [[memory, subject]] = binary_sql.fetch_instances(sql, {}, Memory, Subject)
        assert model_to_dict(memory) == model_to_dict(Memory.objects.get())
    assert (memory.content, memory.tags, subject) == ("Plays the cello", ["music"], None)
