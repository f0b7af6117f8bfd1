from datetime import timedelta

import pytest

from tests.customer import ago

WORKED_EXAMPLES = [
    (0.6, 0, 0, [], 0, 0, 0.2400),
    (0.3, 3, 9, [0, 30, 90, 180], 0.4005, 0.0771, 0.2633),
    (0.6, 9, 9, [1] * 15, 0.5, 0.4950, 0.5385),
    (0.8, 500, 500, [0.5] * 100, 1, 1, 0.9200),
]


def with_history(customer, importance, tasks=0, references=0, ages=()):
    usage = {"tasks": tasks, "references": references, "accessed_at": [ago(days=a) for a in ages]}
    return customer.remember("Prefers aisle seats", importance=importance, usage=usage)


@pytest.mark.parametrize(("s", "tasks", "references", "ages", "d", "f", "v"), WORKED_EXAMPLES)
def test_the_worked_examples_come_out_to_four_decimals(acme, s, tasks, references, ages, d, f, v):
    memory = with_history(acme, s, tasks, references, ages)
    expected = {"value": v, "importance": s, "dynamic": d, "frequency": f}
    assert memory["score"] == acme.read(memory)["score"] == expected


@pytest.mark.parametrize(
    ("preset", "value"), [("assistant", 0.5485), ("support", 0.529), ("knowledge_base", 0.5175)]
)
def test_a_preset_reweighs_the_same_parts(acme, preset, value):
    memory = with_history(acme, 0.6, 9, 9, [1] * 15)
    acme.set_policy(preset=preset)
    assert acme.read(memory)["score"]["value"] == value


def test_only_the_last_hundred_accesses_count(clock, acme):
    memory = with_history(acme, 0.5, ages=[400] * 100)
    before = memory["score"]["frequency"]
    acme.search("aisle seats")
    # One of 400 days ago gives way to one of today.
    assert acme.read(memory)["score"]["frequency"] == pytest.approx(
        before * 0.99 + 1 / 30, abs=1e-4
    )


def test_an_ancient_access_under_the_fastest_decay_is_no_error(acme):
    acme.set_policy(decay_lambda=1)
    assert with_history(acme, 0.5, ages=[30_000])["score"]["frequency"] == 0


def test_a_search_is_an_access_but_reading_and_listing_are_not(clock, acme):
    memory = with_history(acme, 0.5)
    acme.read(memory)
    acme.all("/memories")
    assert acme.read(memory)["score"]["frequency"] == 0
    acme.search("aisle seats")
    assert acme.read(memory)["score"]["frequency"] == 0.0333
    clock.shift(timedelta(days=100))
    assert acme.read(memory)["score"]["frequency"] == 0.0123


def test_being_the_source_of_another_memory_is_a_reference(acme):
    source = acme.remember("Flew to Lisbon in May")
    acme.remember("Travels in spring", derived_from=[source["id"]])
    assert acme.read(source)["usage"]["references"] == 1
