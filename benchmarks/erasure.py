"""How long it takes to hide and to erase a large subject, and how much memory an export needs.

    python -m benchmarks.erasure [--memories 23000] [--runs 3]

Each run has a tenant of its own with two such subjects, fully indexed and with two accesses for
each memory, and erases one. Hiding is the whole of `POST /erasures`, through Django's test client
and with a durable commit. The job then runs in this process, step by step as a worker runs it.
"""

import argparse
import statistics
import time
import tracemalloc

from benchmarks.instance import django_on_fresh_servers


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def export_peak(actor, export) -> tuple[int, float]:
    tracemalloc.start()
    lines = sum(chunk.count("\n") for chunk in export(actor))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return lines, peak / 2**20


def measure(layout, slug: str, memories: int, exports: bool) -> dict[str, float]:
    from django.test import Client

    from benchmarks.seeding import seed_tenant
    from memgov.accounts.keys import create_key
    from memgov.compliance.export import export_subject, export_tenant
    from memgov.compliance.scrub import scrub
    from memgov.core.jobs.models import UNFINISHED, Job
    from memgov.core.jobs.runner import run_job
    from tenants.actors import Actor

    size = 2 * memories
    tenant = seed_tenant(
        layout, slug, memories=size, max_memories=size, subjects=2, accesses_each=2
    )
    actor = Actor.system(tenant, "benchmark")
    secret = create_key(actor=actor, name="benchmark", scopes=["erase"])[1]
    client = Client(headers={"Authorization": f"Bearer {secret}", "Host": "localhost"})
    if exports:
        for export in (
            lambda actor: export_subject(actor=actor, name="user-0"),
            lambda actor: export_tenant(actor=actor),
        ):
            print("export of {:,} lines: peak {:.1f} MB".format(*export_peak(actor, export)))

    def request(subject):
        return client.post("/api/v1/erasures", {"subject": subject}, "application/json").json()

    def work(kind):
        while job := Job.objects.filter(kind=kind, state__in=UNFINISHED).first():
            run_job(job.pk)
            job.refresh_from_db()
            assert not job.error, job.error

    # Loads the code, as a server's first request has.
    client.get("/api/v1/erasures")
    hidden, erasure = timed(lambda: request("user-0"))
    removed, _ = timed(lambda: work("erasure"))
    scanned, _ = timed(lambda: work("alias_scan"))
    work("erasure")
    erasure = client.get(f"/api/v1/erasures/{erasure['id']}").json()
    assert (erasure["outcome"], erasure["removed"]["memories"]) == ("erased", memories), erasure
    print(f"{slug}: hidden in {hidden:.3f} s, removed in {removed:.2f} s; scrubbing", flush=True)
    return {"hidden": hidden, "erased": hidden + removed, "scan": scanned, "scrub": timed(scrub)[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=23_000, help="a multiple of 500")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--exports", action="store_true", help="trace an export's memory as well")
    options = parser.parse_args()
    with django_on_fresh_servers() as layout:
        runs = [
            measure(layout, f"run-{run}", options.memories, options.exports and not run)
            for run in range(options.runs)
        ]
    for name in runs[0]:
        times = [run[name] for run in runs]
        print(
            f"{name}: {statistics.median(times):.3f} s (slowest of {len(runs)}: {max(times):.3f})"
        )


if __name__ == "__main__":
    main()
