import pytest
from django.db import OperationalError

from memgov.api.mcp import tools
from tests.api.support import HOST, Mcp
from tests.customer import Customer, run_jobs


def test_a_model_is_offered_only_what_its_key_allows(acme):
    whole = Mcp(acme).tools()
    reading = {"recall", "context", "list"}
    assert set(whole) == {*reading, "remember", "feedback", "correct", "resolve_conflict", "forget"}
    assert ("subject" in whole["recall"], "erase" in whole["forget"]) == (True, True)
    assert set(Mcp(acme.with_key(["read"])).tools()) == reading
    assert not {"subject", "erase"} & set().union(*Mcp(acme.with_key(subject="a")).tools().values())


def test_the_key_decides_the_subject(acme):
    bobs = acme.remember("My locker code is zq-4471", subject="bob")
    acme.remember("Lockers are emptied on Fridays")
    model = Mcp(acme.with_key(["read", "write", "erase"], subject="ann"))

    assert model.call("remember", content="My locker code is kx-9000")["subject"] == "ann"

    assert {hit["subject"] for hit in model.call("recall", query="locker")["results"]} == {
        "ann", None
    }  # fmt: skip
    text = model.call("context", query="locker code")["text"]
    assert ("kx-9000" in text, "zq-4471" in text) == (True, False)
    for name, arguments in {
        "remember": {"content": "Planted"},
        "recall": {"query": "locker"},
        "context": {},
        "list": {},
        "feedback": {"missing": ["locker code"]},
    }.items():
        assert "another subject" in model.error(name, subject="bob", **arguments)
    for erase in (False, True):
        assert model.error("forget", memory_id=bobs["id"], erase=erase).startswith("not_found")
    assert model.error("correct", memory_id=bobs["id"], content="x").startswith("not_found")
    assert acme.read(bobs)["state"] == "active"


def test_what_do_you_remember_about_me_has_an_answer(acme):
    texts = ["I am allergic to peanuts", "I like jazz", "I play the cello"]
    memories = [acme.remember(text, subject="ann") for text in texts]
    acme.remember("Lockers are emptied on Fridays")
    acme.remember("I like tea", subject="bob")
    acme.act(acme.remember("I like gin", subject="ann"), "quarantine")
    model = Mcp(acme.with_key(subject="ann"))

    first = model.call("list", limit=2)
    last = model.call("list", offset=first["next_offset"])
    listed = [each["content"] for each in first["results"] + last["results"]]
    assert listed == [texts[0], texts[2], texts[1]]
    assert (first["total"], last["next_offset"]) == (3, None)
    assert acme.read(memories[1])["usage"]["accessed_at"] == []
    context = model.call("context", query="what do you remember about me?")
    assert ([text in context["text"] for text in texts], context["omitted"]) == ([True] * 3, 0)
    assert Mcp(acme).call("list")["total"] == 1


def test_a_model_corrects_a_memory_and_the_old_text_is_kept(acme):
    model = Mcp(acme.with_key(subject="ann"))
    memory = model.call("remember", content="I park on level 3")
    corrected = model.call("correct", memory_id=memory["id"], content="I park on level 4")
    assert (corrected["id"], corrected["content"]) == (memory["id"], "I park on level 4")
    versions = acme.get(f"/memories/{memory['id']}/versions")["results"]
    assert [each["content"] for each in versions] == ["I park on level 3", "I park on level 4"]
    shared = acme.remember("Lockers are emptied on Fridays")
    assert model.error("correct", memory_id=shared["id"], content="x").startswith("forbidden")


def test_a_model_settles_a_conflict_of_its_own_user(acme):
    acme.set_policy(conflict_strategy="confirm")
    model = Mcp(acme.with_key(subject="ann"))
    older = model.call("remember", content="I live in Porto")
    newer = model.call("remember", content="I live in Tartu")
    [conflict] = newer["conflicts"]
    assert model.call("list")["conflicts"] == [conflict]

    decision = {"conflict_id": conflict["id"], "keep": [newer["id"]]}
    stranger = Mcp(acme.with_key(subject="bob"))
    assert stranger.error("resolve_conflict", **decision).startswith("not_found")
    assert "keep" in model.error("resolve_conflict", conflict_id=conflict["id"], keep=[])
    assert model.call("resolve_conflict", **decision)["superseded"] == [older["id"]]
    assert [each["id"] for each in model.call("list")["results"]] == [newer["id"]]


def test_the_key_of_an_erased_subject_reads_and_writes_nothing(acme):
    model = Mcp(acme.with_key(subject="ann"))
    model.call("remember", content="Parks on level 3")
    acme.post("/erasures", subject="ann")
    assert model.call("recall", query="parks")["results"] == []
    assert model.error("remember", content="Parks on level 4").startswith("forbidden")
    run_jobs()
    assert model.ask("tools/list", {}).status_code == 401


def test_forget_keeps_a_backup_unless_it_is_asked_and_allowed_to_erase(acme):
    memory, writer = acme.remember("Parks on level 3"), Mcp(acme.with_key())
    assert "scope erase" in writer.error("forget", memory_id=memory["id"], erase=True)
    assert writer.call("forget", memory_id=memory["id"])["state"] == "deleted"
    acme.act(memory, "restore")
    assert Mcp(acme).call("forget", memory_id=memory["id"], erase=True)["state"] == "erased"
    acme.act(memory, "restore", 404)

    held = acme.remember("Signed the lease")
    acme.post("/holds", memories=[held["id"]], reason="Case 7")
    assert writer.error("forget", memory_id=held["id"]).startswith("legal_hold")
    assert Mcp(acme).call("forget", memory_id=held["id"], erase=True)["state"] == "hidden"


def test_a_bad_call_returns_an_error_result_to_the_model(acme):
    model = Mcp(acme)
    assert "content: This field is required" in model.error("remember")
    assert "takes only" in model.error("remember", content="x", protected=True)
    assert "NUL" in model.error("recall", query="\0")
    assert "At most 50" in model.error("recall", query="x", limit=51)
    assert "memory_id" in model.error("forget", memory_id="the last one")
    assert model.ask("tools/call", {"name": "dream"}).json()["error"]["code"] == -32602


def test_the_transport_refuses_what_the_protocol_says_it_must(acme):
    model = Mcp(acme)
    assert Mcp(Customer("acme", "mg_unknown")).ask("tools/list", {}).status_code == 401
    assert acme.request("GET", f"{HOST}/mcp").status_code == 405
    assert model.ask("tools/list", {}, Origin="https://elsewhere.example").status_code == 403
    assert model.send("{").status_code == 400
    assert model.send("[" * 1_100_000).status_code == 413
    noted = model.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert (noted.status_code, noted.content) == (202, b"")


def test_a_retried_call_has_no_second_effect(acme):
    call = {"name": "remember", "arguments": {"content": "Parks on level 3"}}
    first, second = (Mcp(acme).ask("tools/call", call, **{"Idempotency-Key": "k"}) for _ in "12")
    assert first.json() == second.json()
    assert acme.events(action="memory.reinforced") == []


@pytest.mark.parametrize(("error", "status"), [(KeyError, 500), (OperationalError, 503)])
def test_a_failure_undoes_the_call_and_quotes_nothing(acme, monkeypatch, error, status):
    def fail(actor, documents):
        raise error(documents[0]["content"])

    monkeypatch.setattr(tools, "flag_conflicts", fail)
    response = Mcp(acme).ask("tools/call", {"name": "remember", "arguments": {"content": "zq-44"}})
    assert (response.status_code, b"zq-44" in response.content) == (status, False)
    assert acme.all("/memories") == []
