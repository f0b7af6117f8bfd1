"""How long a simulation takes: its plan, two replayed policies and the baselines.

    python -m benchmarks.replay [--memories 100000]

The memories fill the quota. Each has, over the last 180 days, ten accesses on
average. Feedback called a tenth of those used and three tenths ignored.
"""

import argparse
import time

import psycopg

from benchmarks.instance import django_on_fresh_servers
from memgov.operations.local import servers

_SPREAD_OUT = """
UPDATE memories_access SET used = id % 10 = 0, ignored = id % 10 IN (1, 2, 3);
UPDATE memories_memory m SET created_at = coalesce(
    (SELECT min(at) FROM memories_access WHERE memory_id = m.id), now()
) - random() * interval '180 days'
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=100_000)
    memories = parser.parse_args().memories
    with django_on_fresh_servers() as layout:
        from benchmarks.seeding import seed_tenant
        from memgov.core.jobs import runner
        from memgov.insights.simulations import get_simulation, start_simulation
        from tenants.actors import Actor
        from tenants.scope import tenant_scope

        tenant = seed_tenant(
            layout, "replayed", memories=memories, max_memories=memories, accesses_each=10
        )
        with psycopg.connect(servers.superuser_url(layout), autocommit=True) as database:
            database.execute(_SPREAD_OUT)
            database.execute("VACUUM FULL memories_memory, memories_access")
            database.execute("VACUUM ANALYZE memories_memory, memories_access")
        runner.SLICE_SECONDS = float("inf")
        print("seeded", flush=True)
        started = time.perf_counter()
        simulation = start_simulation(
            actor=Actor.system(tenant, "benchmark"), changes={}, preset="support"
        )
        runner.run_job(simulation.job_id)
        seconds = time.perf_counter() - started
        with tenant_scope(tenant):
            replay = get_simulation(simulation.pk).replay
        print(
            f"{replay['memories']:,} memories, {memories * 10:,} accesses, "
            f"{len(replay['sweeps'])} sweeps: {seconds:.1f} s"
        )
        for outcome in replay["policies"]:
            print(f"  {outcome['name']}: kept {outcome['kept']:,}, lost {outcome['lost']:,}")


if __name__ == "__main__":
    main()
