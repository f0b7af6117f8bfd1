"""When a memory held, what a search says about a past time, and periods in a question."""

import io
import json
from datetime import timedelta
from importlib import import_module
from itertools import permutations
from uuid import UUID

import pytest
from django.core.management import call_command
from django.db import connection

from memgov.compliance.export import export_tenant
from memgov.knowledge.conflicts import resolve_conflict
from memgov.memories.models import Memory, Version
from tenants.models import ApiKey
from tests.api.support import Mcp
from tests.customer import ago, ahead, run_jobs

# The clock stands at 2027-03-01, noon.
pytestmark = pytest.mark.usefixtures("clock")

JOBS = {"Alder": "2026-01-10", "Birch": "2026-05-10", "Cedar": "2026-09-10"}
CAREER = {
    "I work at Alder": ("2026-01-10", "2026-05-10"),
    "I work at Birch": ("2026-05-10", "2026-09-10"),
    "I work at Cedar": ("2026-09-10", None),
}


def draft(content, day, **fields):
    stated = {"content": content, "created_at": f"{day}T09:00:00Z"}
    return {"subject": "ada", "protected": False, **stated, **fields}


def say(customer, content, day, **fields):
    return customer.post("/memories", **draft(content, day, **fields))


def career(customer, order=JOBS, **fields):
    return [say(customer, f"I work at {name}", JOBS[name], **fields) for name in order]


def days(memory):
    return memory["valid_from"][:10], memory["valid_until"] and memory["valid_until"][:10]


def spans(customer, subject="ada"):
    found = customer.search("work", subject=subject, include_superseded=True, include_archived=True)
    return {memory["content"]: days(memory) for memory in found["results"]}


def held(customer, as_of, query="where do I work", **options):
    found = customer.search(query, **{"subject": "ada", "as_of": as_of, **options})
    return [memory["content"] for memory in found["results"]]


def test_each_job_holds_until_the_next_in_any_order_of_arrival(acme):
    for subject, order in enumerate(permutations(JOBS)):
        career(acme, order, subject=str(subject))
        assert spans(acme, str(subject)) == CAREER, order
    acme.post("/memories/batch", memories=[draft(f"I work at {n}", d) for n, d in JOBS.items()])
    assert spans(acme) == CAREER


def test_a_late_statement_finds_its_place_in_a_long_chain(acme):
    career(acme)
    say(acme, "I work at Dogwood", "2026-12-10")
    say(acme, "I work at Elm", "2026-03-10")
    found = spans(acme)
    assert found["I work at Alder"] == ("2026-01-10", "2026-03-10")
    assert found["I work at Elm"] == ("2026-03-10", "2026-05-10")


def test_as_of_answers_with_what_held_then_also_from_the_archive(acme):
    alder, *_ = career(acme)
    acme.act(alder, "archive")
    assert held(acme, "2026-01-09") == []
    assert held(acme, "2026-03-01") == ["I work at Alder"]
    assert held(acme, "2026-05-10T08:59:59Z") == ["I work at Alder"]
    assert held(acme, "2026-05-10T09:00:00Z") == ["I work at Birch"]
    assert held(acme, "2027-03-01") == held(acme, None) == ["I work at Cedar"]
    assert len(held(acme, "2026-06-01", include_superseded=True)) == 2
    [hit] = acme.search("work", subject="ada", as_of="2026-06-01", explain=True)["results"]
    assert hit["explanation"]["factors"].get("state", 1) == 1
    [hit] = Mcp(acme).call("recall", query="work", subject="ada", as_of="2026-06-01")["results"]
    assert days(hit) == CAREER["I work at Birch"]


@pytest.mark.parametrize("query", ["where do I work", ""])
def test_a_context_for_a_past_time_has_what_held_then(acme, query):
    alder, *_ = career(acme, ttl_class="preference")
    acme.act(alder, "archive")
    for day in ("2026-02-01", "2026-12-01"):
        say(acme, "I am allergic to nuts", day, protected=True)
    say(acme, "Always reply in Spanish", "2026-12-01", protected=True)
    text = acme.post("/context", subject="ada", query=query, as_of="2026-03-01")["text"]
    assert [line for line in text.splitlines() if line.startswith("- ")] == [
        "- [said 2026-02-01] I am allergic to nuts",
        "- [said 2026-01-10] I work at Alder",
    ]


def test_as_of_shows_nothing_that_is_deleted_quarantined_erased_or_anothers(acme):
    alder, birch, cedar = career(acme, agent="hr")
    assert held(acme.with_key(agent="travel"), "2026-03-01") == []
    acme.act(alder, "discard")
    acme.act(birch, "quarantine")
    acme.call("DELETE", f"/memories/{cedar['id']}")
    assert held(acme, "2027-01-01", include_superseded=True, include_archived=True) == []


def test_a_successor_that_is_erased_or_deleted_brings_nothing_back(acme):
    alder, birch, cedar = career(acme)
    acme.act(cedar, "discard")
    assert days(acme.read(birch)) == CAREER["I work at Birch"]
    acme.call("DELETE", f"/memories/{birch['id']}")
    run_jobs()
    assert days(acme.read(alder)) == CAREER["I work at Alder"]
    assert held(acme, "2026-06-01") == []


def test_a_return_to_an_earlier_value_is_a_period_of_its_own(acme):
    first, _ = career(acme, ["Alder", "Birch"])
    again = say(acme, "I work at Alder", "2026-09-10")
    assert (days(acme.read(first)), days(again)) == (CAREER[first["content"]], ("2026-09-10", None))
    assert [held(acme, f"2026-{month}-01") for month in ("02", "06", "10")] == [
        [f"I work at {name}"] for name in ("Alder", "Birch", "Alder")
    ]


def test_a_repeat_keeps_the_first_time_unless_something_else_held_in_between(acme):
    alder, cedar = career(acme, ["Alder", "Cedar"])
    assert days(say(acme, "I work at Cedar", "2026-12-01")) == ("2026-09-10", None)
    assert days(say(acme, "I work at Cedar", "2026-07-01")) == ("2026-07-01", None)
    assert days(acme.read(alder)) == ("2026-01-10", "2026-07-01")
    say(acme, "I work at Cedar", "2025-01-01")
    assert days(acme.read(cedar)) == ("2026-07-01", None)


@pytest.mark.parametrize(
    ("keep", "ends"),
    [
        ([1], ["2026-05-10", None]),
        ([0], [None, "2026-05-10"]),
        ([0, 1], [None, None]),
        ([], ["2026-05-10", "2027-03-01"]),
    ],
)
def test_a_conflict_ends_a_memory_only_once_it_is_settled(acme, keep, ends):
    acme.set_policy(conflict_strategy="confirm")
    sides = career(acme, ["Alder", "Birch"])
    assert [acme.read(side)["valid_until"] for side in sides] == [None, None]
    [conflict] = acme.all("/conflicts")
    kept = [UUID(sides[n]["id"]) for n in keep]
    resolve_conflict(actor=acme.actor, conflict_id=conflict["id"], keep=kept)
    assert [days(acme.read(side))[1] for side in sides] == ends
    assert sorted(held(acme, "2026-06-01")) == [sides[n]["content"] for n in keep or [1]]


def test_a_restore_or_an_undo_makes_a_memory_hold_again(acme):
    alder, _ = career(acme, ["Alder", "Birch"])
    assert acme.act(alder, "restore")["valid_until"] is None

    true, rogue = say(acme, "I live in Oslo", "2026-01-01"), acme.with_key()
    account = say(acme, "Pay to account A", "2026-01-01")
    say(rogue, "I live in Rome", "2026-06-01")
    rogue.patch(f"/memories/{account['id']}", content="Pay to account B")
    assert acme.read(true)["valid_until"]
    key = ApiKey.objects.get(name="another").pk
    period = {"key": str(key), "since": ago(hours=1), "until": ahead(hours=1)}
    acme.post("/repairs", preview=acme.post("/repairs/preview", **period)["preview"], **period)
    assert days(acme.read(true)) == days(acme.read(account)) == ("2026-01-01", None)


def test_a_given_expiry_ends_a_memory_and_a_time_to_live_does_not(clock, acme):
    visa = say(acme, "My visa is valid", "2027-01-01", expires_at="2027-03-05T00:00:00Z")
    errand = say(acme, "Renew the visa", "2026-01-01", ttl_class="task")
    assert (visa["valid_until"], errand["expired"], errand["valid_until"]) == (None, True, None)
    clock.shift(timedelta(days=10))
    assert acme.read(visa)["valid_until"] == "2027-03-05T00:00:00Z"
    assert visa["content"] in held(acme, "2027-03-04", "visa")
    assert held(acme, "2027-03-05", "visa") == [errand["content"]]


def test_an_edited_memory_answers_with_the_text_that_it_had(clock, acme):
    for plan, day in (("bronze", "2026-01-10"), ("silver", "2026-05-10"), ("gold", "2026-09-10")):
        memory = say(acme, f"The plan is {plan}", day, external_id="plan")
    assert days(acme.patch(f"/memories/{memory['id']}", tags=["crm"])) == ("2026-09-10", None)
    edited = acme.patch(f"/memories/{memory['id']}", content="The plan is free")
    assert days(edited) == ("2027-03-01", None)
    [then] = acme.search("plan", subject="ada", as_of="2026-06-01")["results"]
    assert (then["content"], *days(then)) == ("The plan is silver", "2026-05-10", "2026-09-10")
    assert held(acme, "2026-02-01", "plan") == ["The plan is bronze"]
    assert acme.read(memory)["content"] == "The plan is free"
    clock.shift(timedelta(days=2))
    acme.act(memory, "rollback", version=3)
    assert held(acme, "2027-03-02", "plan") == ["The plan is gold"]


def test_an_earlier_text_that_named_somebody_else_is_not_an_answer(acme):
    memory = say(acme, "Plays chess with Bo", "2026-01-01", mentions=["bo"])
    acme.patch(f"/memories/{memory['id']}", content="Plays chess", mentions=[])
    assert held(acme, "2026-06-01", "chess") == []


def test_a_date_alone_means_the_end_of_that_day_in_the_tenants_zone(acme):
    acme.set_policy(timezone="America/Los_Angeles")
    acme.remember("I work at Alder", subject="ada", created_at="2026-05-11T06:59:00Z")
    assert (held(acme, "2026-05-09"), held(acme, "2026-05-10")) == ([], ["I work at Alder"])


@pytest.mark.parametrize("bad", ["last week", "2026-02-30", "", 5, ["2026-01-01"], "0001-01-01"])
def test_a_bad_as_of_is_refused_with_its_name(acme, bad):
    refused = acme.post("/search", 400, query="work", as_of=bad)
    assert "Give a" in str(refused["errors"]["as_of"])


@pytest.fixture
def diary(acme):
    for days_ago, text in ((1, "Bought a lamp"), (5, "Fixed the gate"), (61, "Lost a glove")):
        acme.remember(text, subject="ada", created_at=ago(days=days_ago))
    acme.remember("Painted the shed", subject="ada", created_at=ago(days=200))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("what did I say two months ago?", {"Lost a glove"}),
        ("what did I tell you recently?", {"Bought a lamp", "Fixed the gate"}),
        ("昨天我说了啥", {"Bought a lamp"}),
        ("¿Qué dije la semana pasada?", {"Bought a lamp", "Fixed the gate"}),
        ("Что я говорил вчера?", {"Bought a lamp"}),
    ],
)
def test_a_question_about_a_period_returns_that_period(acme, diary, query, expected):
    assert set(held(acme, None, query)) == expected


@pytest.mark.parametrize("days", [("01-12", "02-28"), ("02-28", "01-12")])
def test_a_repeat_is_found_by_its_first_and_its_last_day(acme, days):
    text = "I am learning to play the cello"
    ids = {acme.remember(text, subject="u", created_at=f"2027-{d}T09:00:00Z")["id"] for d in days}
    assert len(ids) == 1
    for when, expected in (("yesterday", ids), ("on 12 January", ids), ("on 3 February", set())):
        found = acme.post("/search", subject="u", query=f"what did I say {when}?")["results"]
        assert {memory["id"] for memory in found} == expected


def test_a_sync_that_changes_nothing_says_nothing_again(acme):
    for day in ("01-12", "02-28"):
        at = f"2027-{day}T09:00:00Z"
        acme.remember("I play the cello", subject="u", external_id="crm-1", created_at=at)
    assert acme.post("/search", subject="u", query="what did I say yesterday?")["results"] == []


def test_relative_dates_count_from_as_of(acme, diary):
    assert held(acme, ago(days=60), "what did I say yesterday?") == ["Lost a glove"]


@pytest.fixture
def history(acme):
    """Memories with each kind of beginning and end."""
    career(acme, ["Cedar", "Alder", "Birch"])
    acme.act(acme.all("/memories", reason="superseded")[0], "archive")
    say(acme, "My visa is valid", "2026-01-01", expires_at="2026-02-01T00:00:00Z")
    say(acme, "Renew the visa", "2026-01-01", ttl_class="task")
    seat = say(acme, "Prefers window seats", "2026-01-01")
    acme.patch(f"/memories/{seat['id']}", content="Prefers aisle seats")


def exported(customer):
    return list(map(json.loads, "".join(export_tenant(actor=customer.actor)).splitlines()))


def validity(customer):
    return {m["content"]: (m["valid_from"], m["valid_until"]) for m in exported(customer)}


def load(tmp_path, slug, lines):
    (path := tmp_path / "export.jsonl").write_text("\n".join(map(json.dumps, lines)))
    call_command("import_memories", slug, str(path), stdout=io.StringIO())


def test_an_export_carries_both_times(acme, outsider, history, tmp_path):
    load(tmp_path, "outsider", exported(acme))
    assert validity(outsider) == validity(acme)
    assert held(outsider, "2026-06-01", "seats") == ["Prefers window seats"]


def test_an_export_without_the_times_gets_them_from_its_other_fields(acme, outsider, tmp_path):
    career(acme)
    seat = say(acme, "Prefers window seats", "2026-01-01")
    acme.patch(f"/memories/{seat['id']}", content="Prefers aisle seats")
    lines = exported(acme)
    for line in lines:
        del line["valid_from"], line["valid_until"]
        for version in line.get("earlier_versions", ()):
            del version["valid_from"]
    load(tmp_path, "outsider", lines)
    assert validity(outsider) == validity(acme)
    assert held(outsider, "2026-06-01", "seats") == ["Prefers window seats"]


def test_the_migration_finds_the_times_that_a_write_records(acme, history):
    expected, migration = validity(acme), import_module("memgov.memories.migrations.0009_validity")
    with acme.scope(), connection.cursor() as cursor:
        Memory.objects.update(first_stated_at=None, superseded_at=None)
        Version.objects.update(valid_from=None)
        for statement in migration.Migration.operations[-1].sql:
            cursor.execute(statement)
    assert validity(acme) == expected
    assert held(acme, "2026-06-01", "seats") == ["Prefers window seats"]
