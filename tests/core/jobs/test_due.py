"""Periodic work comes to a tenant only when it may have some."""

from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from memgov.celery import app
from memgov.core.jobs import runner
from memgov.core.jobs.due import for_due_tenants
from memgov.insights.metrics import exposition
from tests.customer import Customer


def test_work_follows_a_change_a_read_a_time_or_a_failure(clock, acme):
    seen, results = [], {}

    def work(tenant):
        seen.append(tenant.slug)
        return results.get(tenant.slug, lambda: None)()

    def due(**options):
        seen.clear()
        for_due_tenants(work, **options)
        return seen

    assert due() == ["outsider", "acme"]
    assert due() == []
    acme.remember("Likes tea")
    clock.shift(timedelta(minutes=5))
    results["acme"] = lambda: 1 / 0
    assert due() == due() == ["acme"]
    results["acme"] = lambda: timezone.now() + timedelta(hours=1)
    assert due() == ["acme"]
    acme.search("tea")
    assert due() == []
    clock.shift(timedelta(minutes=5))
    assert due(after_reads=True) == ["acme"]
    assert due(after_reads=True) == []
    clock.shift(timedelta(hours=1))
    assert due() == ["acme"]


def test_idle_tenants_add_no_statement_to_the_frequent_tasks_or_a_scrape(clock, acme):
    runner.load_kinds()
    daily = ("expire_", "prune_", "scrub")
    frequent = [name for name in app.conf.beat_schedule if not any(d in name for d in daily)]

    def statements():
        for _ in range(3):
            clock.shift(timedelta(minutes=15))
            with CaptureQueriesContext(connection) as captured:
                for name in frequent:
                    app.tasks[name].run()
                exposition(broker_is_up=True)
        return [query["sql"] for query in captured]

    acme.remember("Likes tea", subject="ada")
    few = statements()
    for number in range(3):
        Customer.create(f"idle-{number}")
    assert len(statements()) == len(few)
    assert not [sql for sql in few if "memgov.tenant" in sql]
