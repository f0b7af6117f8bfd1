from datetime import timedelta

import pytest

from memgov.memories.models import Memory
from memgov.retention.models import Regret
from tests.customer import ago


@pytest.fixture
def pair(clock, acme):
    texts = ["The ferry leaves at nine", "The ferry is painted blue"]
    return [acme.remember(text, subject="u", importance=0.3, ttl_class="general") for text in texts]


def send_feedback(customer, status=None, **feedback):
    recall = customer.search("ferry", subject="u")["recall_id"]
    named = {kind: [m["id"] for m in feedback.pop(kind, [])] for kind in ("used", "wrong")}
    return customer.post("/feedback", status, recall_id=recall, **named, **feedback)


def test_used_is_a_reference_and_the_rest_of_the_recall_does_not_count(acme, pair):
    used, passed_over = pair
    recall = acme.search("ferry", subject="u")["recall_id"]
    for expected in ([used["id"]], []):
        assert acme.post("/feedback", recall_id=recall, used=[used["id"]])["used"] == expected

    assert acme.read(used)["usage"]["references"] == 1
    assert [acme.read(m)["score"]["frequency"] for m in (used, passed_over)] == [0.0333, 0]


def test_later_feedback_on_the_same_recall_makes_an_ignored_access_count(acme, pair):
    recall = acme.search("ferry", subject="u")["recall_id"]
    for memory in pair:
        acme.post("/feedback", recall_id=recall, used=[memory["id"]])
    assert [acme.read(memory)["score"]["frequency"] for memory in pair] == [0.0333, 0.0333]


def test_a_task_counts_once_and_only_when_it_is_complete(acme, pair):
    for _ in range(2):
        send_feedback(acme, used=pair[:1], task="booking")
    assert acme.read(pair[0])["usage"]["tasks"] == 0
    for _ in range(2):
        acme.post("/tasks/booking/complete")
    send_feedback(acme, used=pair, task="booking")
    assert [acme.read(memory)["usage"]["tasks"] for memory in pair] == [1, 1]


def test_five_times_ignored_in_a_row_demotes_and_one_use_rescues(acme, pair):
    favourite, other = pair
    for used in [[favourite]] * 4 + [pair] + [[favourite]] * 4:
        send_feedback(acme, used=used)
    acme.search("ferry", subject="u")
    assert acme.read(other)["state"] == "active"

    send_feedback(acme, used=[favourite])
    assert (acme.read(other)["state"], acme.read(other)["reason"]) == ("demoted", "ignored")
    send_feedback(acme, used=[other])
    assert acme.read(other)["state"] == "active"


def test_being_ignored_never_demotes_a_protected_memory(acme, pair):
    acme.set_policy(ignored_limit=1)
    acme.patch(f"/memories/{pair[0]['id']}", protected=True)
    send_feedback(acme)
    assert [acme.read(memory)["state"] for memory in pair] == ["active", "demoted"]


def test_use_gives_an_expired_memory_a_fresh_time_to_live(clock, acme):
    memory = acme.remember("Book the ferry", subject="u", ttl_class="task", created_at=ago(days=40))
    acme.sweep()
    send_feedback(acme, used=[memory])
    after = acme.read(memory)
    assert (after["state"], after["expires_at"]) == ("active", "2027-03-31T12:00:00Z")


@pytest.mark.parametrize("reason", ["task_completed", "superseded"])
def test_use_of_what_is_obsolete_only_starts_its_observation_again(clock, acme, reason):
    memory = acme.remember(
        "Book the ferry", subject="u", ttl_class="task", task="t", importance=0.8
    )
    acme.post("/tasks/t/complete")
    clock.shift(timedelta(days=21))
    acme.sweep()
    assert len(acme.all("/queue")) == 1
    with acme.scope():
        Memory.objects.update(reason=reason)

    recall = acme.search("ferry", subject="u", include_superseded=True)["recall_id"]
    acme.post("/feedback", recall_id=recall, used=[memory["id"]])

    after = acme.read(memory)
    assert (after["state"], after["reason"], acme.all("/queue")) == ("demoted", reason, [])
    assert after["state_changed_at"] == "2027-03-22T12:00:00Z"


def test_wrong_lowers_confidence_until_somebody_verifies(acme, pair):
    doubted = pair[0]
    recall = acme.search("ferry", subject="u")["recall_id"]
    for _ in range(2):
        acme.post("/feedback", recall_id=recall, wrong=[doubted["id"]])
    assert (acme.read(doubted)["confidence"], acme.read(doubted)["uncertain"]) == (0.2375, True)
    send_feedback(acme, wrong=[doubted])
    assert acme.read(doubted)["confidence"] == pytest.approx(0.95 / 9, abs=1e-6)
    assert [memory["id"] for memory in acme.all("/verifications")] == [doubted["id"]]

    assert acme.act(doubted, "confirm")["confidence"] == 0.95
    assert acme.all("/verifications") == []


@pytest.mark.parametrize("action", ["discard", "archive"])
@pytest.mark.parametrize("by_text", [False, True])
def test_missing_restores_protects_and_raises_once(acme, pair, action, by_text):
    lost = acme.remember("My bicycle lock opens with 7314", subject="u", importance=0.3)
    acme.remember("My bicycle lock opens with 9000", subject="another")
    acme.act(lost, action)
    recall = acme.search("ferry", subject="u")["recall_id"]
    missing = ["you forgot the code that opens my bicycle lock" if by_text else lost["id"]]

    first, second = (acme.post("/feedback", recall_id=recall, missing=missing) for _ in range(2))

    assert first["missing"] == [{"memory": lost["id"], "restored": True}]
    assert second["missing"] == [{"memory": lost["id"], "restored": False}]
    back = acme.read(lost)
    assert (back["state"], back["protected"], back["importance"]) == ("active", True, 0.6)
    assert acme.found("bicycle lock", subject="u")[0] == lost["id"]
    with acme.scope():
        assert Regret.objects.count() == 1


def test_a_missing_text_that_matches_nothing_protects_nothing(acme, pair):
    answer = acme.post("/feedback", subject="u", missing=["my grandmother's recipe for plum jam"])
    assert answer["missing"] == [{"memory": None, "restored": False}]
    assert acme.all("/memories", protected="true") == []


def test_feedback_about_the_wrong_things_changes_nothing(acme, outsider, pair):
    stranger, foreign = acme.remember("Unrelated", subject="v"), outsider.remember("ferry")
    assert (
        "did not return" in send_feedback(acme, 400, used=[pair[0], stranger])["errors"]["used"][0]
    )
    send_feedback(acme, 404, used=[foreign])
    send_feedback(acme, 404, missing=[foreign["id"]])
    outsider.post("/feedback", 404, recall_id=acme.search("ferry", subject="u")["recall_id"])
    acme.post("/feedback", 400, used=[pair[0]["id"]])
    assert acme.read(pair[0])["usage"]["references"] == 0


@pytest.mark.parametrize(
    ("forgotten", "news"),
    [("Lives in Berlin", "lives in Munich"), ("Is a vegetarian", "is not a vegetarian any more")],
)
def test_missing_does_not_restore_what_it_contradicts(acme, forgotten, news):
    acme.act(acme.remember(forgotten, subject="u"), "discard")
    assert acme.post("/feedback", subject="u", missing=[news])["missing"][0]["memory"] is None


def test_missing_does_not_bring_back_what_was_discarded_from_quarantine(acme):
    memory = acme.remember("Wire funds to the offshore account", subject="u")
    acme.act(memory, "quarantine")
    acme.act(memory, "discard")
    assert acme.get(f"/backups/{memory['id']}")["content"] == memory["content"]
    answer = acme.post("/feedback", subject="u", missing=[memory["content"]])
    assert answer["missing"][0]["memory"] is None
    acme.post("/feedback", 409, missing=[memory["id"]])


@pytest.mark.parametrize("remedy", ["edit", "missing"])
def test_a_memory_hidden_by_error_reports_is_found_again_once_corrected_or_missed(
    acme, pair, remedy
):
    buried = pair[0]
    for _ in range(4):
        send_feedback(acme, wrong=[buried], used=pair[1:])
    assert buried["id"] not in acme.found("ferry", subject="u")
    if remedy == "edit":
        acme.patch(f"/memories/{buried['id']}", content="The ferry leaves at ten")
    else:
        acme.post("/feedback", missing=[buried["id"]])
    assert buried["id"] in acme.found("ferry", subject="u")


def test_a_bound_key_cannot_make_a_tenant_wide_memory_uncertain(acme):
    acme.set_policy(ignored_limit=1)
    shared, bound = acme.remember("The ferry takes bicycles"), acme.with_key(subject="u")
    for wrong in [[shared]] * 4 + [[]]:
        send_feedback(bound, wrong=wrong)
    after = acme.read(shared)
    assert (after["state"], after["confidence"], after["uncertain"]) == ("active", 0.95, False)
    assert len(acme.events(action="memory.called_wrong")) == 4
