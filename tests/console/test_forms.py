"""Forms lose nothing and repeat nothing."""

from uuid import uuid4

import pytest

from tests.console.support import values_of
from tests.customer import ago


def test_typing_survives_two_presets(admin):
    typed = values_of(admin.get("policy")) | {"grace_days": "3", "backup_days": "soon"}
    page = admin.post("policy", **typed, preset="support")
    values = values_of(admin.post("policy", **values_of(page), preset="never_delete"))
    names = ("grace_days", "backup_days", "beta", "disposal", "archive_fallback")
    assert [values[name] for name in names] == ["3", "soon", "0.5", "archive", True]


def test_an_old_form_shows_what_an_agent_wrote_and_then_saves_on_top(acme, admin):
    memory = acme.remember("Ship on Monday")
    typed = values_of(admin.get("memory-edit", memory["id"])) | {"content": "Ship on Friday"}
    acme.patch(f"/memories/{memory['id']}", content="Ship on Tuesday", tags=["a"])
    stale = admin.post("memory-edit", memory["id"], **typed)
    assert stale.context["changed_meanwhile"] == [
        ("What to remember", "Ship on Tuesday", "Ship on Friday"),
        ("Tags", "a", None),
    ]
    assert acme.read(memory)["content"] == "Ship on Tuesday"
    admin.post("memory-edit", memory["id"], **values_of(stale))
    assert (acme.read(memory)["content"], acme.read(memory)["tags"]) == ("Ship on Friday", ["a"])


def test_an_edit_of_a_deleted_memory_can_restore_it(acme, admin):
    memory = acme.remember("Ship on Monday")
    typed = values_of(admin.get("memory-edit", memory["id"])) | {"content": "Ship on Friday"}
    acme.act(memory, "discard")
    page = admin.post("memory-edit", memory["id"], **typed)
    assert "was deleted while your form was open" in page.text
    acme.read(memory, 404)
    admin.post("memory-edit", memory["id"], **values_of(page), restore="")
    assert acme.read(memory)["content"] == "Ship on Friday"


def test_an_edit_of_a_memory_that_is_gone_gives_the_text_back(admin):
    assert (
        "My long text"
        in admin.post("memory-edit", uuid4(), status=404, content="My long text").text
    )


def test_a_tag_keeps_its_comma_and_an_importance_cannot_be_emptied(acme, admin):
    memory = acme.remember("Ship on Monday", tags=['Smith, "J"'], importance=0.5)
    typed = values_of(admin.get("memory-edit", memory["id"]))
    typed["tags"] += ", new"
    page = admin.post("memory-edit", memory["id"], **typed | {"importance": ""})
    assert list(page.context["form"].errors) == ["importance"]
    admin.post("memory-edit", memory["id"], **typed)
    assert acme.read(memory)["tags"] == ['Smith, "J"', "new"]


@pytest.mark.parametrize(
    ("route", "typed", "action"),
    [
        ("key-new", {"name": "bot"}, "key."),
        ("invite", {"email": "new@example.com"}, "invitation."),
        ("request-new", {"subject": "ada", "regime": "gdpr"}, "erasure."),
    ],
)
def test_a_repeated_form_makes_a_second_only_when_asked_again(acme, admin, route, typed, action):
    def made():
        return len(acme.events(action__startswith=action, actor__startswith="user:"))

    form = values_of(admin.get(route)) | typed
    admin.post(route, **form)
    once = made()
    repeat = admin.post(route, **form)
    assert "You have already" in repeat.text
    assert made() == once > 0
    admin.post(route, **values_of(repeat))
    twice = made()
    admin.post(route, **values_of(repeat))
    assert made() == twice > once


def test_a_bulk_restore_does_what_it_can_and_names_the_rest(acme, admin):
    old, recent = acme.remember("Old", created_at=ago(days=40)), acme.remember_many(23)
    for memory in (old, *recent):
        acme.act(memory, "discard")
    acme.set_policy(max_age_days=30)
    assert admin.get("overview").context["backups"] == 23
    page = admin.post("backups", action="restore", id=[m["id"] for m in (old, *recent)]).text
    assert "Memories restored: 23." in page
    assert f'past the legal limit of 30 days. <a href="{admin.url("memory", old["id"])}"' in page


def test_restoring_an_active_memory_says_that_nothing_changed(acme, admin):
    page = admin.post("memories", action="restore", id=acme.remember("Here")["id"]).text
    assert "Memories restored" not in page
    assert "Left unchanged: 1. It was already so." in page
