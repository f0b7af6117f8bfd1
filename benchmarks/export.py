"""How much memory an export needs, for a tenant and for its one subject.

    python -m benchmarks.export [--memories 6000 60000]

Each export runs in a new process. The figure is how far that process grows.
"""

import argparse
import multiprocessing
import time

import django
import psutil

from benchmarks.instance import django_on_fresh_servers


def measure(tenant, of_subject: bool) -> str:
    from memgov.compliance.export import export_subject, export_tenant
    from tenants.actors import Actor

    actor, process, began = Actor.system(tenant, "benchmark"), psutil.Process(), time.monotonic()
    before = peak = process.memory_info().rss
    lines = 0
    chunks = (
        export_subject(actor=actor, name="user-0") if of_subject else export_tenant(actor=actor)
    )
    for chunk in chunks:
        lines, peak = lines + chunk.count("\n"), max(peak, process.memory_info().rss)
    assert lines == tenant.memory_count, lines
    return f"{(peak - before) / 1e6:.0f} MB in {time.monotonic() - began:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, nargs="+", default=[6000, 60_000])
    options = parser.parse_args()
    with django_on_fresh_servers() as layout:
        from benchmarks.seeding import seed_tenant

        print("| memories | a tenant's export | a subject's |\n| --- | --- | --- |")
        for size in options.memories:
            tenant = seed_tenant(layout, f"of-{size}", memories=size, max_memories=size, subjects=1)
            cells = []
            for of_subject in (False, True):
                with multiprocessing.get_context("spawn").Pool(1, django.setup) as pool:
                    cells.append(pool.apply(measure, [tenant, of_subject]))
            print(f"| {size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
