"""What idle tenants cost, in transactions a second.

    python -m benchmarks.idle [--tenants 1000 10000]

Each periodic task runs once in this process, and its transactions are weighted by how often it is
scheduled. A day's sweeps and all that follows from them are counted for ten tenants.
"""

import argparse
import logging
import time
from datetime import UTC, datetime, timedelta

import psycopg
import time_machine

from benchmarks.instance import django_on_fresh_servers
from memgov.operations.local import servers

SAMPLE = 10
DAY = 86_400

_COPY_TENANTS = """
WITH copies AS (
    INSERT INTO tenants_tenant ({names}, uid, slug)
    SELECT {names}, gen_random_uuid(), gen_random_uuid()
    FROM (SELECT * FROM tenants_tenant ORDER BY id LIMIT 1) sample, generate_series(1, %s)
    RETURNING id
)
INSERT INTO jobs_lastrun (tenant_id, name, at, audit_sequence, due_at)
SELECT copies.id, name, at, audit_sequence, due_at FROM copies, jobs_lastrun
WHERE tenant_id = (SELECT min(id) FROM tenants_tenant)
"""


def seconds_between(schedule) -> float:
    if isinstance(schedule, timedelta):
        return schedule.total_seconds()
    return DAY / len(schedule.hour) / len(schedule.minute)


class Tasks:
    def __init__(self, clock) -> None:
        from memgov.celery import app
        from memgov.core.jobs.runner import load_kinds

        load_kinds()
        self.app, self.clock = app, clock
        every = {name: seconds_between(e["schedule"]) for name, e in app.conf.beat_schedule.items()}
        self.frequent = {name: seconds for name, seconds in every.items() if seconds < DAY}
        self.daily = every.keys() - self.frequent

    def _transactions(self) -> int:
        """Count this session's transactions, by the number in its virtual transaction id."""
        from django.db import connection

        with connection.cursor() as cursor:
            cursor.execute("SELECT virtualtransaction FROM pg_locks WHERE pid = pg_backend_pid()")
            return int(cursor.fetchone()[0].partition("/")[2])

    def count(self, work) -> int:
        before = self._transactions()
        work()
        return self._transactions() - before - 1

    def run(self, name: str) -> int:
        from django.utils import timezone

        # A worker also checks its connection before each task.
        return 1 + self.count(lambda: self.app.tasks[name].run(timezone.now()))

    def round(self) -> int:
        from tests.customer import run_jobs

        self.clock.shift(timedelta(minutes=5))
        return sum(map(self.run, self.frequent)) + self.count(run_jobs)

    def day(self) -> int:
        """Go past the next sweep, and return the transactions beyond those of quiet rounds."""
        self.clock.shift(timedelta(days=1, minutes=-25))
        busy = sum(self.round() for _ in range(4)) + sum(map(self.run, self.daily))
        return busy - 4 * self.round()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenants", type=int, nargs="+", default=[1000, 10_000])
    options = parser.parse_args()
    night = datetime.now(UTC).replace(hour=2, minute=0) + timedelta(days=1)
    with (
        django_on_fresh_servers() as layout,
        psycopg.connect(servers.superuser_url(layout), autocommit=True) as database,
        time_machine.travel(night, tick=False) as clock,
    ):
        from django.conf import settings

        from tenants.models import Tenant
        from tests.customer import Customer

        settings.ALLOWED_HOSTS.append("testserver")
        logging.disable(logging.INFO)
        for number in range(SAMPLE):
            Customer.create(f"idle-{number}").remember("Likes green tea", subject="ada")
        tasks = Tasks(clock)
        clock.shift(timedelta(minutes=25))
        daily = [tasks.day() for _ in range(2)][-1] / SAMPLE
        print(f"A tenant's sweep and daily upkeep: {daily:.0f} transactions.")
        print("| idle tenants | a second, between sweeps | a second, over a day | busy |")
        print("| --- | --- | --- | --- |")
        columns = {f.column for f in Tenant._meta.concrete_fields} - {"id", "uid", "slug"}
        for count in sorted(options.tenants):
            copy = _COPY_TENANTS.format(names=", ".join(columns))
            database.execute(copy, [count - Tenant.objects.count()])
            database.execute("ANALYZE tenants_tenant, jobs_lastrun")
            rate = busy = 0.0
            for name, every in tasks.frequent.items():
                began = time.perf_counter()
                rate += tasks.run(name) / every
                busy += (time.perf_counter() - began) / every
            print(f"| {count:,} | {rate:.2f} | {rate + count * daily / DAY:.2f} | {busy:.1%} |")


if __name__ == "__main__":
    main()
