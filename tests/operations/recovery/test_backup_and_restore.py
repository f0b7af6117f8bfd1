"""With real processes: `memgov up`, `backup`, `restore` and `verify_audit`."""

import base64
import json
import shutil
from tempfile import TemporaryFile

import httpx
import psycopg
import pytest

from memgov.core.errors import InvalidError, UnavailableError
from memgov.home import OWNER_URL
from memgov.operations.local import servers as local_servers
from memgov.operations.recovery import backup
from tests import instances
from tests.operations.local.support import call, contents, error_line, eventually, new_key

CLOSE_NOW = """
from django.utils import timezone
from memgov.compliance.closing.models import Closure
from memgov.compliance.tasks import close_due_tenants
Closure.unfiltered.using("owner").update(destroy_at=timezone.now())
close_due_tenants()
"""
ADD_SECOND_FACTOR = """
from allauth.mfa.totp.internal.auth import TOTP
from tenants.models import User
TOTP.activate(User.objects.get(), "JBSWY3DPEHPK3PXP")
"""


def erase(instance, key, subject):
    erasure = call(instance, key, "erasures", {"subject": subject, "regime": "gdpr"})
    eventually(lambda: call(instance, key, f"erasures/{erasure['id']}")["state"] == "done")


def save(instance, key, route, path):
    answer = httpx.get(instance.url + route, headers={"Authorization": f"Bearer {key}"}, timeout=60)
    path.write_bytes(answer.raise_for_status().content)
    return path


def test_a_restore_brings_back_neither_an_erased_subject_nor_a_closed_tenant(instance, tmp_path):
    key, closed, backup = new_key(instance), new_key(instance, "closed"), tmp_path / "backup"
    call(instance, key, "memories", {"content": "Likes tea", "subject": "ann"})
    call(instance, key, "memories", {"content": "Likes rye", "subject": "bob"})
    call(instance, closed, "memories", {"content": "Likes gin"})
    early = save(instance, key, "/api/v1/audit/checkpoint", tmp_path / "early")
    leaked = call(instance, key, "keys", {"name": "leaked", "scopes": ["read"]})["id"]
    instance.run("add_member", "acme", "ada@example.com", "--role", "owner")
    assert "master key" in instance.run("backup", backup).stdout
    assert backup.stat().st_mode & 0o777 == 0o600

    erase(instance, key, "ann")
    call(instance, key, "memories", {"content": "Too late", "subject": "bob"})
    call(instance, key, f"keys/{leaked}/revoke", {})
    late = save(instance, key, "/api/v1/audit/checkpoint", tmp_path / "late")
    call(instance, closed, "tenant/closing", {"confirm": "closed"})
    instance.run("shell", "-c", CLOSE_NOW + ADD_SECOND_FACTOR)
    assert "Stop it first" in error_line(instance, "restore", backup)
    instance.stop()
    output = instance.run("restore", backup).stdout
    for line in ("Tenants: 2", "acme: erasure.replayed", f"acme: key.revoked (key {leaked})"):
        assert line in output
    instance.start()

    assert contents(instance, key) == ["Likes rye"]
    assert call(instance, key, "search", {"query": "tea", "subject": "ann"})["results"] == []
    assert call(instance, key, "search", {"query": "rye", "subject": "bob"})["results"]
    with psycopg.connect(instance.configuration[OWNER_URL]) as database:
        assert database.execute("SELECT count(*) FROM memories_memory").fetchone() == (1,)
        assert database.execute("SELECT type FROM mfa_authenticator").fetchall() == [("totp",)]
        assert database.execute(
            "SELECT status, wrapped_key FROM tenants_tenant WHERE slug = 'closed'"
        ).fetchone() == ("closed", b"")
    with psycopg.connect(instance.configuration["DATABASE_URL"]) as database:
        assert database.execute("SELECT count(*) FROM memories_memory").fetchone() == (0,)

    [event] = call(instance, key, "audit?action=database.restored")["results"]
    abandoned = json.loads(late.read_text())["checkpoint"]
    assert event["data"]["abandoned"].items() <= abandoned.items()
    assert call(instance, key, "audit/check", {}).items() >= {"ok": True, "complete": True}.items()
    export = save(instance, key, "/api/v1/audit/export", tmp_path / "export")
    keys = save(instance, key, "/.well-known/jwks.json", tmp_path / "keys")
    instance.stop()
    verify = ("verify_audit", export, "--keys", keys, "--checkpoint")
    assert "were not rewritten" in instance.run(*verify, early).stdout
    assert "confirms nothing: the signed restore" in instance.run(*verify, late).stdout


@pytest.mark.slow
def test_a_lost_home_is_recovered_onto_an_outside_server(
    instance, servers, superuser_connection, tmp_path
):
    key, backup = new_key(instance), tmp_path / "backup"
    call(instance, key, "memories", {"content": "Likes tea", "subject": "ann"})
    call(instance, key, "memories", {"content": "Likes rye", "subject": "bob"})
    instance.stop()
    instance.run("backup", backup)
    erase(instance.start(), key, "ann")
    instance.stop()

    superuser_connection.execute("CREATE DATABASE recovered")
    given = {
        "DATABASE_URL": local_servers.superuser_url(servers, "recovered"),
        "MEMGOV_MASTER_KEY": instance.configuration["MEMGOV_MASTER_KEY"],
    }
    with instances.Instance(environment=given) as other:
        other.stop()
        assert "erasure ledger, is missing" in error_line(other, "restore", backup)
        shutil.copytree(instance.home / "files", other.home / "files", dirs_exist_ok=True)
        other.run("restore", backup)
        assert contents(other.start(), key) == ["Likes rye"]
        assert other.run_json("backup", tmp_path / "again")["bytes"]


@pytest.fixture
def here(servers):
    """Runs commands against the home of this test process, whose servers are up."""
    return instances.Instance(home=servers.home)


def test_a_damaged_file_or_a_wrong_master_key_is_rejected_first(acme, here, tmp_path):
    backup, bad = tmp_path / "backup", tmp_path / "bad"
    here.run("backup", backup)
    assert "exists already" in error_line(here, "backup", backup)
    whole = backup.read_bytes()
    half = len(whole) // 2
    flipped = whole[:half] + bytes([whole[half] ^ 1]) + whole[half + 1 :]
    assert not any(word in whole for word in (b"made_at", b"PGDMP", b"memories_memory"))
    released = (instances.ROOT / "tests/upgrade/release_1/backup.tar").read_bytes()
    for damaged in (flipped, whole[:half], whole[:-1], released[:300], b""):
        bad.write_bytes(damaged)
        assert "is damaged" in error_line(here, "restore", bad)
    here.environment["MEMGOV_MASTER_KEY"] = base64.urlsafe_b64encode(bytes(32)).decode()
    assert "not the key that this backup was made under" in error_line(here, "restore", backup)
    assert sorted(tmp_path.iterdir()) == [backup, bad]


@pytest.mark.parametrize("change", [(b'"made_at": "2', b'"made_at": "1'), (b"PGDMP", b"PGDMQ")])
def test_a_released_backup_that_was_changed_is_rejected(settings, tmp_path, change):
    release = instances.ROOT / "tests/upgrade/release_1"
    settings.MEMGOV_MASTER_KEY = json.loads((release / "instance.json").read_text())["master_key"]
    with backup.opened(release / "backup.tar") as (manifest, *_):
        assert manifest.format == 1
    (tmp_path / "bad").write_bytes((release / "backup.tar").read_bytes().replace(*change))
    with pytest.raises(InvalidError, match="is damaged"), backup.opened(tmp_path / "bad"):
        pass


def test_a_load_that_fails_leaves_the_database_as_it_was(acme, here):
    url = here.configuration[OWNER_URL]
    with TemporaryFile() as dump:
        backup.dump_database(url, dump)
        memory = acme.remember("After the dump")
        with pytest.raises(UnavailableError, match="division by zero"):
            backup.replace_database(url, dump, then=b"SELECT 1 / 0")
        # The rows lie in the middle, so the script ends early, after the tables were dropped.
        dump.truncate(dump.seek(0, 2) // 2)
        with pytest.raises(UnavailableError, match="pg_restore"):
            backup.replace_database(url, dump, then=b"")
    assert acme.read(memory)["content"] == "After the dump"
