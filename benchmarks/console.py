"""How long each page of the console takes to serve in a large tenant, and in how many queries.

    python -m benchmarks.console [--memories 100000]

The tenant has ten accesses for each memory. A real sweep at 80% of its quota fills the queue, the
backups and the audit log, and the demo's steps give the other pages something to show. Each
page in the tests' table of routes then goes through Django's whole stack, as its owner, in this
process. A figure is the median of seven requests after one that warms up.
"""

import argparse
import logging
import statistics
import sys
import time

from benchmarks.instance import django_on_fresh_servers

REQUESTS = 7
BUDGET_MS = 300
# Seed more than was asked for, since the sweep deletes some.
SEED_FACTOR = 1.1
VARIANTS = [
    ("memories", {"q": "violin Lisbon"}),
    ("memories", {"subject": "user-7"}),
    ("memories", {"state": "queued"}),
    ("memories", {"page": 2000}),
    ("memories", {"per_page": 250}),
    ("memories", {"sort": "value"}),
    ("memories", {"sort": "-value"}),
    ("memories", {"sort": "value", "state": "active", "page": 40}),
    ("memories", {"sort": "-value", "subject": "user-7"}),
    ("playground", {"query": "Who repaired a violin?", "subject": "user-7"}),
    ("review", {"q": "violin"}),
]


def prepare(layout, memories):
    from django.db import connections

    from benchmarks.seeding import seed_tenant
    from memgov.accounts.members import ensure_user
    from memgov.accounts.tenants import set_operator
    from memgov.console.demo.content import TRAVEL
    from memgov.console.demo.history import set_up_demo_tenant, start_demo_experiment
    from memgov.console.demo.load import STEPS
    from memgov.insights.trends.value_order import record_frequencies
    from memgov.retention.policies import change_policy
    from memgov.retention.review import decide, open_items
    from memgov.retention.sweep.schedule import start_sweep
    from tenants.scope import tenant_scope

    seeded = int(round(memories * SEED_FACTOR, -3))
    tenant = seed_tenant(
        layout, "large", memories=seeded, max_memories=seeded * 5 // 4, accesses_each=10
    )
    user, _ = ensure_user("owner@example.com")
    set_operator(user=user, operator=True)
    demo = set_up_demo_tenant(TRAVEL, tenant, user)
    change_policy(actor=demo.owner, changes={"auto_approve_below": 0.07})
    start_sweep(actor=demo.owner)
    demo.run_jobs()
    # What autovacuum does after so many changes.
    connections["owner"].cursor().execute("VACUUM ANALYZE")
    with tenant_scope(tenant):
        items = list(open_items().values_list("pk", flat=True)[:500])
    decide(actor=demo.reviewer, item_ids=items, decision="keep")
    # The hourly task. The steps then add accesses that it has not seen.
    record_frequencies(tenant)
    for step in (*STEPS, start_demo_experiment):
        step(demo)
    connections["owner"].cursor().execute("VACUUM ANALYZE")
    tenant.refresh_from_db()
    with tenant_scope(tenant):
        print(
            f"{tenant.memory_count:,} memories, {open_items().count():,} waiting for review, "
            f"{tenant.audit_sequence:,} events"
        )
    return tenant, user


def measure(label, send, requests=REQUESTS):
    from django.db import connection
    from django.test.utils import CaptureQueriesContext

    times = []
    for _ in range(requests):
        started = time.perf_counter()
        response = send()
        times.append(1000 * (time.perf_counter() - started))
        if response.status_code not in (200, 302):
            sys.exit(f"{label} answered {response.status_code}.")
    with CaptureQueriesContext(connection) as queries:
        send()
    median = statistics.median(times)
    print(f"{label:<70}{median:7.0f} ms{len(queries):5} queries", flush=True)
    return median


def measure_pages(tenant, user):
    from functools import partial
    from urllib.parse import urlencode

    from django.test import Client

    from tests.console.routes import ROUTES, address

    client = Client(headers={"Host": "127.0.0.1"})
    client.force_login(user)
    routes = {route.name: route for route in ROUTES}
    pages = [(route.name, {}) for route in ROUTES if route.get]
    medians = {}
    for name, query in [*pages, *VARIANTS]:
        label, url = f"{name} {urlencode(query)}".strip(), address(routes[name], tenant)
        if client.get(url, query).streaming:
            continue  # a download, whose time grows with its size
        medians[label] = measure(label, partial(client.get, url, query))
    over = [label for label, median in medians.items() if median >= BUDGET_MS]
    print(
        f"\n{len(medians) - len(over)} of {len(medians)} are under {BUDGET_MS} ms.",
        *over,
        sep="\n  ",
    )
    preview = partial(client.post, address(routes["policy-rollback"], tenant))
    measure("A preview of a policy, which plans two sweeps", preview, requests=3)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--memories", type=int, default=100_000)
    memories = parser.parse_args().memories
    with django_on_fresh_servers() as layout:
        logging.disable(logging.INFO)
        measure_pages(*prepare(layout, memories))


if __name__ == "__main__":
    main()
