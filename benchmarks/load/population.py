"""Seeds the tenants: a few large and many small, each copied from its own sample."""

import math
import multiprocessing
import random
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, partial

import numpy as np
import psycopg
from django.db import connections
from django.utils import timezone

from benchmarks.seeding import multiply, sentence
from memgov.accounts.keys import create_key
from memgov.accounts.tenants import create_tenant, default_plan
from memgov.ingest.write import write_memories
from memgov.search.embedding import embedder, ensure_model
from memgov.text import heads
from memgov.text.analysis import Analysis
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.roles import Scope

SAMPLE = 50
SENTENCES = 500
TENANTS_AT_ONCE = 20
# Clients never use the first subject, so that its erasure is known to leave nothing.
ERASED_SUBJECT, *SUBJECTS = ALL_SUBJECTS = [f"user-{number}" for number in range(5)]
# One tenant in so many is at 80% of its quota, so that its sweep deletes a quarter of it.
CROWDED_EVERY = 10

# Tenants share their sentences, so each is read once.
_analysis = cache(Analysis)

_ACCESSES = """
INSERT INTO memories_access (tenant_id, memory_id, at)
SELECT tenant_id, id, now() - random() * interval '180 days' FROM memories_memory
WHERE tenant_id = ANY(%s)
"""


@dataclass(frozen=True)
class Customer:
    id: int
    slug: str
    key: str
    size: int


def sizes(tenants: int, memories: int) -> list[int]:
    """Return the tenants' sizes, in whole samples, falling with the square root of the rank."""
    weights = np.arange(1, tenants + 1) ** -0.5
    spare = memories // SAMPLE - tenants
    shares = np.diff(np.round(np.cumsum(weights) / weights.sum() * spare), prepend=0)
    return [SAMPLE * (1 + int(share)) for share in shares]


@cache
def _sentences() -> list[str]:
    """Return the sentences, and cache the models' output in this process, to save time."""
    heads.predict = cache(heads.predict)
    model = embedder(ensure_model())
    embed_one = cache(lambda text, embed=model.embed: embed([text])[0])
    model.embed = lambda texts: np.stack([embed_one(text) for text in texts])
    rng = random.Random(1)
    return [sentence(rng) for _ in range(SENTENCES)]


def _create(rank: int, size: int) -> Customer:
    slug, rng, now = f"tenant-{rank}", random.Random(rank), timezone.now()
    quota = size * 10 // 8 if rank % CROWDED_EVERY == 0 else size * 10
    tenant = create_tenant(slug=slug, max_memories=quota)
    # The scheduler starts no sweep for a day before the tenant's creation. `begin_night` backdates
    # it.
    Tenant.objects.filter(pk=tenant.pk).update(created_at=now + timedelta(days=2))
    actor = Actor.system(tenant, "benchmark")
    drafts = [
        {
            "content": text,
            "subject": ALL_SUBJECTS[number % len(ALL_SUBJECTS)],
            "metadata": {"tenant": slug},
            "ttl_class": "general",
            "importance": rng.random() * 0.8,
            "created_at": now - timedelta(days=200),
        }
        for number, text in enumerate(rng.sample(_sentences(), SAMPLE))
    ]
    analyses = {draft["content"]: _analysis(draft["content"]) for draft in drafts}
    write_memories(actor=actor, drafts=drafts, analyses=analyses)
    _, key = create_key(actor=actor, name="load", scopes=list(Scope))
    return Customer(tenant.pk, slug, key, size)


def _grow(url: str, ranked: list[tuple[int, int]]) -> list[Customer]:
    customers = [_create(rank, size) for rank, size in ranked]
    with psycopg.connect(url, autocommit=True) as database:
        multiply(database, {customer.id: customer.size // SAMPLE for customer in customers})
        database.execute(_ACCESSES, [[customer.id for customer in customers]])
    return customers


def populate(url: str, *, tenants: int, memories: int, log) -> list[Customer]:
    ranked, customers = list(enumerate(sizes(tenants, memories))), []
    groups = [
        ranked[start : start + TENANTS_AT_ONCE] for start in range(0, tenants, TENANTS_AT_ONCE)
    ]
    default_plan()
    connections.close_all()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for done, group in enumerate(pool.imap(partial(_grow, url), groups), 1):
            customers += group
            if done % math.ceil(len(groups) / 10) == 0:
                total = sum(customer.size for customer in customers)
                log(f"seeded {len(customers):,} tenants, {total:,} memories")
    with psycopg.connect(url, autocommit=True) as database:
        # What autovacuum would have done over the months.
        database.execute("VACUUM ANALYZE")
        database.execute("CHECKPOINT")
    return customers


def begin_night(database) -> None:
    """Backdate each tenant so that today's sweep is due. Beat then starts it."""
    ids = database.execute("SELECT id FROM tenants_tenant").fetchall()
    for tenant_id in ids:  # singly, so that no two tenants' locks are held at once
        database.execute(
            "UPDATE tenants_tenant SET created_at = now() - interval '200 days' WHERE id = %s",
            tenant_id,
        )
    database.execute("UPDATE jobs_lastrun SET due_at = now() WHERE name = 'start_scheduled_sweep'")
