"""One tenant's searches, while another floods, imports, sweeps, erases and is scrubbed.

    python -m benchmarks.fairness [--memories 50000] [--only scrub]

The busy tenant's 50,000 memories make a database of about 100 MB, and 500,000 of about 1 GB.
"""

import argparse
import json
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import psycopg

from benchmarks.instance import Instance, attach_django
from memgov.operations.local import servers
from memgov.operations.local.folders import HomeFolders

PAUSE_SECONDS = 0.05
QUIET_SECONDS = FLOOD_SECONDS = 6
FLOODING_CLIENTS = 32
IMPORTED = 1000
PARTS = ("flood", "dry_run", "import", "sweep", "erasure", "scrub")

# A wait for a row is the busy tenant's own, since the quiet one's requests only search.
_LONGEST_WAIT = """
SELECT coalesce(max(date_part('epoch', clock_timestamp() - waitstart)), 0)
FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE NOT granted AND locktype = 'relation' AND usename = 'memgov_app'
"""


class Bench:
    def __init__(self, instance: Instance, memories: int) -> None:
        from benchmarks.load.clients import Traffic
        from benchmarks.load.population import Customer
        from benchmarks.seeding import seed_tenant
        from memgov.accounts.keys import create_key
        from tenants.actors import Actor
        from tenants.roles import Scope

        self.instance, layout = instance, HomeFolders.of(instance.home)
        self.database = psycopg.connect(servers.superuser_url(layout), autocommit=True)
        customers = []
        for slug, size, subjects in (("quiet", 1000, 2), ("busy", memories, 10)):
            quota = size * 10 // 8
            tenant = seed_tenant(layout, slug, memories=size, max_memories=quota, subjects=subjects)
            actor = Actor.system(tenant, "benchmark")
            key = create_key(actor=actor, name="benchmark", scopes=list(Scope))[1]
            customers.append(Customer(tenant.pk, slug, key, size))
        self.quiet, self.busy = customers
        self.searches, self.noise = (Traffic(instance.url, [each]) for each in customers)
        self.rng = random.Random(0)

    def _search_until(self, stopped: threading.Event) -> list[float]:
        self.searches.calls.clear()
        with self.searches.connect() as connection:
            while not stopped.wait(PAUSE_SECONDS):
                self.searches.search(connection, self.quiet, "user-1", self.rng)
        return [1000 * call.seconds for call in self.searches.calls]

    def _watch_locks(self, stopped: threading.Event) -> float:
        longest = 0.0
        while not stopped.wait(0.01):
            longest = max(longest, self.database.execute(_LONGEST_WAIT).fetchone()[0])
        return 1000 * longest

    def during(self, work: Callable[[], object]) -> tuple[float, list[float], float]:
        """Return the work's seconds, the searches' times, and the longest wait for a table."""
        stopped, began = threading.Event(), time.monotonic()
        with ThreadPoolExecutor(2) as pool:
            times, wait = (pool.submit(f, stopped) for f in (self._search_until, self._watch_locks))
            try:
                work()
            finally:
                stopped.set()
        return time.monotonic() - began, times.result(), wait.result()

    def _job(self, route: str, body: dict, kind: str) -> None:
        with self.noise.connect() as connection:
            self.noise.post(connection, self.busy, route, body)
        unfinished = "SELECT 1 FROM jobs_job WHERE kind = %s AND finished_at IS NULL"
        while self.database.execute(unfinished, [kind]).fetchone():
            time.sleep(0.2)

    def flood(self) -> None:
        until = time.monotonic() + FLOOD_SECONDS

        def write(number: int) -> None:
            rng = random.Random(number)
            with self.noise.connect() as connection:
                while time.monotonic() < until:
                    self.noise.write(connection, self.busy, "user-1", rng)

        with ThreadPoolExecutor(FLOODING_CLIENTS) as pool:
            list(pool.map(write, range(FLOODING_CLIENTS)))

    def import_file(self, *options: str) -> None:
        from benchmarks.seeding import sentence

        rows = ({"content": sentence(self.rng), "subject": "new"} for _ in range(IMPORTED))
        (path := self.instance.home / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        self.instance.run("import_memories", "busy", path, *options)

    def skip_reading(self) -> None:
        """Drop the reading that an import leaves, which would go on into the next part."""
        self.database.execute("DELETE FROM knowledge_unread")

    def sweep(self) -> None:
        self._job("sweeps", {}, "sweep")

    def erasure(self) -> None:
        self._job("erasures", {"subject": "user-0"}, "erasure")

    def scrub(self) -> None:
        report = self.instance.run_json("scrub", "--all")
        assert report["not_done"] == report["locked"] == [], report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=50_000, help="a multiple of 1,000")
    parser.add_argument("--only", choices=PARTS, action="append")
    options = parser.parse_args()
    with Instance() as instance:
        attach_django(instance)
        bench = Bench(instance, options.memories)
        works = {"dry_run": partial(bench.import_file, "--dry-run"), "import": bench.import_file}
        [(size,)] = bench.database.execute("SELECT pg_database_size(current_database())")
        print(f"The database has {size / 1e6:,.0f} MB. Each row's quiet time comes just before it.")
        heads = ("seconds", "p50", "slowest", "quiet p50", "quiet slowest", "ratio", "table lock")
        print(f"| during | {' | '.join(heads)} |\n|{' --- |' * 8}")
        bench.during(partial(time.sleep, QUIET_SECONDS))
        for part in options.only or PARTS:
            _, quiet, _ = bench.during(partial(time.sleep, QUIET_SECONDS))
            seconds, times, wait = bench.during(works.get(part) or getattr(bench, part))
            bench.skip_reading()
            figures = [f"{f(each):.0f} ms" for each in (times, quiet) for f in (np.median, max)]
            cells = [f"{seconds:.0f}", *figures, f"{max(times) / max(quiet):.1f}", f"{wait:.0f} ms"]
            print(f"| {part} | {' | '.join(cells)} |", flush=True)
        errors = [*bench.searches.errors, *bench.noise.errors]
        assert not errors, errors[:3]


if __name__ == "__main__":
    main()
