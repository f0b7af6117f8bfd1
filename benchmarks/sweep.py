"""How long a sweep takes to plan and to delete, and how that grows with the tenant.

    python -m benchmarks.sweep [--memories 100000 1000000]

Each tenant is at 80% of its quota, with ten accesses for each memory. A fresh process runs the
sweep's job step by step, exactly as a worker does, and reports its own peak memory.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import django

from benchmarks.instance import django_on_fresh_servers

PLANS = 3


def work(slug: str, chunks: int) -> dict:
    django.setup()
    from memgov.core.commands import get_tenant
    from memgov.core.jobs import runner
    from memgov.retention.models import Backup
    from memgov.retention.sweep.schedule import start_sweep
    from tenants.actors import Actor
    from tenants.scope import tenant_scope

    runner.SLICE_SECONDS = 0
    actor = Actor.system(get_tenant(slug), "benchmark")

    def step(sweep) -> float:
        started = time.perf_counter()
        runner.run_job(sweep.job_id)
        return time.perf_counter() - started

    plans = [step(start_sweep(actor=actor, dry_run=True)) for _ in range(PLANS - 1)]
    sweep = start_sweep(actor=actor)
    plans.append(step(sweep))
    deletions = [step(sweep) for _ in range(chunks)]
    with tenant_scope(actor.tenant):
        assert Backup.objects.count() == chunks * 1000
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return {
        "plans": plans,
        "deletions": deletions,
        "peak_mb": int(status["VmHWM"].split()[0]) // 1024,
    }


def measure(layout, memories: int) -> dict:
    from benchmarks.seeding import seed_tenant

    slug, chunks = f"of-{memories}", memories // 10_000
    seed_tenant(layout, slug, memories=memories, max_memories=memories * 10 // 8, accesses_each=10)
    command = [sys.executable, "-m", "benchmarks.sweep", "--work", slug, str(chunks)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        print(json.dumps(work(options.work[0], int(options.work[1]))))
        return
    with django_on_fresh_servers() as layout:
        for memories in options.memories:
            result = measure(layout, memories)
            plans, deletions = result["plans"], result["deletions"]
            print(
                f"{memories:,} memories, {memories * 10:,} accesses: "
                f"plan {statistics.median(plans):.2f} s (slowest of {PLANS}: {max(plans):.2f}); "
                f"delete 1,000 {statistics.median(deletions) * 1000:.0f} ms "
                f"(slowest {max(deletions) * 1000:.0f}); "
                f"delete {len(deletions) * 1000:,} {sum(deletions):.2f} s; "
                f"peak memory {result['peak_mb']} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
