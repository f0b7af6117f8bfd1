import json

import pytest
from django.core.management import call_command
from django.db import connection
from django.test import Client

from memgov.audit import signing
from memgov.audit.verify import verify_jws
from memgov.compliance.receipts import KIND
from memgov.core.errors import UnavailableError
from memgov.core.jobs.models import Job
from memgov.home import new_master_key, write_record
from memgov.memories.models import Memory
from memgov.operations import key_rotation
from tenants.keyring import LEDGER, check_master_key, subject_digest, unwrap
from tenants.models import InstanceKey
from tenants.scope import tenant_scope
from tests.compliance.support import erase
from tests.customer import ago, run_jobs
from tests.operations.local.support import call, contents, error_line, new_key


@pytest.fixture
def instance_keys(clean_database):
    """Restore the instance's keys afterwards, because they outlive a test."""
    before = list(InstanceKey.objects.all())
    yield before
    InstanceKey.objects.all().delete()
    InstanceKey.objects.bulk_create(before)
    for name in signing.stored_names(signing.FOLDER):
        signing.default_storage.delete(f"{signing.FOLDER}/{name}")


def generations(customer):
    """Return the key generations of all of the tenant's encrypted values."""
    found = []
    with customer.scope(), connection.cursor() as cursor:
        for table in key_rotation.encrypted_tables():
            cursor.execute(f"SELECT {', '.join(table.columns)} FROM {table.name}")
            found += [value[0] for row in cursor.fetchall() for value in row if value]
    return set(found)


def fill(customer):
    memory = customer.remember(
        "Ines keeps bees",
        subject="ines",
        conversation="c-1",
        tags=["hobby"],
        metadata={"hives": 3},
        external_id="crm-1",
    )
    customer.patch(f"/memories/{memory['id']}", content="Ines keeps bees in Porto")
    customer.remember_many(4, subject="rui", task="t-1")
    customer.post("/holds", subject="rui", reason="A claim")
    return memory


def assert_all_is_found(customer, memory):
    assert customer.found("bees", subject="ines") == [memory["id"]]
    for query in ({"tag": "hobby"}, {"external_id": "crm-1"}, {"conversation": "c-1"}):
        [found] = customer.all("/memories", **query)
        assert (found["content"], found["metadata"]) == ("Ines keeps bees in Porto", {"hives": 3})
    assert "Ines keeps bees" in str(customer.get(f"/memories/{memory['id']}/versions"))


def test_a_tenant_works_throughout_its_rotation_which_resumes_where_it_stopped(
    acme, outsider, monkeypatch
):
    monkeypatch.setattr(key_rotation, "CHUNK", 2)
    memory, stale = fill(acme), acme.tenant
    outsider.remember("Not rotated")
    begun = key_rotation.rotate_tenant_key(actor=acme.actor)
    for _ in range(3):
        with acme.scope():
            assert not key_rotation.rekey_step(Job.objects.get(pk=begun.pk))
    assert generations(acme) == {1, 2}
    assert_all_is_found(acme, memory)
    assert key_rotation.rotate_tenant_key(actor=acme.actor).pk == begun.pk

    run_jobs()

    assert (generations(acme), generations(outsider)) == ({2}, {1})
    assert_all_is_found(acme, memory)
    with tenant_scope(stale):  # a request that read its tenant before the rotation
        assert Memory.objects.get(pk=memory["id"]).tags == ["hobby"]
    assert [event.action for event in acme.events(action__startswith="tenant.")][1:] == [
        "tenant.key_rotated",
        "tenant.rekeyed",
    ]


def test_a_row_that_is_locked_is_not_waited_for_and_not_forgotten(acme, superuser_connection):
    memory = acme.remember("Locked")
    begun = key_rotation.rotate_tenant_key(actor=acme.actor)
    with superuser_connection.transaction():
        superuser_connection.execute("SELECT FROM memories_memory FOR UPDATE")
        for _ in range(5):
            with acme.scope():
                assert not key_rotation.rekey_step(Job.objects.get(pk=begun.pk))
    call_command("rotate_tenant_key", "acme")
    assert generations(acme) == {2}
    assert acme.read(memory)["content"] == "Locked"


def test_a_new_master_key_opens_everything_and_the_ledgers_key_is_unchanged(
    instance_keys, acme, outsider, settings, monkeypatch
):
    memory = fill(acme)
    erase(acme, subject="gone")
    old, digest = settings.MEMGOV_MASTER_KEY, subject_digest(acme.tenant, "gone")
    ledger_key = unwrap(InstanceKey.objects.get(purpose=LEDGER).wrapped_key)
    settings.MEMGOV_MASTER_KEY, settings.MEMGOV_FALLBACK_MASTER_KEYS = new_master_key(), [old]

    def die_at_acme(actor, action):
        if actor.tenant.slug == "acme":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(key_rotation, "record", die_at_acme)
        with pytest.raises(KeyboardInterrupt):
            key_rotation.rotate_master_key(operator="system:test")
    assert key_rotation.keys_under_fallbacks() == 3
    assert_all_is_found(acme, memory)
    assert key_rotation.rotate_master_key(operator="system:test") == 3
    settings.MEMGOV_FALLBACK_MASTER_KEYS = []

    assert_all_is_found(acme, memory)
    assert unwrap(InstanceKey.objects.get(purpose=LEDGER).wrapped_key) == ledger_key
    assert subject_digest(acme.tenant, "gone") == digest
    acme.remember("From before", 410, subject="gone", created_at=ago(days=1))
    settings.MEMGOV_MASTER_KEY = old
    with pytest.raises(UnavailableError, match="not the key"):
        check_master_key()


def jwks():
    return Client().get("/.well-known/jwks.json").json()


def signed_receipt(customer, subject):
    return customer.get(f"/erasures/{erase(customer, subject=subject)['id']}/receipt")["jws"]


def test_what_an_earlier_signing_key_signed_still_verifies(instance_keys, acme, tmp_path):
    early, before = signed_receipt(acme, "ines"), jwks()
    acme.get("/audit/checkpoint")
    export = acme.request("GET", "/audit/export")
    (tmp_path / "export").write_bytes(b"".join(export.streaming_content))

    call_command("rotate_signing_key")

    late, after = signed_receipt(acme, "rui"), jwks()
    assert after["keys"][1:] == before["keys"]
    assert verify_jws(early, after, kind=KIND)
    assert verify_jws(late, {"keys": after["keys"][:1]}, kind=KIND)
    (tmp_path / "keys").write_text(json.dumps(after))
    call_command("verify_audit", tmp_path / "export", "--keys", tmp_path / "keys")
    assert acme.post("/audit/check").items() >= {"ok": True, "checkpoints": 1}.items()
    private = next(key for key in instance_keys if key.purpose == signing.SIGNING)
    assert not InstanceKey.objects.filter(wrapped_key=private.wrapped_key).exists()


def test_a_restore_keeps_every_public_signing_key_and_revives_no_private_one(instance_keys, acme):
    [first] = jwks()["keys"]
    signing.replace_key()
    since_the_backup = signed_receipt(acme, "ines")
    InstanceKey.objects.all().delete()
    InstanceKey.objects.bulk_create(instance_keys)

    for _ in range(2):
        signing.prepare_signing_key()

    assert verify_jws(since_the_backup, jwks(), kind=KIND)
    assert len(jwks()["keys"]) == 3
    assert first in jwks()["keys"][1:]


@pytest.mark.slow
def test_a_home_that_keeps_its_own_master_key_gets_a_new_one_while_stopped(instance):
    key, old = new_key(instance), instance.configuration["MEMGOV_MASTER_KEY"]
    call(instance, key, "memories", {"content": "Likes tea"})
    assert "Stop it first" in error_line(instance, "rotate_master_key", "--generate")
    instance.stop()
    assert instance.run_json("rotate_master_key", "--generate")["rewrapped"] == 3
    stored = instance.configuration
    assert stored.pop("MEMGOV_FALLBACK_MASTER_KEYS") == old != stored["MEMGOV_MASTER_KEY"]
    write_record(instance.home / "config.json", stored)
    assert contents(instance.start(), key) == ["Likes tea"]
