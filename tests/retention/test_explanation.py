from datetime import datetime, timedelta

import pytest

from memgov.retention.tasks import start_scheduled_sweeps
from tests.customer import ago, run_jobs

BECOMES = {"delete": {"deleted"}, "archive": {"archived"}}


def explain(customer, memory, status=None):
    return customer.get(f"/memories/{memory['id']}/explanation", status)


def test_it_gives_the_parts_of_the_score_the_guards_and_the_raters_reasons(acme, outsider):
    memory = acme.remember("I am allergic to penicillin")
    explanation = explain(acme, memory)
    assert explanation["score"] == memory["score"]
    assert explanation["weights"] == {"alpha": 0.4, "beta": 0.3, "gamma": 0.3}
    assert (explanation["guards"], explanation["next"]["step"]) == (["protected", "grace"], "stay")
    assert explanation["importance_reasons"]
    explain(outsider, memory, 404)


def test_a_general_memory_competes_on_value(acme):
    explanation = explain(acme, acme.remember("A heron", ttl_class="general"))
    assert (explanation["next"]["step"], explanation["next"]["at"]) == ("compete", None)


@pytest.mark.parametrize(
    ("policy", "fields", "step"),
    [
        ({"observe_days": 3}, {"ttl_class": "task", "created_at": 40}, "delete"),
        ({"observe_days": 0}, {"ttl_class": "task", "created_at": 40}, "delete"),
        ({"archive_below": 0.3}, {"created_at": 3}, "archive"),
        ({"archive_unused_days": 20}, {"created_at": 15}, "archive"),
        ({"max_age_days": 10}, {"protected": True, "created_at": 5}, "delete"),
    ],
)
def test_the_predicted_step_comes_with_the_foretold_sweep(clock, acme, policy, fields, step):
    acme.set_policy(**policy)
    fields = {"ttl_class": "general", **fields, "created_at": ago(days=fields["created_at"])}
    memory = acme.remember("x", importance=0.1, **fields)
    foretold = explain(acme, memory)["next"]
    assert foretold["step"] == step

    day = datetime.fromisoformat("2027-03-02T02:00:00Z")
    while explain(acme, memory)["state"] not in BECOMES[step]:
        assert day <= datetime.fromisoformat(foretold["at"])
        clock.move_to(day)
        start_scheduled_sweeps()
        run_jobs()
        day += timedelta(days=1)

    assert day - timedelta(days=1) == datetime.fromisoformat(foretold["at"])


def test_a_deleted_memory_shows_when_its_backup_is_purged(clock, acme):
    memory = acme.remember("x", importance=0.1, ttl_class="general")
    acme.act(memory, "discard")
    explanation = explain(acme, memory)
    assert (explanation["state"], explanation["reason"]) == ("deleted", "manual")
    assert (explanation["next"]["step"], explanation["next"]["at"]) == (
        "purge",
        "2027-03-09T02:00:00Z",
    )
