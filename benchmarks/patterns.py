"""Measures how fast patterns are mined, in how much memory, and whether any is false.

python -m benchmarks.patterns [--events 1000000] [--shuffles 200]
"""

import argparse
import logging
import multiprocessing
import threading
import time

import numpy as np
import psutil
import psycopg

from benchmarks.instance import django_on_fresh_servers
from tests.insights.shoppers import DAYS, KINDS, PLANTED, SHUFFLES, found_in, shoppers

# Each row is a copy of one memory that went through the write path.
_COPIED = {
    "id": "overlay(m.id::text PLACING lpad(to_hex(e.number), 8, '0') FROM 1)::uuid",
    "subject_id": "e.subject",
    "created_at": f"now() - interval '{DAYS + 10} days' + e.seconds * interval '1 second'",
    "event": "(%(names)b::bytea[])[e.kind + 1]",
    "event_label": "(%(labels)b::bigint[])[e.kind + 1]",
}


def seed(size: int) -> None:
    from memgov.accounts.tenants import create_tenant
    from memgov.home import OWNER_URL, configuration
    from memgov.ingest.write import write_memories
    from memgov.memories.lookups import event_label
    from memgov.memories.models import Memory, Subject
    from tenants.actors import Actor
    from tenants.scope import SETTING, current_keyring, tenant_scope

    people, kinds, seconds = (
        each[:size] for each in shoppers(np.random.default_rng(0), size // 10)
    )
    actor = Actor.system(create_tenant(slug="patterns", max_memories=2 * size), "benchmark")
    write_memories(actor=actor, drafts=[{"content": "Bought something"}])
    with tenant_scope(actor.tenant):
        rows = (Subject(name=f"s{n}", digest=f"{n:064}") for n in range(people.max() + 1))
        ids = np.array([each.pk for each in Subject.objects.bulk_create(rows, batch_size=5000)])
        names = [current_keyring().encrypt(b"%d" % kind) for kind in range(KINDS)]
        labels = [event_label(str(kind)) for kind in range(KINDS)]
    # In the order of time, as they would have arrived.
    order = np.argsort(seconds)
    events = {"subjects": ids[people], "kinds": kinds, "seconds": seconds}
    columns = [field.column for field in Memory._meta.concrete_fields]
    values = ", ".join(_COPIED.get(name, f'm."{name}"') for name in columns)
    with psycopg.connect(configuration()[OWNER_URL], autocommit=True) as database:
        database.execute(f"SET {SETTING} = {actor.tenant.pk}")
        database.execute(
            f"""INSERT INTO memories_memory ("{'", "'.join(columns)}") SELECT {values}
            FROM (SELECT * FROM memories_memory LIMIT 1) m,
            unnest(%(subjects)b::bigint[], %(kinds)b::int[], %(seconds)b::float8[])
            WITH ORDINALITY e (subject, kind, seconds, number)""",
            {"names": names, "labels": labels} | {k: v[order].tolist() for k, v in events.items()},
        )
        database.execute("VACUUM ANALYZE memories_memory, memories_subject")


def measure_run(size: int) -> None:
    from django.db import connection

    from memgov.core.jobs.runner import load_kinds, run_job
    from memgov.knowledge.patterns.models import Pattern
    from memgov.knowledge.patterns.review import start_run
    from tenants.actors import Actor
    from tenants.models import Tenant
    from tenants.scope import locked, tenant_scope

    # In another process, or the run would reuse the memory that seeding freed.
    connection.close()
    seeding = multiprocessing.get_context("fork").Process(target=seed, args=[size])
    seeding.start()
    seeding.join()
    actor = Actor.system(Tenant.objects.get(slug="patterns"), "benchmark")
    done, process = threading.Event(), psutil.Process()
    load_kinds()
    sizes, waits = [process.memory_info().rss], []

    def watch() -> None:
        while not done.wait(0.05):
            start = time.perf_counter()
            with locked(actor.tenant):
                waits.append(time.perf_counter() - start)
            sizes.append(process.memory_info().rss)
        connection.close()

    run, watcher = start_run(actor=actor), threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    run_job(run.pk)
    seconds = time.perf_counter() - start
    done.set()
    watcher.join()
    with tenant_scope(actor.tenant):
        run.refresh_from_db()
        found = {(int(each.if_event), int(each.then_event)) for each in Pattern.objects.all()}
    print(f"{run.events:,} events mined in {seconds:.1f} s")
    print(f"the process grew by {(max(sizes) - sizes[0]) / 2**20:.0f} MB")
    print(f"the longest wait for the tenant's lock was {1000 * max(waits, default=0):.0f} ms")
    print(f"planted patterns found: {len(found & PLANTED)} of {len(PLANTED)}")
    print(f"other patterns: {len(found - PLANTED)}")


def measure_shuffles(times: int) -> None:
    chance = np.random.default_rng(1)
    for name, shuffle in SHUFFLES.items():
        alarms = sum(
            bool(found_in(*shuffle(chance, *shoppers(chance, 1000)))) for _ in range(times)
        )
        print(f"shuffled {name}: a pattern in {alarms} of {times} runs over 1,000 subjects")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--shuffles", type=int, default=200)
    options = parser.parse_args()
    measure_shuffles(options.shuffles)
    with django_on_fresh_servers():
        logging.disable(logging.INFO)
        measure_run(options.events)
