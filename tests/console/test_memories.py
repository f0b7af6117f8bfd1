import re
from datetime import timedelta
from html import escape

import pytest

from tests.customer import ago


def listed(admin, route="memories", **query):
    return [str(row.record.pk) for row in admin.get(route, **query).context["table"].paginated_rows]


def unchanged_form(admin, memory):
    """Return the edit form's data as a browser would send it unchanged."""
    form = admin.get("memory-edit", memory["id"]).context["form"]
    return {field.name: "" if field.value() is None else field.value() for field in form}


def test_a_search_finds_every_subjects_memories_with_all_the_words(acme, admin):
    ada = acme.remember("Booked flights to Oslo", subject="ada")
    bo = acme.remember("Her flight to Oslo was late", subject="bo")
    chinese = acme.remember("想住在西湖附近")
    acme.remember("Took the train to Oslo", subject="bo")
    acme.act(ada, "archive")
    assert set(listed(admin, q="oslo flight")) == {ada["id"], bo["id"]}
    assert listed(admin, q="西湖") == [chinese["id"]]
    assert listed(admin, q=bo["id"]) == [bo["id"]]
    assert listed(admin, q="?!") == []


def test_the_list_sorts_by_the_value_that_the_api_gives(acme, admin):
    acme.remember("Used a lot", importance=0.1, usage={"references": 90, "tasks": 90})
    acme.remember("Found a lot", importance=0.1, usage={"accessed_at": [ago(days=1)] * 20})
    acme.remember("Important", importance=0.7)
    acme.remember("Trivial", importance=0.2)
    ranked = [m["id"] for m in sorted(acme.all("/memories"), key=lambda m: m["score"]["value"])]
    assert listed(admin, sort="value") == ranked
    assert listed(admin, sort="-value") == ranked[::-1]


def test_a_filter_that_is_not_understood_shows_its_error_and_no_rows(acme, admin):
    acme.remember("Anything")
    assert listed(admin, created_after="soon") == []
    assert "ISO 8601" in admin.text("memories", created_after="soon")


@pytest.mark.parametrize(
    ("action", "field", "value"),
    [
        ("protect", "protected", True),
        ("archive", "state", "archived"),
        ("quarantine", "state", "quarantined"),
    ],
)
def test_a_bulk_action_takes_the_ticked_rows_only(acme, admin, action, field, value):
    memories = acme.remember_many(3, importance=0.2)
    admin.post("memories", action=action, id=[memory["id"] for memory in memories[:2]])
    assert [acme.read(memory)[field] == value for memory in memories] == [True, True, False]


def test_a_deleted_memory_waits_in_backup_with_its_time_left_and_comes_back(clock, acme, admin):
    memory = acme.remember("Had soup for lunch", importance=0.1, ttl_class="general")
    assert "Its backup is purged" in admin.post("memory", memory["id"], action="delete").text
    clock.shift(timedelta(days=2))
    assert "5\xa0days" in admin.text("backups", q="soup")
    admin.post("backups", action="restore", id=memory["id"])
    assert acme.found("soup") == [memory["id"]]


def test_a_memory_is_added_with_its_line_breaks_and_rated(acme, admin):
    page = admin.post("memory-add", content="Is allergic to peanuts\r\nand kiwi", tags="a, b").text
    (memory,) = acme.all("/memories")
    assert (memory["content"], memory["tags"]) == ("Is allergic to peanuts\nand kiwi", ["a", "b"])
    assert "States an allergy" in page


def test_a_service_error_shows_in_the_form_and_keeps_the_input(acme, admin):
    response = admin.post("memory-add", content="Keep this", metadata="[1]")
    assert response.context["form"].errors == {"metadata": ["Give an object."]}
    acme.remember_many(100)
    page = admin.post("memory-add", content="Keep this").text
    assert "has no room" in page
    assert "Keep this" in page


def test_an_edit_changes_only_what_the_person_changed(acme, admin):
    memory = acme.remember(
        "Lives in Oslo", tags=["a,b"], metadata={"k": 1}, expires_at="2999-01-01T00:00:07Z"
    )
    form = unchanged_form(admin, memory)
    acme.patch(f"/memories/{memory['id']}", importance=0.11)
    admin.post("memory-edit", memory["id"], **{**form, "content": "Lives in Bergen"})
    assert acme.events(action="memory.edited")[-1].data["fields"] == ["content"]
    assert acme.read(memory)["importance"] == 0.11

    assert "Lives in Oslo" in admin.text("memory", memory["id"])
    admin.post("memory-rollback", memory["id"], 1)
    assert acme.read(memory)["content"] == "Lives in Oslo"


def test_a_memorys_curve_is_the_value_that_it_will_have(clock, acme, admin):
    memory = acme.remember("Popular", importance=0.5, usage={"accessed_at": [ago(days=1)] * 20})
    curve = admin.get("memory", memory["id"]).context["curve"].series[0].values
    clock.shift(timedelta(days=180))
    assert curve[0] == memory["score"]["value"]
    assert curve[0] > curve[-1] == acme.read(memory)["score"]["value"]


def test_confirming_takes_a_memory_off_the_verification_list(acme, admin):
    doubtful = acme.remember("Might live in Oslo", confidence=0.1)
    acme.remember("Certainly has a cat")
    assert listed(admin, "verification") == [doubtful["id"]]
    admin.post("verification", action="confirm", id=doubtful["id"])
    assert listed(admin, "verification") == []


def test_the_playground_shows_the_agents_context_with_a_reason_for_each_line(acme, admin):
    texts = (
        "I am allergic to <b>nuts</b>",
        "Always reply in Spanish",
        "I like jazz",
        "Row 4 seats",
    )
    memories = [acme.remember(text, subject="ada") for text in texts]
    acme.remember("I have asthma", subject="ada", agent="nurse")
    page = admin.text("playground", query="seats", subject="ada", agent="travel")
    assert all(acme.read(memory)["usage"]["accessed_at"] == [] for memory in memories)
    given = acme.with_key(agent="travel").post("/context", query="seats", subject="ada")
    assert (escape(given["text"]) in page, "asthma" in page) == (True, False)
    reasons = ["Safety or health", "Standing rule", "Lasting preference", "Matches the question"]
    assert re.findall("|".join(reasons), page) == reasons
    assert "did not fit: 2" in admin.text("playground", subject="ada", agent="x", max_tokens=5)


def test_the_playground_recalls_what_an_agent_would_and_counts_no_use(acme, admin):
    ours = acme.remember("Prefers aisle seats", subject="ada", agent="travel")
    acme.remember("Prefers theatre seats in the stalls", subject="ada", agent="tickets")
    page = admin.text("playground", query="seats", subject="ada", agent="travel")
    assert acme.read(ours)["usage"]["accessed_at"] == []
    as_agent = acme.with_key(agent="travel").found("seats", subject="ada")
    assert re.findall(r"/memories/([0-9a-f-]{36})/", page) == as_agent == [ours["id"]]


def test_a_memorys_page_says_when_it_held(acme, admin):
    fields = {"subject": "ada", "protected": False}
    alder = acme.remember("I work at Alder", created_at="2025-01-10T09:00:00Z", **fields)
    birch = acme.remember("I work at Birch", created_at="2025-05-10T09:00:00Z", **fields)
    assert str(admin.get("memory", alder["id"]).context["valid_until"].date()) == "2025-05-10"
    assert ["Still holds" in admin.text("memory", m["id"]) for m in (alder, birch)] == [False, True]
