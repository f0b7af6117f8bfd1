import random
from datetime import timedelta

import pytest

from memgov.insights.simulations import MAX_RUNNING
from tests.insights.support import carry_over, outcomes, simulate


@pytest.fixture
def crowded(clock, acme):
    """Fill 90 of 100.

    The oldest memories are the important ones, needed again after a long pause.
    """
    carry_over(acme, 30, "vital", age=100, importance=0.7, accessed=[10])
    carry_over(acme, 59, "chatter", age=80, importance=0.1)
    carry_over(acme, 1, "first", age=80, importance=0.5, accessed=[20])
    return acme


def test_a_policy_is_compared_with_baselines_that_keep_as_many(crowded):
    simulation = simulate(crowded)
    found = outcomes(simulation)

    assert simulation["plan"]["counts"]["deleted"] == 30
    assert (simulation["replay"]["needed"], simulation["replay"]["basis"]) == (31, "returned")
    assert {name: (outcome["kept"], outcome["lost"]) for name, outcome in found.items()} == {
        "candidate": (60, 0),
        "current": (60, 0),
        "keep_everything": (90, 0),
        "fifo": (60, 30),
        "lru": (60, 30),
        "lfu": (60, 30),
        "importance": (60, 0),
        "frequency_recency_utility": (60, 0),
    }
    assert found["candidate"]["storage_saved"] == 0.3333
    assert found["lru"]["lost_by_sweep"][0] == 0
    assert found["lru"]["lost_by_sweep"][-1] == 30


def test_a_simulation_changes_nothing(crowded):
    before = crowded.all("/memories"), crowded.get("/policy")
    simulation = simulate(crowded, target_at=0.1)

    assert outcomes(simulation)["candidate"]["kept"] == 10
    assert outcomes(simulation)["current"]["kept"] == 60
    assert (crowded.all("/memories"), crowded.get("/policy")) == before


def test_later_accesses_do_not_save_a_memory_from_an_earlier_sweep(crowded):
    by_frequency = simulate(crowded, weights={"alpha": 0, "beta": 0, "gamma": 1})

    assert outcomes(by_frequency)["candidate"]["lost"] == 30


def test_being_missed_later_does_not_protect_a_memory_earlier(crowded):
    [missed] = carry_over(crowded, 1, "trifle", age=90, importance=0.05)
    crowded.post("/feedback", missing=[missed["id"]])

    assert crowded.read(missed)["protected"]
    assert outcomes(simulate(crowded))["candidate"]["lost"] == 1


def test_protection_and_grace_hold_in_a_replay(clock, acme):
    carry_over(acme, 25, "pinned", age=50, importance=0, protected=True, accessed=[10])
    carry_over(acme, 25, "lasting", age=50, importance=0.95)
    carry_over(acme, 10, "old", age=50, importance=0.5)
    carry_over(acme, 20, "new", age=2, importance=0)
    found = outcomes(simulate(acme, target_at=0.1))

    assert (found["candidate"]["kept"], found["candidate"]["lost"]) == (70, 0)


def test_another_quota_can_be_tried(crowded):
    assert outcomes(simulate(crowded, max_memories=1000))["candidate"]["storage_saved"] == 0


def test_replaying_the_policy_in_force_matches_what_its_daily_sweeps_did(clock, acme):
    chance, kept, memories = random.Random(3), [], []
    acme.set_policy(
        urgent_at=None,
        review_timeout_days=0,
        grace_days=2,
        observe_days=3,
        task_ttl_days=2,
        ignored_limit=2,
        backup_days=90,
        trigger_at=0.5,
        target_at=0.45,
    )
    for day in range(14):
        drafts = [
            {
                "content": f"parcel {day}-{number}",
                "subject": f"user-{day}",
                "importance": chance.random() * 0.8,
                "ttl_class": chance.choice(["general", "general", "task"]),
            }
            for number in range(6)
        ]
        # A replay's first sweep is a second before the first need, so the two keep in step.
        clock.shift(timedelta(seconds=1))
        memories += acme.post("/memories/batch", memories=drafts)["results"]
        for subject in {day, chance.randint(0, day)}:
            recall = acme.search("parcel", subject=f"user-{subject}")
            used = [result["id"] for result in recall["results"][:2]]
            acme.post("/feedback", recall_id=recall["recall_id"], used=used)
        clock.shift(timedelta(days=1, seconds=-1))
        kept.append(acme.sweep()["usage_after"])
    simulation = simulate(acme)
    replayed = outcomes(simulation)["candidate"]

    assert simulation["replay"]["basis"] == "used"
    assert simulation["replay"]["unseen"]["removed"] == len(memories) - kept[-1] > 20
    assert replayed["kept_by_sweep"][1:] == kept
    assert replayed["lost"] == 0


def test_too_little_history_is_reported_and_the_plan_still_given(acme):
    carry_over(acme, 5, "note", age=30, accessed=[10])
    simulation = simulate(acme, max_age_days=20)

    assert simulation["plan"]["counts"]["deleted"] == 5
    assert simulation["replay"]["enough_history"] is False
    assert "there are 5 over 10" in simulation["replay"]["message"]


def test_another_tenant_sees_neither_the_simulation_nor_the_history(crowded, outsider):
    outsider.get(f"/simulations/{simulate(crowded)['id']}", 404)

    assert simulate(outsider)["replay"]["needed"] == 0


@pytest.mark.parametrize(
    "body",
    [
        {"policy": {"weights": {"alpha": 0.9}}},
        {"policy": {"colour": "red"}},
        {"policy": {"preset": "none"}},
        {"policy": 3},
        {"policy": None},
        {"max_memories": 0},
    ],
)
def test_an_invalid_candidate_is_refused_at_once(acme, body):
    acme.post("/policy/simulate", 400, **body)

    assert acme.all("/simulations") == []


def test_only_an_admin_simulates_and_only_so_many_at_once(acme):
    acme.with_key().post("/policy/simulate", 403)
    for _ in range(MAX_RUNNING):
        acme.post("/policy/simulate", 202)

    assert acme.post("/policy/simulate", 409)["code"] == "busy"
