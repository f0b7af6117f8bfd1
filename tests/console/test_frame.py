import html
import re

import pytest
from django.test import Client

from memgov.accounts.tenants import set_suspended
from memgov.core.formats import csv_text
from tests.console.support import Member

SCRIPT = "<script>alert('x')</script>"


def test_markup_in_any_field_shows_as_text(acme, admin):
    names = (
        "subject",
        "agent",
        "conversation",
        "task",
        "external_id",
        "entity",
        "attribute",
        "speaker",
        "event",
    )
    memory = acme.remember(
        SCRIPT,
        **dict.fromkeys(names, SCRIPT),
        tags=[SCRIPT],
        mentions=[f"{SCRIPT}2"],
        metadata={SCRIPT: SCRIPT},
        confidence=0.2,
    )
    acme.patch(f"/memories/{memory['id']}", content=f"{SCRIPT} again")
    acme.act(memory, "discard", note=SCRIPT)
    pages = [admin.text("backups")]
    acme.act(memory, "restore")
    acme.set_policy(redact_patterns=[SCRIPT])
    pages += [
        admin.text("memories", q=SCRIPT, subject=SCRIPT),
        admin.text("memory", memory["id"]),
        admin.text("memory-edit", memory["id"]),
        admin.text("verification"),
        admin.text("playground", query=SCRIPT, subject=SCRIPT),
        admin.text("policy"),
        admin.post("memory-add", content=SCRIPT, ttl_class=SCRIPT).text,
    ]
    for page in pages:
        assert "<script>" not in page
        assert html.escape(SCRIPT) in page


def test_a_formula_stays_text_in_an_export(acme, admin):
    acme.remember("=1+1", subject="@ada", agent="+1")
    (row,) = admin.csv("memories")
    assert (row["Memory"], row["Subject"], row["Agent"]) == ("'=1+1", "'@ada", "'+1")


@pytest.mark.parametrize("text", ["-2+3", " =1+1", "\t=1+1", "＝1+1"])
def test_every_formula_prefix_is_escaped_but_numbers_are_not(text):
    assert csv_text([[text, -2]]) == f'"\'{text}",-2\r\n'


def test_an_export_has_all_that_match_in_order_and_is_audited(acme, admin, monkeypatch):
    monkeypatch.setattr("memgov.console.frame.lists.EXPORT_CHUNK", 7)
    memories = acme.remember_many(30, subject="ada")
    acme.remember("Somebody else's", subject="bo")
    rows = admin.csv("memories", subject="ada", sort="created_at")
    assert [row["Id"] for row in rows] == sorted(memory["id"] for memory in memories)
    assert acme.events(action="list.exported")[0].data == {"page": "memories", "rows": 30}
    assert sum(len(e.data["memories"]) for e in acme.events(action="content.viewed")) == 30


def test_viewing_content_is_audited_and_does_not_count_as_an_access(acme, admin):
    memory = acme.remember("Prefers aisle seats", subject="ada")
    assert "Prefers aisle seats" in admin.text("memory", memory["id"])
    (event,) = acme.events(action="content.viewed")
    assert (event.actor, str(event.memory)) == (f"user:{admin.user.pk}", memory["id"])
    assert acme.read(memory)["usage"]["accessed_at"] == []


def test_an_auditor_cannot_find_out_content_through_a_filter(acme):
    memory = acme.remember("Is allergic to peanuts", subject="ada")
    auditor = Member(acme, "auditor")
    for query in ({"q": "shellfish"}, {"subject": "bo"}, {"tag": "x"}):
        assert memory["id"] in auditor.text("memories", **query)
    assert "allergy" not in auditor.text("memory", memory["id"])
    assert acme.events(action="content.viewed") == []


def test_another_tenants_memory_is_not_found(acme, outsider, admin):
    theirs = outsider.remember("Not yours")
    admin.get("memory", theirs["id"], status=404)
    assert "It no longer exists" in admin.post("memories", action="delete", id=theirs["id"]).text
    assert outsider.read(theirs)["state"] == "active"


def test_a_bulk_action_does_what_it_can(acme, outsider, admin):
    ids = [acme.remember("Doubtful", confidence=0.1)["id"], outsider.remember("Not yours")["id"]]
    assert "Left unchanged: 1." in admin.post("verification", action="confirm", id=ids).text
    assert [str(event.memory) for event in acme.events(action="memory.confirmed")] == ids[:1]


def test_a_suspended_tenant_can_be_read_but_not_changed(acme, admin):
    set_suspended(actor=acme.actor, suspended=True)
    assert "not active" in admin.text("memories")
    assert "Nothing can be changed" in admin.post("memory-add", content="New").text
    assert acme.tenant.memory_count == 0


def test_times_are_in_the_tenants_zone(acme, admin):
    acme.set_policy(timezone="Asia/Tokyo")
    acme.remember("Old", created_at="2026-03-01T20:30:00Z")
    assert ">2026-03-02 05:30<" in admin.text("memories")


def test_the_root_leads_to_the_tenant_that_was_open_last(acme, outsider, admin):
    outsider.member(admin.user.email, "auditor")
    assert admin.client.get("/").url == "/t/acme/"
    admin.client.get("/t/outsider/")
    assert admin.client.get("/").url == "/t/outsider/"


def test_pages_run_no_inline_script_and_are_not_cached(admin):
    response = admin.get("overview")
    assert "script-src 'self'" in response["Content-Security-Policy"]
    assert "unsafe" not in response["Content-Security-Policy"]
    assert "no-store" in response["Cache-Control"]
    for asset in re.findall(r'(?:src|href)="(/static/[^"]+)"', response.text):
        with_file = Client().get(asset)
        assert with_file.status_code == 200
        assert with_file.getvalue()


def test_the_language_can_be_switched(admin):
    admin.client.post("/accounts/language/", {"language": "zh-hans"})
    assert '<html lang="zh-hans">' in admin.text("overview")
