"""Seeds large tenants: a sample goes through the real write path, and SQL copies its rows."""

import random
from datetime import timedelta

import psycopg
from django.utils import timezone

from memgov.accounts.tenants import create_tenant
from memgov.ingest.classify import analyze
from memgov.ingest.write import write_memories
from memgov.knowledge.models import Unread
from memgov.operations.local import servers
from tenants.actors import Actor
from tenants.scope import tenant_scope

SAMPLE = 1000
PEOPLE = ["Ines", "Tomas", "Mirela", "Kwame", "Hana", "Oskar", "Priya", "Mateo", "Leila", "Jonas"]
VERBS = ["ordered", "returned", "compared", "repaired", "booked", "cancelled", "borrowed", "sold"]
KINDS = ["blue", "quiet", "heavy", "used", "folding", "wooden", "cheap", "electric", "narrow"]
THINGS = ["kettle", "bicycle", "tent", "lamp", "keyboard", "jacket", "ladder", "camera", "violin"]
PLACES = ["Lisbon", "Tartu", "Ghent", "Osaka", "Accra", "Quito", "Perth", "Bergen", "Pune", "Turin"]
CAUSES = [
    "because the old one broke last winter",
    "after a long talk with the neighbours",
    "while waiting for the delayed train home",
    "before the family visit planned for spring",
    "although the price had gone up again",
]

# A copy's id is the sample's id with a new prefix, so ids increase as real ones do.
_COPY_ID = "overlay({}::text PLACING lpad(to_hex(copy), 8, '0') FROM 1)::uuid"
_COPIED = {
    "memories_memory": {
        "id": _COPY_ID.format("id"),
        "fingerprint": "decode(md5(id::text || copy), 'hex')",
        "importance": "random() * 0.8",
        "created_at": "created_at - copy * interval '1 minute'",
    },
    "search_entry": {
        "memory_id": _COPY_ID.format("memory_id"),
        "stamp": "stamp + (copy::bigint << 40)",
    },
}


def sentence(rng: random.Random) -> str:
    person, verb, kind, thing, place, cause = map(
        rng.choice, (PEOPLE, VERBS, KINDS, THINGS, PLACES, CAUSES)
    )
    return f"{person} {verb} a {kind} {thing} in {place} {cause}, order {rng.randrange(10**6)}."


def _copy_rows(database, table):
    columns = [
        name
        for (name,) in database.execute(
            "SELECT attname FROM pg_attribute"
            " WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped",
            [table],
        )
    ]
    values = ", ".join(_COPIED[table].get(name, f'"{name}"') for name in columns)
    names = ", ".join(f'"{name}"' for name in columns)
    database.execute(
        f"""WITH sample AS MATERIALIZED (
            SELECT {table}.*, times FROM {table} JOIN factor USING (tenant_id)
        )
        INSERT INTO {table} ({names}) SELECT {values}
        FROM generate_series(1, (SELECT max(times) - 1 FROM factor)) copy,
            LATERAL (SELECT * FROM sample WHERE copy < times OFFSET 0) sample"""
    )


def multiply(database, times: dict[int, int]) -> None:
    """Multiply each tenant's size by its factor in `times`.

    `database` is a superuser's connection.
    """
    database.execute("SET session_replication_role = replica")
    database.execute("CREATE TEMPORARY TABLE factor (tenant_id bigint, times int)")
    database.cursor().executemany("INSERT INTO factor VALUES (%s, %s)", times.items())
    database.execute("ANALYZE factor")
    for table in _COPIED:
        _copy_rows(database, table)
    database.execute(
        """UPDATE search_corpus corpus SET size = size * times, stamp = (random() * 2 ^ 62)::bigint
        FROM factor WHERE corpus.tenant_id = factor.tenant_id;
        UPDATE tenants_tenant SET memory_count = memory_count * times
        FROM factor WHERE id = tenant_id;
        DROP TABLE factor"""
    )


def seed_tenant(layout, slug, *, memories, max_memories, subjects=100, accesses_each=0):
    """A tenant of `memories` (a multiple of 1,000), indexed and past their days of grace.

    Accesses fall on memories at random and are stored in the order of time, as searches leave them.
    """
    tenant, rng = create_tenant(slug=slug, max_memories=max_memories), random.Random(1)
    stated = timezone.now() - timedelta(days=200)
    drafts = [
        {
            "content": sentence(rng),
            "subject": f"user-{number % subjects}",
            "ttl_class": "general",
            "importance": rng.random() * 0.8,
            "created_at": stated,
        }
        for number in range(SAMPLE)
    ]
    # Each has its importance and class, so reading it would only take time.
    actor, analyses = Actor.system(tenant, "benchmark"), analyze(drafts, defer=True)
    write_memories(actor=actor, drafts=drafts, analyses=analyses, is_import=True)
    with tenant_scope(tenant):
        Unread.objects.all().delete()

    times, accesses = memories // SAMPLE, memories * accesses_each
    with psycopg.connect(servers.superuser_url(layout), autocommit=True) as database:
        database.execute("SELECT setseed(0.5)")
        multiply(database, {tenant.pk: times})
        database.execute(
            f"""WITH ids AS MATERIALIZED (
                SELECT row_number() OVER () - 1 AS place, id FROM memories_memory
                WHERE tenant_id = {tenant.pk}
            ), picks AS MATERIALIZED (
                SELECT n, floor(random() * {memories})::bigint AS place
                FROM generate_series(1, {accesses}) n
            )
            INSERT INTO memories_access (tenant_id, memory_id, at)
            SELECT {tenant.pk}, id, now() - interval '180 days' * (1 - n / {accesses + 1}::float8)
            FROM picks JOIN ids USING (place) ORDER BY n"""
        )
        # What autovacuum would have done over the months.
        database.execute("VACUUM ANALYZE")
        database.execute("CHECKPOINT")
    tenant.refresh_from_db()
    return tenant
