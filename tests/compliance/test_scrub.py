"""Writes a marked subject to every store, erases it, and searches every table and file for it."""

import json
import struct
from io import BytesIO
from uuid import UUID

import psycopg
import pytest
import redis
from django.conf import settings
from django.utils import timezone

from memgov.compliance import table_rewrite
from memgov.compliance.scrub import scrub
from memgov.ingest.uploads.job import start_import
from memgov.knowledge.models import Promotion
from memgov.knowledge.repair.models import Flag
from memgov.memories.models import Access, Recall, Subject
from memgov.memories.usage import record_recall
from memgov.operations.local import servers as local_servers
from tests.compliance.support import contents, erase, receipt
from tests.customer import ago, run_jobs

NAME, ALIAS, WORD = "zq-marisol-4471", "zq-quenneville", "xylographer"
CLEAR = {text.encode() for text in (NAME, ALIAS, WORD)}
PLANTED = {
    *("memories", "versions", "vectors", "compact_index_entries", "backups"),
    *("mentions", "derivations", "accesses", "recalls", "task_uses", "tasks", "conversations"),
    *("notes", "stored_responses", "aliases", "hold_reasons", "hold_items", "api_keys"),
    *("consents", "uploaded_lines", "regrets", "subjects", "queue_items", "facts", "conflicts"),
    *("promotions", "flags"),
}


def plant(acme):
    hers = {"subject": NAME, "agent": "travel", "metadata": {"trade": WORD}, "tags": [WORD]}
    body = {"content": f"{NAME} is a {WORD}", "external_id": ALIAS, "conversation": NAME, **hers}
    first = acme.call("POST", "/memories", body, headers={"Idempotency-Key": "first"})
    acme.patch(f"/memories/{first['id']}", content=f"{NAME} is a retired {WORD}")
    archived, discarded, missed = acme.remember_many(3, f"{WORD} print", **hers)
    acme.act(archived, "archive", note=f"Asked by {NAME}")
    for memory in (discarded, missed):
        acme.act(memory, "discard")
    for town in ("Tartu", "Ghent"):
        acme.remember(f"Lives in {town}", entity=ALIAS, attribute="home", **hers)
    with acme.scope():
        Promotion.objects.create(memory_id=first["id"], approved=True)
        Flag.objects.create(memory_id=first["id"], sign="spike", count=50)
    acme.remember(f"Owes a {WORD}", mentions=[NAME], derived_from=[first["id"]])
    recall = acme.search(WORD, subject=NAME)["recall_id"]
    acme.post("/feedback", recall_id=recall, used=[first["id"]], missing=[missed["id"]], task=ALIAS)
    consents = [{"from_agent": "travel", "to_agent": "food"}]
    acme.patch(f"/subjects/{NAME}", aliases=[ALIAS], consents=consents)
    for target in ({"subject": NAME}, {"memories": [first["id"]]}):
        acme.post(f"/holds/{acme.post('/holds', reason=ALIAS, **target)['id']}/release")
    acme.with_key(subject=NAME)
    lines = [
        {
            "content": f"Queued {WORD}",
            "subject": NAME,
            "state": "queued",
            "created_at": ago(days=9),
        },
        {"content": WORD, "subject": NAME, "importance": "refused, so its line stays"},
    ]
    start_import(actor=acme.actor, file=BytesIO("\n".join(map(json.dumps, lines)).encode()))
    run_jobs()


def marks(database):
    """Return the bytes, as PostgreSQL stores them, of every ciphertext, token hash and vector."""
    columns = database.execute(
        """SELECT attrelid::regclass::text, attname FROM pg_attribute JOIN pg_class c
        ON c.oid = attrelid WHERE atttypid = 'bytea'::regtype AND relkind = 'r'
        AND relnamespace = 'public'::regnamespace AND relname NOT LIKE 'tenants%'
        AND attname <> 'key_digest'"""
    ).fetchall()
    encrypted = {
        value[:48]
        for table, column in columns
        for (value,) in database.execute(f'SELECT "{column}" FROM {table}')
        if value and len(value) >= 16
    }
    tokens = database.execute("SELECT DISTINCT unnest(labels) FROM memories_memory")
    vectors = database.execute(
        "SELECT vector::real[] FROM search_entry"
        " UNION ALL SELECT vector::real[] FROM knowledge_sentencevector"
    )
    return {
        "ciphertexts and digests": encrypted,
        "tokens": {struct.pack("=q", token) for (token,) in tokens},
        "vectors": {struct.pack("=16e", *vector[:16]) for (vector,) in vectors},
    }


def in_files(layout, database, sought):
    database.execute("CHECKPOINT")
    found = set()
    for folder in {layout.home, layout.state}:
        for path in folder.rglob("*"):
            try:
                data = path.read_bytes().rstrip(b"\0") if path.is_file() else b""
            except FileNotFoundError:
                continue
            found |= {mark for mark in sought - found if mark.rstrip(b"\0") in data}
    return found


def in_tables_or_redis(database, sought):
    tables = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = [
        row
        for (table,) in tables.fetchall()
        for (row,) in database.execute(f"SELECT t::text FROM {table} t")
    ]
    with redis.Redis.from_url(settings.REDIS_URL) as client:
        client.config_set("rdbcompression", "no")
        dumped = b"".join(key + (client.dump(key) or b"") for key in client.scan_iter())
    data = "".join(rows).encode() + dumped
    return {mark for mark in sought if mark in data or mark.hex().encode() in data}


@pytest.mark.parametrize("small", [2**40, 0], ids=["under a lock", "through a twin"])
def test_nothing_of_a_scrubbed_subject_is_left_in_any_table_or_file(
    acme, servers, superuser_connection, monkeypatch, small
):
    monkeypatch.setattr(table_rewrite, "SMALL_TABLE_BYTES", small)
    database = superuser_connection
    his = acme.remember_many(3, "kettle", subject="tomas")
    others = marks(database)
    # A small log is quicker to search.
    database.execute("SELECT pg_switch_wal()")
    plant(acme)
    hers = {kind: found - others[kind] for kind, found in marks(database).items()}
    assert all(hers.values())
    every_mark = set().union(*hers.values())
    database.execute("ANALYZE")
    assert in_files(servers, database, every_mark | CLEAR) == every_mark
    assert in_tables_or_redis(database, every_mark | CLEAR) >= hers["ciphertexts and digests"]
    assert not in_tables_or_redis(database, CLEAR)

    erasure = erase(acme, subject=NAME)
    assert erasure["outcome"] == "erased"
    assert PLANTED - erasure["removed"].keys() == set()
    assert receipt(acme, erasure)["level"] == "deleted"
    report = scrub()
    assert report.not_done == report.locked == []

    assert in_files(servers, database, every_mark | CLEAR) == set()
    assert in_tables_or_redis(database, every_mark | CLEAR) == set()
    assert marks(database) == others
    assert set(acme.found("kettle", subject="tomas")) == {memory["id"] for memory in his}
    reissued = receipt(acme, erasure)
    assert (reissued["number"], reissued["level"], reissued["not_done"]) == (2, "scrubbed", [])
    assert scrub().tables == 0


def gaps(customer, erasure):
    issued = receipt(customer, erasure)
    return issued["level"], [gap["code"] for gap in issued["not_done"]]


def test_an_older_snapshot_delays_the_scrubbed_level_until_the_next_scrub(
    acme, servers, monkeypatch
):
    memory = acme.remember("Likes tea", subject="ines")
    with acme.scope():
        subject = Subject.objects.get().pk
    with (
        psycopg.connect(local_servers.superuser_url(servers)) as reader,
        monkeypatch.context() as patch,
    ):
        patch.setattr(table_rewrite, "SNAPSHOT_WAIT_SECONDS", 0.2)
        reader.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        reader.execute("SELECT 1")
        erasure = erase(acme, subject="ines")
        scrub()
        assert gaps(acme, erasure) == ("deleted", ["old_transaction"])
    # A search that was under way all this time.
    with acme.scope():
        ids = [UUID(memory["id"])]
        record_recall(actor=acme.actor, subject_id=subject, memory_ids=ids, at=timezone.now())
    scrub()
    assert gaps(acme, erasure) == ("scrubbed", [])
    with acme.scope():
        assert (Recall.objects.count(), Access.objects.count()) == (0, 0)
    assert contents(acme) == []


def test_a_role_without_the_privileges_reports_what_it_could_not_do(acme, monkeypatch):
    acme.remember("Likes tea", subject="ines")
    erasure = erase(acme, subject="ines")
    monkeypatch.setattr(table_rewrite, "_alias", lambda: "default")
    assert scrub().tables == 0
    assert gaps(acme, erasure) == ("deleted", ["log_not_cleared", "not_owner"])
    assert receipt(acme, erasure)["scrub"] == []


def test_an_unprivileged_owner_does_all_that_it_can_and_the_receipt_says_what(
    acme, superuser_connection, monkeypatch
):
    monkeypatch.setattr(table_rewrite, "SMALL_TABLE_BYTES", 0)
    acme.remember("Likes rye", subject="tomas")
    acme.remember("Likes tea", subject="ines")
    erasure, run = erase(acme, subject="ines"), superuser_connection.execute
    switch = "EXECUTE ON FUNCTION pg_switch_wal()"
    run(f"ALTER ROLE memgov_owner NOBYPASSRLS; REVOKE {switch} FROM memgov_owner")
    try:
        assert "memories_memory" in scrub().locked
    finally:
        run(f"ALTER ROLE memgov_owner BYPASSRLS; GRANT {switch} TO memgov_owner")
    assert gaps(acme, erasure) == ("deleted", ["log_not_cleared"])
    steps = [step["code"] for step in receipt(acme, erasure)["scrub"]]
    assert (steps, contents(acme)) == (["tables_rewritten", "checkpoint"], ["Likes rye"])
