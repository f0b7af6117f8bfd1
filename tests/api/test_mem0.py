from datetime import timedelta
from urllib.parse import quote

import pytest

from memgov.compliance.tasks import follow_up_erasures
from tests.api.support import Mem0
from tests.customer import ago, run_jobs

ANN, BOB = {"user_id": "ann"}, {"user_id": "bob"}


@pytest.fixture
def mem0(acme):
    return Mem0(acme)


def test_a_bulk_delete_hides_at_once_and_is_an_erasure_when_the_backup_expires(clock, acme, mem0):
    gone, rescued = (
        acme.remember(text, subject="ann", importance=0.3, ttl_class="general")
        for text in ("Parks on level 3", "Takes the 8:10 train")
    )
    routine = acme.remember("Parks on level 4", subject="bob", importance=0.3, ttl_class="general")
    acme.act(routine, "discard")

    answer = mem0.call("DELETE", "/v1/memories", **ANN)

    assert (answer["count"], mem0.listed(ANN)) == (2, [])
    assert "/api/v1/erasures" in answer["message"]
    acme.act(rescued, "restore")
    mem0.add("Came back later", **ANN)
    clock.shift(timedelta(days=6))
    follow_up_erasures()
    assert acme.all("/erasures") == []

    clock.shift(timedelta(days=2))
    assert acme.sweep()["counts"]["purged"] == 1
    follow_up_erasures()
    run_jobs()

    (erasure,) = acme.all("/erasures")
    assert erasure["outcome"] == "erased"
    assert [str(event.memory) for event in acme.events(action="memory.erased")] == [gone["id"]]
    assert acme.all("/backups") == []
    assert mem0.listed(ANN) == ["Came back later", "Takes the 8:10 train"]


def test_a_legal_hold_stops_a_bulk_delete_whole_and_defers_its_erasure(clock, acme, mem0):
    held = mem0.add("Signed the lease", **ANN)
    mem0.add("Parks on level 3", **ANN)
    hold = acme.post("/holds", memories=[held["id"]], reason="Case 7")
    assert mem0.call("DELETE", "/v2/entities/user/ann", status=409)["code"] == "legal_hold"
    assert len(mem0.listed(ANN)) == 2

    acme.post(f"/holds/{hold['id']}/release")
    mem0.call("DELETE", "/v2/entities/user/ann")
    acme.post("/holds", subject="ann", reason="Case 8")
    clock.shift(timedelta(days=100))
    follow_up_erasures()
    assert (len(acme.all("/backups")), acme.all("/erasures")) == (2, [])


def test_a_bulk_delete_that_is_not_understood_deletes_nothing(mem0):
    mem0.add("Parks on level 3", **ANN)
    for query in (
        {},
        {"user_id": ""},
        {"userid": "ann"},
        {"filters": "{}"},
        {"filters": "{'user_id': None}"},
        {"filters": "{'AND': []}"},
        {"filters": "{'user_id': {1, 2}}"},
        {"filters": "user_id=ann"},
        {"metadata": "{}"},
    ):
        mem0.call("DELETE", "/v1/memories", status=400, **query)
    assert mem0.call("DELETE", "/v2/entities/user/*")["count"] == 0
    assert mem0.listed(ANN) == ["Parks on level 3"]


def test_a_user_of_any_name_can_be_deleted(mem0):
    names = ["a", "a/", "a b?c#d%2F", "李/雷", "two\nlines"]
    for name in names:
        mem0.add("Parks on level 3", user_id=name)
    for name in names:
        assert mem0.call("DELETE", f"/v2/entities/user/{quote(name, safe='')}")["count"] == 1


def test_the_ping_answers_a_host_with_or_without_a_trailing_slash(mem0):
    assert mem0.call("GET", "/v1/ping") == mem0.call("GET", "//v1/ping")


def test_the_same_words_in_two_runs_or_apps_are_deleted_apart(mem0):
    places = [{"run_id": "r1"}, {"run_id": "r2"}, {"app_id": "shop"}, {"app_id": "desk"}]
    for place in places:
        assert mem0.add("I like green tea", **ANN, **place)["event"] == "ADD"
    assert mem0.add("I like green tea", **ANN, run_id="r2")["event"] == "NONE"
    names = [each["name"] for each in mem0.call("GET", "/v1/entities")["results"]]
    assert sorted(names) == ["ann", "desk", "r1", "r2", "shop"]

    mem0.call("DELETE", "/v1/memories", run_id="r1")
    mem0.call("DELETE", "/v2/entities/app/shop")

    assert [len(mem0.found("tea", ANN | place)) for place in places] == [0, 1, 0, 1]


def test_an_expiration_date_holds_through_its_day(clock, mem0):
    memory = mem0.add("The door code is 4471", **ANN, expiration_date="2027-03-01")
    clock.shift(timedelta(hours=11, minutes=59))
    assert mem0.found("door code", ANN) == mem0.listed(ANN) == ["The door code is 4471"]
    clock.shift(timedelta(minutes=1))
    assert mem0.found("door code", ANN) == mem0.listed(ANN) == []
    assert mem0.listed(ANN, show_expired=True) == ["The door code is 4471"]

    mem0.call("PUT", f"/v1/memories/{memory['id']}", {"expiration_date": None})
    assert mem0.found("door code", ANN) == ["The door code is 4471"]


def test_a_search_spans_the_users_and_runs_of_its_filter_and_no_others(acme, mem0):
    mem0.add("Ann drinks tea", **ANN, agent_id="cafe")
    mem0.add("Bob drinks tea", **BOB, agent_id="cafe")
    mem0.add("The guest drinks tea", run_id="r1", agent_id="cafe")
    mem0.add("Tea is served at four", agent_id="cafe")
    mem0.add("Cy drinks tea", user_id="cy")

    assert len(mem0.found("tea", {"agent_id": "cafe"})) == 4
    assert mem0.found("tea", ANN) == ["Ann drinks tea"]
    assert mem0.found("tea", {"run_id": "r1"}) == ["The guest drinks tea"]
    assert mem0.found("does Bob drink tea", {"OR": [ANN, BOB]}, top_k=1) == ["Bob drinks tea"]
    assert mem0.found("tea", {"user_id": "nobody"}) == mem0.found("tea", {"app_id": "no"}) == []
    (bobs,) = acme.all("/memories", subject="bob")
    assert len(bobs["usage"]["accessed_at"]) == 2


def test_feedback_counts_once_and_counts_no_other_result_as_ignored(acme, mem0):
    liked, other = mem0.add("Drinks green tea", **ANN), mem0.add("Drinks tea at four", **ANN)
    assert len(mem0.found("tea", ANN)) == 2
    for verdict, memory in [("POSITIVE", liked)] * 2 + [("NEGATIVE", other)] * 2:
        mem0.call("POST", "/v1/feedback", {"memory_id": memory["id"], "feedback": verdict})

    assert acme.read(liked)["usage"]["references"] == 1
    assert acme.read(other)["confidence"] == pytest.approx(0.95 / 4)
    assert all(e.data["counts"]["ignored"] == 0 for e in acme.events(action="feedback.given"))


def test_delete_linked_also_erases_what_the_memory_superseded(mem0):
    for days, employer in ((90, "Alder"), (60, "Birch"), (30, "Cedar")):
        latest = mem0.add(f"I work at {employer}", **ANN, timestamp=ago(days=days))
    mem0.add("I like tea", **ANN)
    assert mem0.listed(ANN, latest_only=True) == ["I like tea", "I work at Cedar"]

    mem0.call("DELETE", f"/v1/memories/{latest['id']}", delete_linked="true")

    assert mem0.listed(ANN) == ["I like tea"]


def test_a_batch_with_one_bad_item_changes_nothing(mem0):
    plain, fixed = mem0.add("Level 3", **ANN), mem0.add("Born in May", **ANN, immutable=True)
    updates = [{"memory_id": each["id"], "text": "Changed"} for each in (plain, fixed)]
    assert mem0.call("PUT", "/v1/batch", {"memories": updates}, 409)["code"] == "immutable"
    ids = [{"memory_id": plain["id"]}, {"memory_id": "00000000-0000-4000-8000-000000000000"}]
    mem0.call("DELETE", "/v1/batch", {"memories": ids}, 404)
    assert mem0.listed(ANN) == ["Born in May", "Level 3"]


def test_an_event_is_neither_another_tenants_nor_outlives_an_erasure(acme, outsider, mem0):
    body = {"messages": [{"role": "user", "content": "I am allergic to peanuts"}], **ANN}
    added = mem0.call("POST", "/v3/memories/add", body)
    event = f"/v1/event/{added['event_id']}"
    assert mem0.call("GET", event)["results"] == added["results"] != []
    Mem0(outsider).call("GET", event, status=404)
    Mem0(acme.with_key(subject="bob")).call("GET", event, status=404)
    acme.post("/erasures", subject="ann")
    mem0.call("GET", event, status=410)


def test_bad_input_and_what_memgov_lacks_are_refused_with_the_cause(acme, mem0):
    picture = [{"role": "user", "content": {"type": "image_url", "image_url": {"url": "x"}}}]
    for options, status, cause in (
        ({"user_id": None}, 400, "at least one"),
        ({"user_id": "*"}, 400, "means any"),
        ({"filters": BOB}, 400, "differs"),
        ({"userid": "x"}, 400, "Unknown field"),
        ({"timestamp": 1e18}, 400, "Unix time"),
        ({"expiration_date": "9999-12-31"}, 400, "between the years"),
        ({"metadata": {"a": "\0"}}, 400, "NUL"),
        ({"messages": [{"role": "user", "content": "x" * 100_001}]}, 400, "100,000"),
        ({"messages": [{"role": "user", "content": "x" * 32_001}], "infer": False}, 400, "32,000"),
        ({"messages": picture}, 501, "images"),
        ({"excludes": "health"}, 501, "excludes"),
    ):
        assert cause in mem0.add("Text", status, **(ANN | options))["detail"]
    for method, path in (("POST", "/v1/exports"), ("PUT", "/v1/memories"), ("PATCH", "/v1/batch")):
        assert "does not have" in mem0.call(method, path, status=501)["detail"]
    mem0.call("GET", "/v1/memories/not-an-id", status=404)
    assert acme.get("/usage")["memories"] == 0


def test_a_statement_in_german_is_added_as_it_is(mem0):
    text_in_german = "Ich bin allergisch gegen Erdnüsse"
    assert mem0.add(text_in_german, infer=True, **ANN)["memory"] == text_in_german


def test_a_host_without_its_path_gets_an_error_that_says_what_to_add(client):
    answer = client.get("/v1/ping/")
    assert (answer.status_code, answer["Content-Type"]) == (404, "application/json")
    assert "/mem0" in answer.json()["detail"]


def test_the_first_page_of_entities_has_all_of_them(acme, monkeypatch):
    monkeypatch.setattr("memgov.api.mem0.memories.MAX_PAGE_SIZE", 2)
    for name in "abc":
        acme.remember("Likes tea", subject=name)
    assert [each["name"] for each in Mem0(acme).call("GET", "/v1/entities")["results"]] == [*"abc"]


def test_a_missing_text_does_not_cancel_the_erasure_of_a_bulk_delete(acme):
    acme.remember("My bicycle lock opens with 7314", subject="u")
    Mem0(acme).call("DELETE", "/v1/memories", user_id="u")
    answer = acme.post("/feedback", subject="u", missing=["the code that opens my bicycle lock"])
    assert answer["missing"] == [{"memory": None, "restored": False}]
