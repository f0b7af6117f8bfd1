import base64
import os

import pytest
from cryptography.exceptions import InvalidTag
from django.apps import apps
from django.db import ProgrammingError, connection

from memgov.core.errors import ServiceError
from memgov.memories.models import Memory, Subject
from tenants.isolation import TenantModel
from tenants.keyring import check_master_key, keyring_of

# Read before a tenant is known. They hold no content.
GLOBAL_TABLES = {
    "tenants_membership",
    "tenants_apikey",
    "jobs_job",
    "jobs_lastrun",
    "search_space",
    "compliance_scrubrequest",
}


def count(table):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT count(*) FROM {table}")
        return cursor.fetchone()[0]


def test_a_query_that_forgets_its_tenant_filter_sees_nothing_of_another_tenant(acme, outsider):
    ours, _ = acme.remember("ours"), outsider.remember_many(3)
    with acme.scope():
        assert [str(memory.pk) for memory in Memory.unfiltered.all()] == [ours["id"]]
        assert count("memories_memory") == 1
        assert Memory.unfiltered.update(protected=True) == 1
    assert count("memories_memory") == count("audit_event") == 0
    assert outsider.all("/memories", protected="true") == []


def test_a_row_cannot_be_written_into_another_tenant(acme, outsider):
    theirs = outsider.tenant.pk
    with pytest.raises(ProgrammingError, match="row-level security"), acme.scope():
        Subject.unfiltered.create(tenant_id=theirs, name="planted", digest="x")


def test_one_transaction_cannot_switch_tenants(acme, outsider):
    with acme.scope(), pytest.raises(RuntimeError), outsider.scope():
        pass


def test_every_table_of_a_tenant_forces_row_security_on_a_role_that_cannot_bypass_it(
    clean_database, superuser_connection
):
    secured = dict(
        superuser_connection.execute(
            """SELECT relname, relrowsecurity AND relforcerowsecurity
            FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND attname = 'tenant_id'
            WHERE relkind IN ('r', 'p') AND relnamespace = 'public'::regnamespace"""
        ).fetchall()
    )
    scoped = {m._meta.db_table for m in apps.get_models() if issubclass(m, TenantModel)}
    assert scoped <= secured.keys()
    assert {table for table, forced in secured.items() if not forced} == GLOBAL_TABLES
    with connection.cursor() as cursor:
        cursor.execute("SELECT rolsuper, rolbypassrls FROM pg_roles WHERE rolname = current_user")
        assert cursor.fetchone() == (False, False)


def test_no_table_holds_content_or_a_name_in_the_clear(acme, superuser_connection):
    fields = ["subject", "conversation", "task", "external_id", "entity", "attribute", "speaker"]
    fields.append("event")
    memory = dict.fromkeys(fields, "quillon") | {"tags": ["quillon"], "mentions": ["quillon2"]}
    written = acme.call(
        "POST",
        "/memories",
        {"content": "quillon labs", "metadata": {"quillon": "quillon"}, **memory},
        headers={"Idempotency-Key": "quillon"},
    )
    acme.patch(f"/memories/{written['id']}", content="quillon again")
    acme.search("quillon", subject="quillon")
    acme.act(written, "archive", note="quillon")

    tables = superuser_connection.execute(
        "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    )
    dump = "".join(
        row
        for (table,) in tables.fetchall()
        for (row,) in superuser_connection.execute(f"SELECT t::text FROM {table} t")
    )
    assert written["id"] in dump
    assert "quillon" not in dump
    assert b"quillon".hex() not in dump
    assert acme.secret not in dump


def test_tenants_have_keys_of_their_own(acme, outsider):
    ours, theirs = keyring_of(acme.tenant), keyring_of(outsider.tenant)
    assert ours.token("tag", "x") != theirs.token("tag", "x")
    assert ours.encrypt(b"x") != ours.encrypt(b"x")
    with pytest.raises(InvalidTag):
        theirs.decrypt(ours.encrypt(b"x"))


def test_a_different_master_key_is_refused(clean_database, settings):
    settings.MEMGOV_MASTER_KEY = base64.urlsafe_b64encode(os.urandom(32)).decode()
    with pytest.raises(ServiceError, match="not the key that this database was made with"):
        check_master_key()
