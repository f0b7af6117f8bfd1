import json
import random
from datetime import timedelta
from io import BytesIO

import pytest

from memgov.ingest.uploads.job import start_import
from memgov.insights.tasks import start_all_pattern_runs
from memgov.knowledge.patterns.models import Pattern, PatternRun
from tests.console.support import Member, values_of
from tests.customer import Customer, ago, run_jobs

OFFER = "Offer a case."


@pytest.fixture
def shop(outsider):
    return Customer.create("shop", max_memories=1000)


def event(subject, label, days, **fields):
    return {"content": "Went shopping", "subject": subject, "event": label} | {
        "created_at": ago(days=days),
        **fields,
    }


def buy(shop, count, *thens, alone=0):
    """Let subjects buy a phone, each in another week, and two days later the other things."""
    memories = [event(f"s{n}", "bought:phone", 20 + 7 * n) for n in range(count + alone)]
    memories += [event(f"s{n}", then, 18 + 7 * n) for n in range(count) for then in thens]
    shop.post("/memories/batch", memories=memories)


def mine(shop):
    run = shop.post("/patterns/runs", 202)
    run_jobs()
    assert shop.get(f"/patterns/runs/{run['id']}")["state"] == "done"
    return shop.all("/patterns")


@pytest.fixture
def strategy(shop):
    buy(shop, 21, "bought:case")
    [pattern] = mine(shop)
    shop.post("/memories", **event("ada", "bought:phone", 1, agent="till"))
    return shop.post(f"/patterns/{pattern['id']}/approve", 200, text=OFFER)


def context(customer, subject="ada", **options):
    return customer.post("/context", subject=subject, **options)


def judge(customer, strategy, verdict):
    recall_id = context(customer)["recall_id"]
    named = {verdict: [strategy["id"]]} if verdict != "ignored" else {}
    return customer.post("/feedback", recall_id=recall_id, **named)


def test_a_memory_with_an_event_is_never_merged(acme):
    text = {"content": "I live in Porto", "subject": "ada"}
    plain = acme.post("/memories", 201, **text)
    moves = [acme.post("/memories", 201, **text, event="moved") for _ in range(2)]
    batch = acme.post("/memories/batch", memories=[text | {"event": "moved"}] * 2)["results"]
    assert acme.post("/memories", 200, **text)["id"] == plain["id"]
    assert {m["id"] for m in acme.all("/memories", event="moved")} == {
        m["id"] for m in moves + batch
    }
    assert (plain["event"], moves[0]["event"], len(acme.all("/memories"))) == (None, "moved", 5)

    acme.patch(f"/memories/{plain['id']}", event="moved")
    acme.post("/memories", 201, **text)


def test_an_event_is_edited_and_rolled_back(acme):
    memory = acme.remember("Bought a phone", event="bought:fone", external_id="order-1")
    path = f"/memories/{memory['id']}"
    assert acme.remember("Bought a phone", 200, event="bought:phone", external_id="order-1")
    assert acme.patch(path, event=None)["event"] is None
    assert acme.all("/memories", event="bought:phone") == []
    assert acme.post(f"{path}/rollback", version=2)["event"] == "bought:phone"
    assert len(acme.all("/memories", event="bought:phone")) == 1


def test_events_come_from_a_spreadsheet_once_and_survive_an_export(acme, outsider):
    rows = "content,subject,event,created_at\n" + "".join(
        f"Went shopping,ada,{label},2026-03-01\n" for label in ("bought:phone", "bought:case")
    )
    for _ in range(2):
        start_import(actor=acme.actor, file=BytesIO(rows.encode()))
        run_jobs()
    [phone] = acme.all("/memories", event="bought:phone")
    acme.patch(f"/memories/{phone['id']}", event="bought:tablet")
    exported = acme.request("GET", "/subjects/ada/export").getvalue()
    start_import(actor=outsider.actor, file=BytesIO(exported))
    run_jobs()
    for customer in (acme, outsider):
        events = sorted(memory["event"] for memory in customer.all("/memories"))
        assert events == ["bought:case", "bought:tablet"]


def test_mcp_and_the_console_take_an_event(acme):
    params = {
        "name": "remember",
        "arguments": {"content": "Bought a phone", "event": "bought:phone"},
    }
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    accept = {"Accept": "application/json, text/event-stream"}
    acme.call("POST", "http://testserver/mcp", message, headers=accept)
    admin = Member(acme, "admin")
    assert "bought:case" in admin.post("memory-add", content="A case", event="bought:case").text
    [case] = acme.all("/memories", event="bought:case")
    shown = values_of(admin.get("memory-edit", case["id"]))
    assert shown["event"] == "bought:case"
    admin.post("memory-edit", case["id"], **shown | {"event": "bought:cover"})
    assert sorted(m["event"] for m in acme.all("/memories")) == ["bought:cover", "bought:phone"]


def test_a_pattern_has_its_counts_and_keeps_its_id_and_its_rejection(shop, outsider):
    buy(shop, 24, "bought:case", alone=6)
    [pattern] = mine(shop)
    expected = {"if": "bought:phone", "then": "bought:case", "subjects": 24, "confidence": 0.8}
    assert pattern | expected | {"state": "proposed"} == pattern
    assert pattern["lift"] > 5
    assert mine(outsider) == []
    outsider.post(f"/patterns/{pattern['id']}/approve", 404)
    shop.post(f"/patterns/{pattern['id']}/reject", 200)
    assert mine(shop) == [pattern | {"state": "rejected"}]
    assert "bought" not in json.dumps([each.data for each in shop.events()])
    shop.set_policy(pattern_window_days=1)
    assert mine(shop) == []


@pytest.mark.parametrize(
    "change", [{"aliases": ["s1"]}, {"restricted": True}, {"profiling": False}], ids=str
)
def test_a_pattern_needs_twenty_people_who_may_be_counted(shop, change):
    buy(shop, 20, "bought:case")
    assert len(mine(shop)) == 1
    shop.patch("/subjects/s0", **change)
    assert mine(shop) == []


def test_the_nightly_run_is_only_for_tenants_whose_events_may_have_changed(clock, shop):
    buy(shop, 20, "bought:case")
    for _ in range(3):
        clock.shift(timedelta(days=1))
        start_all_pattern_runs()
        run_jobs()
    assert len(shop.all("/patterns")) == 1
    with shop.scope():
        assert PatternRun.objects.count() == 1
    assert not Customer("outsider", "").tenant.jobs.exists()


def test_a_strategy_is_in_the_context_between_the_two_events(shop, strategy):
    given = context(shop)
    assert f"## Strategies\n- {OFFER}" in given["text"]
    assert given["strategy_ids"] == [strategy["id"]]
    assert context(shop, max_tokens=5)["strategy_ids"] == []
    assert context(shop, as_of=ago(hours=1))["strategy_ids"] == []
    shop.post("/memories", **event("late", "bought:phone", 8))
    assert context(shop, "late")["strategy_ids"] == []
    shop.post(f"/patterns/{strategy['id']}/approve", text="")
    assert 'often followed by "bought:case" within 7 days' in context(shop)["text"]
    shop.post("/memories", **event("ada", "bought:case", 0.5))
    assert context(shop)["strategy_ids"] == []


def test_a_strategy_needs_an_event_that_the_key_may_see_and_use(shop, strategy):
    assert context(shop.with_key(agent="till"))["strategy_ids"]
    assert not context(shop.with_key(agent="other"))["strategy_ids"]
    shop.with_key().get("/patterns", 403)
    for name, limit in (("restricted", True), ("profiling", False)):
        shop.patch("/subjects/ada", **{name: limit})
        assert not context(shop)["strategy_ids"]
        shop.patch("/subjects/ada", **{name: not limit})
        assert context(shop)["strategy_ids"]
    shop.set_policy(redact=True, redact_patterns=["case"])
    assert "case" not in context(shop)["text"] + json.dumps(shop.all("/patterns"))
    shop.set_policy(profiling=False)
    assert not context(shop)["strategy_ids"]
    assert shop.post("/patterns/runs", 409)["code"] == "profiling_off"


def test_feedback_counts_once_and_a_failing_strategy_goes_back_to_review(shop, strategy):
    path, recall_id = f"/patterns/{strategy['id']}", context(shop)["recall_id"]
    counted = [shop.post("/feedback", recall_id=recall_id, used=[strategy["id"]]) for _ in range(2)]
    assert [each["used"] for each in counted] == [[strategy["id"]], []]
    assert judge(shop, strategy, "ignored")["ignored"] == [strategy["id"]]
    for _ in range(5):
        assert shop.get(path)["state"] == "approved"
        judge(shop, strategy, "wrong")
    failed = {"state": "proposed", "kept_failing": True, "used": 1, "wrong": 5, "ignored": 1}
    assert mine(shop)[0].items() >= failed.items()
    assert not context(shop)["strategy_ids"]
    assert "Kept failing" in Member(shop, "reviewer").text("patterns")
    assert shop.post(f"{path}/approve").items() >= {"wrong": 0, "text": OFFER}.items()


def test_a_strategy_outlasts_a_restriction_of_its_subjects(shop, strategy):
    for restricted, expected in ((True, []), (False, [strategy["id"]])):
        for subject in ("s0", "s1"):
            shop.patch(f"/subjects/{subject}", restricted=restricted)
        assert [each["id"] for each in mine(shop)] == context(shop)["strategy_ids"] == expected
    assert OFFER in context(shop)["text"]


def test_one_subjects_key_cannot_withdraw_a_strategy(shop, strategy):
    own = shop.with_key(subject="ada")
    for _ in range(6):
        judge(own, strategy, "wrong")
    assert shop.all("/patterns", state="approved")[0]["wrong"] == 1


def test_strategies_that_helped_are_preferred_and_the_others_get_a_turn(shop):
    buy(shop, 21, "bought:case", "bought:cable", "bought:film")
    after_phone = [each for each in mine(shop) if each["if"] == "bought:phone"]
    ids = [shop.post(f"/patterns/{each['id']}/approve")["id"] for each in after_phone]
    shop.post("/memories", **event("ada", "bought:phone", 1))
    with shop.scope():
        Pattern.objects.filter(pk=ids[2]).update(used=8, ignored=1)
    random.seed(0)
    firsts = [context(shop)["strategy_ids"][0] for _ in range(60)]
    assert 35 < firsts.count(ids[2]) < 60
    assert set(firsts) == set(ids)


def test_an_erasure_leaves_no_trace_in_a_pattern_or_its_feedback(shop, strategy):
    judge(shop, strategy, "used")
    assert OFFER in shop.request("GET", "/subjects/ada/export").getvalue().decode()

    def erase(subject):
        erasure = shop.post("/erasures", subject=subject)
        run_jobs()
        return shop.get(f"/erasures/{erasure['id']}")["removed"]

    assert erase("ada").items() >= {"patterns": 1, "strategy_feedback": 1}.items()
    erase("s0")
    [pattern] = shop.all("/patterns")
    assert (pattern["subjects"], pattern["used"], pattern["state"]) == (20, 0, "approved")
    erase("s1")
    with shop.scope():
        assert not Pattern.objects.exists()


def test_an_auditor_sees_a_pattern_without_its_labels(shop, strategy):
    page = Member(shop, "auditor").text("patterns")
    assert "Approved" in page
    assert "bought:" not in page
    assert OFFER not in page
