from datetime import timedelta

import pytest

from tests.customer import ago, ahead


def effective_state(customer, memory):
    now = customer.read(memory)
    return now["state"], now["reason"]


@pytest.mark.parametrize(
    ("ttl_class", "expires_at"),
    [
        ("preference", None),
        ("general", None),
        ("task", "2027-03-31T12:00:00Z"),
        ("environment", "2027-03-31T12:00:00Z"),
        ("ephemeral", "2027-03-02T12:00:00Z"),
    ],
)
def test_each_class_has_its_time_to_live(clock, acme, ttl_class, expires_at):
    assert acme.remember("x", ttl_class=ttl_class, conversation="c")["expires_at"] == expires_at


@pytest.mark.parametrize(
    ("content", "ttl_class"),
    [
        ("I am allergic to peanuts", "preference"),
        ("The staging server runs PostgreSQL 16.2", "environment"),
        ("TODO: the migration is blocked on the code review", "task"),
        ("We saw a heron by the lake", "general"),
    ],
)
def test_an_omitted_class_is_inferred(acme, content, ttl_class):
    assert acme.remember(content, conversation="c")["ttl_class"] == ttl_class


def test_expiry_shows_in_reads_and_in_search_before_any_sweep(clock, acme):
    fading = acme.remember("The gate code is 4471", importance=0.5, expires_at=ahead(seconds=2))
    fresh = acme.remember("The gate code is 9902", importance=0.5)
    clock.shift(timedelta(seconds=3))

    first, second = acme.search("gate code")["results"]

    assert (first["id"], second["id"]) == (fresh["id"], fading["id"])
    assert (second["state"], second["reason"], second["expired"]) == ("demoted", "expired", True)
    assert [memory["id"] for memory in acme.all("/memories", state="demoted")] == [fading["id"]]
    assert [memory["id"] for memory in acme.all("/memories", state="active")] == [fresh["id"]]
    assert acme.get("/usage")["by_state"]["demoted"] == 1


def test_what_expires_is_demoted_observed_queued_and_only_then_deleted(clock, acme):
    memory = acme.remember("Waiting on the plumber", ttl_class="task", importance=0.3)
    clock.shift(timedelta(days=30))
    assert acme.sweep()["counts"]["demoted"] == 1
    clock.shift(timedelta(days=20))
    acme.search("plumber")
    clock.shift(timedelta(days=20))
    acme.sweep()
    assert effective_state(acme, memory) == ("demoted", "expired")

    clock.shift(timedelta(days=1))
    counts = acme.sweep()["counts"]

    assert (counts["queued"], counts["deleted"]) == (1, 1)
    assert acme.all("/backups")[0]["reason"] == "expired"


def test_a_protected_memory_outlives_its_expiry(clock, acme):
    memory = acme.remember("Keep me", protected=True, importance=0, expires_at=ahead(days=1))
    for _ in range(3):
        clock.shift(timedelta(days=30))
        acme.sweep()
    assert effective_state(acme, memory) == ("active", None)


def test_a_new_time_to_live_applies_to_existing_memories_but_not_to_given_dates(clock, acme):
    derived = acme.remember("a", ttl_class="task")
    given = acme.remember("b", ttl_class="task", expires_at=ahead(days=9))
    acme.set_policy(task_ttl_days=5)
    assert acme.read(derived)["expires_at"] == "2027-03-06T12:00:00Z"
    assert acme.read(given)["expires_at"] == "2027-03-10T12:00:00Z"


def test_completing_a_task_demotes_its_task_memories_only(acme):
    progress = acme.remember("Step two is done", task="move/house", ttl_class="task")
    guarded = acme.remember("Step three", task="move/house", ttl_class="task", protected=True)
    preference = acme.remember("Prefers mornings", task="move/house", ttl_class="preference")
    other = acme.remember("Step one", task="another", ttl_class="task")

    assert acme.post("/tasks/move/house/complete") == {"demoted": 1}

    assert effective_state(acme, progress) == ("demoted", "task_completed")
    assert {effective_state(acme, m) for m in (guarded, preference, other)} == {("active", None)}
    late = acme.remember("A late note", task="move/house", ttl_class="task")
    assert (late["state"], late["reason"]) == ("demoted", "task_completed")
    assert acme.post("/tasks/move/house/complete") == {"demoted": 0}


def test_a_bound_key_completes_only_its_own_part_of_a_shared_task(acme):
    mine = acme.remember("mine", subject="a", task="onboarding", ttl_class="task")
    theirs = acme.remember("theirs", subject="b", task="onboarding", ttl_class="task")
    acme.with_key(subject="a").post("/tasks/onboarding/complete")
    assert (effective_state(acme, mine)[0], effective_state(acme, theirs)[0]) == (
        "demoted",
        "active",
    )


def test_an_environment_fact_is_uncertain_until_it_is_confirmed(clock, acme):
    fact = acme.remember("We run Go 1.22", ttl_class="environment", created_at=ago(days=31))
    assert acme.search("Go version")["results"][0]["uncertain"] is True
    assert [memory["id"] for memory in acme.all("/verifications")] == [fact["id"]]
    acme.sweep()

    confirmed = acme.act(fact, "confirm")

    assert (confirmed["state"], confirmed["uncertain"]) == ("active", False)
    assert confirmed["expires_at"] == "2027-03-31T12:00:00Z"
    assert acme.all("/verifications") == []


def test_quarantine_hides_from_search_and_from_sweeps_but_still_counts(acme):
    acme.set_policy(trigger_at=0.01, target_at=0)
    memory = acme.remember("A suspect claim", importance=0, created_at=ago(days=90))
    assert acme.act(memory, "quarantine")["state"] == "quarantined"
    assert acme.found("suspect claim", include_archived=True) == []
    assert acme.sweep()["shortfall_reasons"] == {"quarantined": 1}
    assert acme.act(memory, "archive", 409)["code"] == "wrong_state"
    acme.act(memory, "restore")
    assert acme.found("suspect claim") == [memory["id"]]


def test_a_bound_key_cannot_complete_a_task_in_which_it_has_no_part(acme):
    acme.with_key(subject="a").post("/tasks/job-9/complete")
    assert (
        acme.remember("Blocked", subject="b", task="job-9", ttl_class="task")["state"] == "active"
    )
