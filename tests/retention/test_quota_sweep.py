from datetime import timedelta

from tests.customer import ago


def old(customer, count, prefix, **fields):
    return customer.remember_many(count, prefix, **{"created_at": ago(days=30), **fields})


def graded(customer, count, **fields):
    """Write old memories in order of rising value."""
    memories = [
        {"content": f"graded {n}", "importance": n / 200, "created_at": ago(days=30), **fields}
        for n in range(count)
    ]
    return customer.post("/memories/batch", memories=memories)["results"]


def ids(memories, key="id"):
    return {memory[key] for memory in memories}


def test_the_lowest_values_go_until_the_target_and_no_protected_memory_does(acme, outsider):
    protected = old(acme, 10, "vital", importance=0, protected=True)
    low = graded(acme, 70)
    others = old(outsider, 5, "theirs", importance=0)

    sweep = acme.sweep()

    assert sweep["counts"] == {
        "scored": 80, "demoted": 0, "queued": 20, "deleted": 20, "archived": 0, "purged": 0
    }  # fmt: skip
    assert (sweep["shortfall"], acme.get("/usage")["memories"]) == (0, 60)
    assert ids(acme.all("/backups"), "memory") == ids(low[:20])
    assert ids(acme.all("/memories")) == ids(protected + low[20:])
    assert ids(outsider.all("/memories")) == ids(others)


def test_nothing_goes_just_below_the_trigger(acme):
    graded(acme, 79)
    sweep = acme.sweep()
    assert (sweep["counts"]["queued"], sweep["target"], sweep["usage_after"]) == (0, None, 79)


def test_a_dry_run_has_the_same_plan_and_changes_nothing(acme):
    low = graded(acme, 85)
    events = len(acme.events())

    dry = acme.sweep(dry_run=True)

    assert (acme.get("/usage")["memories"], len(acme.events())) == (85, events)
    plan = acme.all(f"/sweeps/{dry['id']}/plan")
    assert ids(plan, "memory") == ids(low[:25])
    assert {(c["outcome"], c["reason"], c["rule"]) for c in plan} == {
        ("deleted", "quota", "auto_approve")
    }
    real = acme.sweep()
    assert (real["counts"], real["usage_after"]) == (dry["counts"], dry["usage_after"])


def test_ties_go_to_the_demoted_and_then_to_the_oldest(acme):
    acme.set_policy(trigger_at=0.05, target_at=0.03)
    same = [
        acme.remember(f"same {days}", importance=0.2, created_at=ago(days=days))
        for days in (50, 40, 30, 20)
    ]
    expired = acme.remember("same", importance=0.2, created_at=ago(days=10), expires_at=ago(days=1))
    acme.sweep()
    assert ids(acme.all("/backups"), "memory") == ids([expired, same[0]])


def test_a_shortfall_comes_with_its_reasons(acme):
    old(acme, 40, "vital", protected=True)
    acme.remember_many(20, "fresh", importance=0)
    old(
        acme,
        5,
        "busy",
        importance=0.8,
        usage={"tasks": 99, "references": 99, "accessed_at": [ago(hours=1)] * 30},
    )
    old(acme, 10, "middling", importance=0.8)
    old(acme, 5, "chatter", importance=0)

    sweep = acme.sweep()

    assert (sweep["usage_after"], sweep["shortfall"]) == (75, 15)
    assert sweep["shortfall_reasons"] == {
        "protected": 40, "grace": 20, "high_value": 5, "awaiting_review": 10
    }  # fmt: skip
    assert {"shortfall", "reviews_waiting", "deleted"} <= ids(acme.all("/notices"), "kind")


def test_a_value_exactly_at_the_threshold_needs_a_reviewer(acme):
    old(acme, 80, "borderline", importance=0.75)
    counts = acme.sweep()["counts"]
    assert (counts["queued"], counts["deleted"]) == (20, 0)


def test_a_busy_subject_is_relieved_before_the_others_lose_anything(acme):
    acme.set_policy(max_per_subject=50)
    busy = graded(acme, 45, subject="busy", ttl_class="general")
    quiet = old(acme, 34, "quiet", subject="quiet", importance=0)
    acme.sweep()
    assert ids(acme.all("/backups"), "memory") == ids(busy[:15])
    assert len(acme.all("/memories", subject="quiet")) == len(quiet)


def test_each_disposal_is_logged_with_its_score_reason_policy_and_approver(acme):
    lowest = graded(acme, 80)[1]
    sweep = acme.sweep()
    (event,) = acme.events(memory=lowest["id"], action="memory.deleted")
    assert event.data == {
        "from": "active",
        "reason": "quota",
        "score": {"value": 0.002, "importance": 0.005, "dynamic": 0, "frequency": 0},
        "policy_version": 1,
        "approved_by": "rule:auto_approve",
        "sweep": sweep["id"],
    }


def test_what_awaits_review_is_archived_rather_than_left_to_block_writes(acme):
    old(acme, 96, "middling", importance=0.8)
    counts = acme.sweep()["counts"]
    assert (counts["archived"], counts["deleted"]) == (36, 0)
    assert acme.get("/usage")["by_state"]["archived"] == 36
    assert [notice["kind"] for notice in acme.all("/notices")] == ["archived"]
    assert acme.all("/queue") == []


def test_a_queued_memory_is_released_when_a_new_policy_guards_it(acme):
    old(acme, 80, "middling", importance=0.8)
    acme.sweep()
    acme.set_policy(keep_above=0.31)
    acme.sweep()
    assert acme.all("/queue") == []
    assert acme.get("/usage")["by_state"]["active"] == 80


def test_backups_are_purged_after_their_days_and_important_ones_later(clock, acme):
    plain = acme.remember("plain", importance=0.3, ttl_class="general")
    weighty = acme.remember("weighty", importance=0.6, ttl_class="general")
    liked = acme.remember("liked", importance=0.1, ttl_class="preference")
    for memory in (plain, weighty, liked):
        acme.act(memory, "discard")
    assert {backup["memory"]: backup["purge_at"] for backup in acme.all("/backups")} == {
        plain["id"]: "2027-03-08T12:00:00Z",
        weighty["id"]: "2027-05-30T12:00:00Z",
        liked["id"]: "2027-05-30T12:00:00Z",
    }

    clock.shift(timedelta(days=7))
    assert acme.sweep()["counts"]["purged"] == 0
    clock.shift(timedelta(seconds=1))
    assert acme.sweep()["counts"]["purged"] == 1
    acme.act(plain, "restore", 404)
    clock.shift(timedelta(days=83))
    assert acme.sweep()["counts"]["purged"] == 2
    assert acme.all("/backups") == []
