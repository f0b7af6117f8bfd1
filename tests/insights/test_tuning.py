import pytest

from memgov.insights.tuning import by_chance
from tests.insights.support import carry_over, popular_but_unimportant, tune


def test_better_weights_are_proposed_and_apply_only_when_adopted(clock, acme, outsider):
    popular_but_unimportant(acme)
    tuning = tune(acme)

    assert tuning["result"]["current"]["lost"] == 30
    assert tuning["result"]["best"]["lost"] == 0
    assert tuning["proposal"]["gamma"] > 0.3
    assert acme.get("/policy")["version"] == 1

    outsider.post(f"/tunings/{tuning['id']}/adopt", 404)
    for _ in range(2):
        assert acme.post(f"/tunings/{tuning['id']}/adopt")["adopted_version"] == 2
    assert acme.get("/policy")["weights"]["gamma"] == tuning["proposal"]["gamma"]
    assert len(acme.events(action="tuning.adopted")) == 1


def test_what_wins_only_on_the_earlier_history_is_not_proposed(clock, acme):
    carry_over(acme, 30, "fad", age=60, importance=0.1, accessed=[50, 49, 48, 47, 46, 20] * 3)
    carry_over(acme, 40, "steady", age=60, importance=0.55, accessed=[5, 4, 3] * 2)
    carry_over(acme, 20, "late", age=30, importance=0.55)
    tuning = tune(acme)

    assert min(trial["lost"] for trial in tuning["tried"]) < tuning["tried"][0]["lost"]
    assert tuning["result"]["best"]["lost"] > tuning["result"]["current"]["lost"]
    assert tuning["proposal"] is None
    assert acme.post(f"/tunings/{tuning['id']}/adopt", 409)["code"] == "no_proposal"


def test_a_proposal_is_stale_once_the_policy_has_changed(clock, acme):
    popular_but_unimportant(acme)
    tuning = tune(acme)
    acme.set_policy(grace_days=3)

    assert acme.post(f"/tunings/{tuning['id']}/adopt", 409)["code"] == "stale_version"


def test_without_history_nothing_is_proposed(acme):
    assert acme.post("/tunings", 202)["id"] == acme.post("/tunings", 202)["id"]
    tuning = tune(acme)

    assert (tuning["result"]["enough_history"], tuning["proposal"]) == (False, None)


@pytest.mark.parametrize(("saved", "lost", "exact"), [(8, 2, 0.0547), (3, 0, 0.125), (2, 2, 1)])
def test_the_sign_test_is_near_the_exact_one(saved, lost, exact):
    assert by_chance(saved, lost) == pytest.approx(exact, abs=0.005)
