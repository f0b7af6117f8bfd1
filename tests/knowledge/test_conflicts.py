from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest
from django.db import connections

from tests.customer import ago


def say(customer, content, days=0, **fields):
    fields = {"subject": "ada", "protected": False, "created_at": ago(days=days), **fields}
    return customer.remember(content, **fields)


def effective_state(customer, memory):
    read = customer.read(memory)
    return read["reason"] or read["state"]


def test_another_wording_reinforces_the_memory_that_exists(acme):
    first = say(acme, "I live in Lisbon", tags=["home"])
    again = say(acme, "The user lives in Lisbon.", status=200, tags=["profile"])
    assert (again["id"], again["tags"]) == (first["id"], ["home", "profile"])
    say(acme, "The user lives in Lisbon.", status=201, subject="bo")
    say(acme, "The user lives in Lisbon.", status=201, agent="travel")
    say(acme, "I'm based in Lisbon", status=201, external_id="crm-1")


def test_twenty_wordings_at_once_make_one_memory(acme):
    def write(number):
        try:
            return say(acme, ["I like tea", "Likes tea", "I really enjoy tea"][number % 3])["id"]
        finally:
            connections.close_all()

    with ThreadPoolExecutor(20) as pool:
        assert len(set(pool.map(write, range(20)))) == 1
    batch = [{"content": text, "subject": "bo"} for text in ("I like tea", "Likes tea")]
    assert len({m["id"] for m in acme.post("/memories/batch", memories=batch)["results"]}) == 1


def test_the_same_words_about_two_entities_are_two_memories(acme):
    billing = acme.remember("Owned by Dana", 201, entity="billing")
    acme.remember("Owned by Dana", 201, entity="search")
    assert acme.remember("Owned by Dana", 200, entity="Billing")["id"] == billing["id"]


@pytest.mark.parametrize("named", [{}, {"entity": "ada", "attribute": "employer"}])
def test_the_latest_employer_is_the_answer_in_any_order_of_arrival(acme, named):
    jobs = {"Alder": 300, "Birch": 200, "Cedar": 100}
    for subject, order in enumerate(permutations(jobs)):
        for name in order:
            say(acme, f"I work at {name}", jobs[name], subject=subject, **named)
        found = acme.search("where do I work", subject=subject)["results"]
        assert [memory["content"] for memory in found] == ["I work at Cedar"]
        assert len(acme.all("/memories", subject=subject, reason="superseded")) == 2
    assert acme.all("/conflicts") == []


def test_a_repeat_counts_from_its_own_time(acme):
    alder = say(acme, "I work at Alder", 300)
    say(acme, "I work at Alder", 100, status=200)
    birch = say(acme, "I work at Birch", 200)
    assert (effective_state(acme, alder), birch["reason"]) == ("active", "superseded")


def test_statements_of_one_day_wait_and_the_newer_ranks_first(acme):
    older, newer = say(acme, "I live in Lisbon", 0.5), say(acme, "I live in Porto")
    (conflict,) = acme.all("/conflicts", subject="ada")
    assert (conflict["memories"], conflict["cause"]) == ([older["id"], newer["id"]], "too_close")
    assert "Lisbon" in conflict["question"]
    assert acme.found("Lisbon", subject="ada", limit=1) == [newer["id"]]
    answer = acme.search("Lisbon", subject="ada")
    assert answer["conflicts"] == [conflict]
    assert [result["uncertain"] for result in answer["results"]] == [True, True]

    resolve = f"/conflicts/{conflict['id']}/resolve"
    for _ in range(2):
        assert acme.post(resolve, 200, keep=[older["id"]])["outcome"] == "older"
    assert acme.post(resolve, 409, keep=[newer["id"]])["code"] == "conflict_closed"
    assert acme.found("where do I live", subject="ada") == [older["id"]]
    assert effective_state(acme, newer) == "superseded"
    assert len(acme.events(action="conflict.resolved")) == 1


@pytest.mark.parametrize(
    ("older", "newer", "fields", "cause"),
    [
        ("I work at Alder", "I work at Birch", {"protected": True}, "protected"),
        ("The admin port is 22", "The admin port is 2222", {}, "security"),
        ("The shop closes at 6pm", "The shop closes at 8pm", {}, "unsure"),
        ("I work at Alder. I like tea.", "I work at Birch", {}, "unsure"),
        ("I work at Alder", "I work at Birch", {"external_id": "crm-1"}, "elsewhere"),
    ],
)
def test_some_conflicts_wait_under_any_strategy(acme, older, newer, fields, cause):
    for strategy in ("newer_wins", "coexist"):
        acme.set_policy(conflict_strategy=strategy)
        own = {k: f"{v}-{strategy}" if k == "external_id" else v for k, v in fields.items()}
        first = say(acme, older, 9, subject=strategy, **own)
        say(acme, newer, subject=strategy)
        assert [c["cause"] for c in acme.all("/conflicts", subject=strategy)] == [cause]
        assert effective_state(acme, first) == "active"


def test_a_person_can_supersede_a_protected_memory(acme):
    older, newer = say(acme, "I work at Alder", 9, protected=True), say(acme, "I work at Birch")
    acme.post(f"/conflicts/{acme.all('/conflicts')[0]['id']}/resolve", keep=[newer["id"]])
    assert (effective_state(acme, older), acme.read(older)["protected"]) == ("superseded", False)


def test_under_confirm_both_stay_and_keeping_both_is_final(acme):
    acme.set_policy(conflict_strategy="confirm")
    say(acme, "I work at Alder", 9), say(acme, "I work at Birch")
    (conflict,) = acme.all("/conflicts")
    acme.post(f"/conflicts/{conflict['id']}/resolve", keep=conflict["memories"])
    say(acme, "I work at Birch", status=200)
    assert acme.all("/conflicts") == []
    assert len(acme.all("/memories", state="active")) == 2


def test_under_coexist_both_stay_and_tags_tell_them_apart(acme):
    acme.set_policy(conflict_strategy="coexist")
    older, newer = say(acme, "I work at Alder", 9), say(acme, "I work at Birch")
    (tag,) = acme.read(older)["tags"]
    assert acme.found("work", subject="ada", tags=[tag]) == [older["id"]]
    assert acme.found("work", subject="ada", tags=newer["tags"]) == [newer["id"]]
    assert acme.all("/conflicts") == []


def test_a_conflict_closes_when_a_side_is_edited_or_deleted(acme):
    older, newer = say(acme, "I work at Alder"), say(acme, "I work at Birch")
    acme.patch(f"/memories/{newer['id']}", content="I like Birch")
    assert acme.all("/conflicts") == []
    acme.act(newer, "rollback", version=1)
    assert len(acme.all("/conflicts")) == 1
    acme.act(older, "discard")
    assert acme.all("/conflicts") == []


def test_many_values_raise_few_questions_until_one_is_left(acme):
    for number in range(8):
        last = say(acme, f"Plan {number}", entity="ada", attribute="plan")
    assert len(acme.all("/conflicts", memory=last["id"])) == 3
    while waiting := acme.all("/conflicts", memory=last["id"]):
        acme.post(f"/conflicts/{waiting[0]['id']}/resolve", keep=[last["id"]])
    assert [memory["id"] for memory in acme.all("/memories", state="active")] == [last["id"]]


def test_numbered_notes_and_transcripts_are_left_alone(acme):
    texts = ["note 17", "note 18", "Ana: I live in Rome", "Ana: I live in Oslo"]
    for days, text in enumerate(texts):
        say(acme, text, days * 3, status=201)
    assert len(acme.all("/memories", state="active")) == len(texts)
    assert acme.all("/conflicts") == []


def test_an_agent_neither_supersedes_nor_sees_what_is_another_agents(acme, outsider):
    theirs = say(acme, "I work at Alder", 9, agent="hr")
    travel = acme.with_key(agent="travel")
    ours = say(travel, "I work at Birch")
    (conflict,) = acme.all("/conflicts")
    assert effective_state(acme, theirs) == "active"
    assert travel.all("/conflicts") == outsider.all("/conflicts") == []
    assert "Alder" not in str(travel.search("work", subject="ada"))
    for stranger in (travel, outsider):
        stranger.post(f"/conflicts/{conflict['id']}/resolve", 404, keep=[ours["id"]])
    for keep in ([], [conflict["id"]], ["x"]):
        acme.post(f"/conflicts/{conflict['id']}/resolve", 400, keep=keep)


def test_both_sides_read_as_uncertain_until_their_conflict_is_decided(acme):
    older, newer = say(acme, "I live in Rome"), say(acme, "I live in Oslo")
    calm = say(acme, "I like tea")
    assert [acme.read(memory)["uncertain"] for memory in (older, newer, calm)] == [
        True,
        True,
        False,
    ]
    assert [m["uncertain"] for m in acme.all("/memories", uncertain="true")] == [True, True]
    assert [m["id"] for m in acme.all("/memories", uncertain="false")] == [calm["id"]]
    (conflict,) = acme.all("/conflicts")
    acme.post(f"/conflicts/{conflict['id']}/resolve", keep=[newer["id"]])
    assert not any(memory["uncertain"] for memory in acme.all("/memories"))


@pytest.mark.parametrize("action", ["discard", "archive", "quarantine", None])
def test_a_restored_memory_waits_beside_what_contradicts_it(acme, action):
    oslo = say(acme, "I live in Oslo", 50)
    if action:
        acme.act(oslo, action)
    rome = say(acme, "I live in Rome")
    assert acme.all("/conflicts") == []
    acme.act(oslo, "restore")
    [conflict] = acme.all("/conflicts")
    assert (conflict["cause"], set(conflict["memories"])) == ("revised", {oslo["id"], rome["id"]})
    assert [acme.read(side)["uncertain"] for side in (oslo, rome)] == [True, True]


def test_a_restore_raises_no_question_that_was_answered_with_both(acme):
    oslo, rome = say(acme, "I live in Oslo"), say(acme, "I live in Rome")
    [conflict] = acme.all("/conflicts")
    acme.post(f"/conflicts/{conflict['id']}/resolve", keep=[oslo["id"], rome["id"]])
    acme.act(oslo, "discard")
    acme.act(oslo, "restore")
    assert acme.all("/conflicts") == []
