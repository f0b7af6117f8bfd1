"""Sorting by value in a tenant that is large enough to have its access sums precomputed."""

import random
from datetime import timedelta

import pytest

from memgov.insights.trends.models import Frequency
from memgov.insights.trends.value_order import record_frequencies
from tenants.scope import tenant_scope
from tests.customer import ago, run_jobs


@pytest.fixture
def precomputed(clock, acme, monkeypatch):
    monkeypatch.setattr("memgov.insights.trends.value_order.MIN_MEMORIES", 10)
    rng = random.Random(1)
    drafts = [
        {
            "content": f"shelf {number}",
            "importance": rng.random() / 10,
            "created_at": ago(days=99),
            "usage": {
                "tasks": rng.randrange(3),
                "references": rng.randrange(3),
                "accessed_at": [ago(days=rng.randint(1, 90)) for _ in range(number * 2)],
            },
        }
        for number in range(24)
    ]
    memories = acme.post("/memories/batch", 201, memories=drafts)["results"]
    record_frequencies(acme.tenant)
    return memories


def values(admin, sort):
    return [row.record.value for row in admin.get("memories", sort=sort).context["table"].page]


def test_the_order_follows_time_and_changes_since_the_sums_were_computed(
    clock, acme, admin, precomputed
):
    clock.shift(timedelta(days=9))
    acme.patch(f"/memories/{precomputed[1]['id']}", importance=0.7)
    acme.remember("A newcomer", importance=0.5)
    for _ in range(8):
        acme.search("shelf 0", limit=1)
    rising = values(admin, "value")
    assert (len(rising), rising) == (25, sorted(rising))
    assert values(admin, "-value") == rising[::-1]
    acme.set_policy(decay_lambda=0.2)
    assert values(admin, "value") == sorted(values(admin, "value"))


def test_a_sum_is_stored_only_for_a_memory_with_accesses_and_is_erased_with_it(acme, precomputed):
    acme.call("DELETE", f"/memories/{precomputed[5]['id']}")
    run_jobs()
    with tenant_scope(acme.tenant):
        kept = set(map(str, Frequency.objects.values_list("pk", flat=True)))
    assert kept == {memory["id"] for memory in precomputed[1:]} - {precomputed[5]["id"]}
