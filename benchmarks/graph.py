"""How long a card with two hops takes in a graph of 10,000 entities and 50,000 relations.

    python -m benchmarks.graph

The graph goes through the real write path. Half of its relations lead to an entity chosen evenly,
and half follow a power law, which makes hubs. Cards are read through the API, without a network.
"""

import argparse
import random
import statistics
import time

import psycopg

from benchmarks.instance import django_on_fresh_servers

RELATIONS_EACH = 5
BATCH = 1000
READS = 200
HUBS = 10


def drafts(entities: int) -> list[dict]:
    rng = random.Random(1)

    def targets(number: int) -> set[int]:
        chosen: set[int] = set()
        while len(chosen) < RELATIONS_EACH:
            chosen |= {int(entities * rng.random() ** rng.choice((1, 4)))} - {number}
        return chosen

    return [
        {
            "content": f"part {number}",
            "entity": f"part {number}",
            "relations": [{"type": "calls", "entity": f"part {n}"} for n in targets(number)],
        }
        for number in range(entities)
    ]


def measure(layout, entities: int) -> None:
    from django.test import Client

    from memgov.accounts.keys import create_key
    from memgov.accounts.tenants import create_tenant
    from memgov.ingest.write import write_memories
    from memgov.knowledge.facts import entity_id
    from memgov.operations.local import servers
    from tenants.actors import Actor
    from tenants.scope import tenant_scope

    actor = Actor.system(create_tenant(slug="graph", max_memories=2 * entities), "benchmark")
    graph = drafts(entities)
    for start in range(0, entities, BATCH):
        write_memories(actor=actor, drafts=graph[start : start + BATCH])
    with psycopg.connect(servers.superuser_url(layout), autocommit=True) as database:
        database.execute("VACUUM ANALYZE")
    secret = create_key(actor=actor, name="benchmark", scopes=["read"])[1]
    client = Client(headers={"Authorization": f"Bearer {secret}", "Host": "localhost"})

    def read(number: int) -> tuple[float, int]:
        with tenant_scope(actor.tenant):
            entity = entity_id(0, f"part {number}")
        started = time.perf_counter()
        card = client.get(f"/api/v1/entities/{entity}", {"hops": 2}).json()
        return (time.perf_counter() - started) * 1000, len(card["relations"])

    read(entities - 1)
    samples = {
        "any entity": random.Random(2).choices(range(entities), k=READS),
        f"the {HUBS} largest hubs": list(range(HUBS)) * (READS // HUBS),
    }
    print(f"{entities:,} entities, {entities * RELATIONS_EACH:,} relations")
    for name, numbers in samples.items():
        times, sizes = zip(*map(read, numbers), strict=True)
        print(
            f"{name}: median {statistics.median(times):.1f} ms, "
            f"95th percentile {statistics.quantiles(times, n=20)[-1]:.1f} ms, "
            f"{statistics.mean(sizes):.0f} relations on a card",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entities", type=int, default=10_000)
    with django_on_fresh_servers() as layout:
        measure(layout, parser.parse_args().entities)


if __name__ == "__main__":
    main()
