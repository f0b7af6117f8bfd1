"""Holds, restrictions, erasures and exports agree on what belongs to a person."""

import json
from datetime import timedelta

import pytest
import time_machine
from django.db import transaction
from django.utils import timezone

from memgov.audit.models import Note
from memgov.compliance.hold_flags import refresh_all_flags
from memgov.compliance.identity import identify
from memgov.compliance.ledger_replay import replay_ledger
from memgov.compliance.models import Alias, HeldMemory
from memgov.compliance.requests import request_erasure
from memgov.memories.lookups import find_subject
from memgov.memories.models import Memory, Version
from memgov.retention.audit_expiry import expire_events
from tenants.ids import new_id
from tenants.keyring import subject_digest
from tests.compliance.support import contents, erase, exported, follow, receipt
from tests.compliance.test_tombstones import load
from tests.customer import Customer


def hold(customer, subject):
    return customer.post("/holds", 201, subject=subject, reason="Dispute")


def evidence(customer, placed):
    response = customer.request("GET", f"/holds/{placed['id']}/export")
    assert response.status_code == 200, response.content
    return [json.loads(line) for line in response.getvalue().splitlines()]


def edit(customer, memory, **changes):
    return customer.patch(f"/memories/{memory['id']}", **changes)


def versions(customer):
    with customer.scope():
        return [version.fields["content"] for version in Version.objects.all()]


def notes(customer):
    with customer.scope():
        return sorted(note.text for note in Note.objects.all())


@pytest.mark.parametrize("start", ["a", "b", "c", "d"])
def test_every_name_of_a_person_leads_to_all_of_them(acme, start):
    acme.patch("/subjects/a", aliases=["b", "shared"])
    acme.patch("/subjects/b", aliases=["a", "c"])
    acme.post("/erasures", 202, subject="c", aliases=["d"], start=False)
    acme.patch("/subjects/stranger", aliases=["shared"])
    with acme.scope():
        identity = identify(start)
    assert sorted(identity.own_names) == ["a", "b", "c", "d"]
    assert identity.names[4:] == ["shared"]


@pytest.mark.parametrize(
    "learn",
    [
        lambda c: c.patch("/subjects/hank", aliases=["hank@mail.test"]),
        lambda c: c.patch("/subjects/hank@mail.test", aliases=["hank"]),
        lambda c: c.post("/erasures", subject="hank", aliases=["hank@mail.test"], start=False),
    ],
    ids=["alias", "alias of the other", "request"],
)
def test_a_hold_and_a_restriction_cover_an_alias_that_is_learnt_later(acme, learn):
    memory = acme.remember("Signed the contract", subject="hank@mail.test")
    placed = hold(acme, "hank")
    acme.patch("/subjects/hank", restricted=True)
    learn(acme)
    acme.read(memory, 404)
    acme.patch("/subjects/hank", restricted=False)
    acme.act(memory, "discard", 409)
    acme.post(f"/holds/{placed['id']}/release")
    acme.act(memory, "discard")


def test_held_evidence_survives_an_erasure_and_can_be_exported(acme, outsider):
    own = acme.remember("Owes 300", subject="hank")
    edit(acme, own, content="Owes 500")
    acme.act(own, "archive", note="Disputed")
    acme.remember("Signed the contract", subject="hank@mail.test")
    placed = hold(acme, "hank")
    assert placed["warnings"] == []
    erasure = erase(acme, subject="hank", aliases=["hank@mail.test"])
    assert (erasure["retained"]["legal_hold"], contents(acme)) == (2, [])

    lines = evidence(acme, placed)
    assert [line["content"] for line in lines] == ["Owes 500", "Signed the contract"]
    assert lines[0]["earlier_versions"][0]["content"] == "Owes 300"
    assert [note["text"] for note in lines[0]["hold"]["notes"]] == ["Disputed"]
    assert acme.events(action="hold.exported")[0].data["count"] == 2
    path = f"/holds/{placed['id']}/export"
    outsider.get(path, 404)
    acme.with_key(["read", "audit"]).get(path, 403)
    acme.with_key(["erase"], subject="hank").get(path, 403)
    acme.post(f"/holds/{placed['id']}/release")
    acme.get(path, 409)
    assert follow(acme, erasure)["outcome"] == "erased"


def test_a_hold_covers_what_is_linked_to_the_subject_later(acme):
    own, plain = acme.remember("Owes 300", subject="hank"), acme.remember("A meeting")
    hold(acme, "hank")
    mention = acme.remember("Met him", subject="bob", mentions=["hank"])
    summary = acme.remember("Debts", derived_from=[own["id"]])
    digest = acme.remember("The week", derived_from=[mention["id"]])
    acme.patch("/subjects/hank", aliases=["h2"])
    edit(acme, plain, mentions=["h2"])
    edit(acme, summary, content="No debts", derived_from=[])
    for memory in (mention, summary, digest, plain):
        acme.act(memory, "discard", 409)
    assert erase(acme, subject="bob")["retained"]["legal_hold"] == 2


def test_a_hold_that_covers_nothing_warns_and_names_the_near_match(acme):
    acme.remember("Likes tea", subject="free")
    acme.remember("Likes tea", subject="tomas")
    assert hold(acme, "Free")["warnings"] == [
        "This hold covers nothing yet: no memory belongs to this subject.",
        "Did you mean: free?",
    ]


def test_a_hold_keeps_its_audit_events_past_their_time(outsider):
    with time_machine.travel(timezone.now() - timedelta(days=800)):
        old = Customer.create("old")
        old.remember("Owes 300", subject="hank")
        placed = hold(old, "hank")
    expire_events(old.tenant)
    assert old.events(action="memory.created")
    old.post(f"/holds/{placed['id']}/release")
    expire_events(old.tenant)
    assert not old.events(action="memory.created")


def test_a_restriction_hides_and_freezes_what_is_linked_to_the_subject(acme):
    own = acme.remember("Has diabetes", subject="rita")
    summary = acme.remember("A customer has diabetes", derived_from=[own["id"]])
    acme.remember("Visited her about the diabetes", subject="bob", mentions=["rita"])
    other = acme.remember("Likes tea")
    acme.patch("/subjects/rita", restricted=True)
    assert contents(acme) == ["Likes tea"]
    assert set(acme.found("diabetes", subject="bob")) <= {other["id"]}
    acme.remember("Met her", 409, mentions=["rita"])
    acme.patch(f"/memories/{other['id']}", 409, mentions=["rita"])
    with acme.scope():
        assert Memory.objects.get(pk=summary["id"]).frozen
    acme.patch("/subjects/rita", restricted=False)
    assert len(contents(acme)) == 4


def test_an_import_writes_for_a_restricted_subject_only_with_its_own_restriction(acme, outsider):
    own = acme.remember("Has diabetes", subject="rita")
    acme.remember("A customer has diabetes", derived_from=[own["id"]])
    acme.patch("/subjects/rita", restricted=True)
    assert load(outsider, exported(acme, "rita")).created == 2
    assert contents(outsider) == []
    for customer in (acme, outsider):
        report = load(customer, [{"id": str(new_id()), "content": "More", "subject": "rita"}])
        assert [error["message"] for error in report.errors] == ["This subject is restricted."]


def test_startup_extends_holds_and_restrictions_that_cover_too_little(acme):
    hold(acme, "hank")
    mention = acme.remember("Met him", mentions=["hank"])
    under_alias = acme.remember("Signed", subject="h2")
    summary = acme.remember("Summary", derived_from=[acme.remember("Ill", subject="rita")["id"]])
    acme.patch("/subjects/rita", restricted=True)
    with acme.scope():
        HeldMemory.objects.all().delete()
        Memory.objects.update(held=False, restricted=False)
        digest = subject_digest(acme.tenant, "h2")
        Alias.objects.create(subject=find_subject("hank"), name="h2", digest=digest)
    refresh_all_flags()
    acme.act(mention, "discard", 409)
    acme.act(under_alias, "discard", 409)
    acme.read(summary, 404)


@pytest.mark.parametrize("link", ["derived_from", "mentions"])
def test_an_erasure_removes_the_versions_from_before_an_edit_unlinked_them(acme, link):
    hers = acme.remember("Passport X123", subject="ann")
    target = hers["id"] if link == "derived_from" else "ann"
    digest = acme.remember("Digest: passport X123", **{link: [target]})
    edit(acme, digest, content="Digest: rain", **{link: []})
    edit(acme, digest, content="Digest: sun")
    preview = acme.post("/erasures/preview", subject="ann")
    assert (preview["memories"], preview["formerly_linked"]) == (1, 1)

    started = acme.post("/erasures", 202, subject="ann")
    assert "X123" not in json.dumps(acme.get(f"/memories/{digest['id']}/versions"))
    erasure = follow(acme, started)
    assert (erasure["outcome"], erasure["removed"]) == ("erased", preview["stores"])
    assert (contents(acme), versions(acme)) == (["Digest: sun"], ["Digest: rain"])


def test_an_unlinked_memory_that_may_still_have_the_subjects_text_becomes_a_match(acme):
    hers = acme.remember("Passport X123", subject="ann")
    digest = acme.remember("Digest: passport X123", derived_from=[hers["id"]])
    copy = acme.remember("Copy: passport X123", derived_from=[digest["id"]])
    edit(acme, digest, derived_from=[])
    erasure = erase(acme, memories=[hers["id"]])
    matches = acme.all(f"/erasures/{erasure['id']}/matches")
    assert {match["memory"] for match in matches} == {digest["id"], copy["id"]}
    assert erasure["outcome"] == "partly_erased"


def test_a_held_earlier_version_is_listed_and_goes_with_the_hold(acme):
    digest = acme.remember("Digest: passport X123", mentions=["ann"])
    edit(acme, digest, content="Digest: rain", mentions=[])
    placed = acme.post("/holds", 201, memories=[digest["id"]], reason="Dispute")
    erasure = erase(acme, subject="ann")
    assert erasure["retained"] == {"held_version": 1}
    assert "X123" in json.dumps(evidence(acme, placed))
    acme.post(f"/holds/{placed['id']}/release")
    assert (follow(acme, erasure)["outcome"], versions(acme)) == ("erased", [])


def test_an_erasure_masks_her_name_in_notes_about_others_or_lists_them_as_held(acme):
    acme.remember("Likes tea", subject="ann")
    acme.act(acme.remember("Old", subject="bob"), "discard", note="Änn asked, said José")
    acme.act(acme.remember("Old", subject="hank"), "archive", note="Ann saw it")
    placed = acme.post("/holds", 201, subject="hank", reason="Ann v. Hank")
    erasure = erase(acme, subject="ann")
    assert notes(acme) == ["Ann saw it", "[erased] asked, said José"]
    assert acme.get(f"/holds/{placed['id']}")["reason"] == "[erased] v. Hank"
    assert receipt(acme, erasure)["retained"][0]["code"] == "held_note"
    acme.post(f"/holds/{placed['id']}/release")
    assert follow(acme, erasure)["outcome"] == "erased"
    assert notes(acme) == ["[erased] asked, said José", "[erased] saw it"]


@pytest.mark.parametrize("name", ["ann", "ann@mail.test"])
def test_erasing_a_subject_carries_out_their_recorded_request(acme, name):
    acme.remember("Likes tea", subject="ann")
    acme.remember("Likes jazz", subject="ann@mail.test")
    request = {"aliases": ["ann@mail.test"], "regime": "gdpr", "start": False}
    recorded = acme.post("/erasures", 202, subject="ann", **request)
    erasure = erase(acme, subject=name)
    assert (erasure["id"], erasure["outcome"]) == (recorded["id"], "erased")
    assert (contents(acme), len(acme.all("/erasures"))) == ([], 1)


@pytest.mark.parametrize("first_hand_first", [True, False])
def test_a_duplicate_derived_from_another_subject_does_not_link_the_original(
    acme, first_hand_first
):
    hers = acme.remember("Talked about the office", subject="ann")
    for sources in [[], [hers["id"]]][:: 1 if first_hand_first else -1]:
        acme.remember("The office opens at nine", subject="bob", derived_from=sources)
    erase(acme, subject="ann")
    assert contents(acme) == ["The office opens at nine"]


def test_replaying_an_erasure_whose_commit_failed_spares_what_was_written_later(acme):
    acme.remember("Before", subject="ann")
    acme.remember("Before, about her", mentions=["ann"])
    with acme.scope(), transaction.atomic():
        erasure = request_erasure(actor=acme.actor, subject="ann")
        transaction.set_rollback(True)
    acme.remember("After", subject="ann")
    acme.remember("After, about her", mentions=["ann"])
    assert replay_ledger() == 1
    assert follow(acme, {"id": erasure.pk})["outcome"] == "erased"
    assert contents(acme) == ["After", "After, about her"]


def lines_and_record(customer, name):
    lines = exported(customer, name)
    return [line["content"] for line in lines if "content" in line], lines[0]["subject_record"]


@pytest.mark.parametrize("fields", [{"mentions": ["carla", "dmitri"]}, {"subject": "carla"}])
def test_an_export_withholds_what_concerns_another_person_until_it_is_edited_or_released(
    acme, fields
):
    acme.remember("Likes tea", subject="dmitri")
    shared = acme.remember("Sick leave: Carla (flu), Dmitri (depression)", tags=["mood"], **fields)
    acme.act(shared, "archive", note="Both are back")
    texts, record = lines_and_record(acme, "carla")
    assert texts == record["notes"] == []
    assert {"id": shared["id"], "kind": "memory", "cause": "other_person"} in record["withheld"]

    path = "/subjects/carla/export/withheld"
    assert [item["kind"] for item in acme.get(path)["results"]] == ["memory", "note"]
    acme.with_key(["erase"], subject="carla").get(path, 403)
    acme.post(f"{path}/{shared['id']}/release", 409, version=7)
    acme.post(f"{path}/{shared['id']}/release", content="Sick leave: Carla (flu)")
    assert lines_and_record(acme, "carla")[0] == ["Sick leave: Carla (flu)"]
    whole = json.dumps(exported(acme, "carla")).lower()
    assert not any(word in whole for word in ("dmitri", "depression", "mood"))

    acme.post(f"{path}/{shared['id']}/release")
    assert lines_and_record(acme, "carla")[0] == [shared["content"]]
    edit(acme, shared, content="Sick leave: Dmitri (worse)")
    assert lines_and_record(acme, "carla")[0] == []


@pytest.mark.parametrize("name", ["carla", "c@mail.test", "C. Reyes"])
def test_the_export_and_the_preview_have_one_scope_from_any_alias(acme, name):
    own = acme.remember("Likes tea", subject="carla")
    acme.remember("Likes jazz", subject="c@mail.test")
    acme.patch("/subjects/carla", aliases=["c@mail.test", "C. Reyes"])
    acme.remember("Tastes", derived_from=[own["id"]])
    acme.remember("A visit", mentions=["c@mail.test"])
    named = acme.remember("Call C. Reyes")
    acme.act(own, "archive", note="She asked")
    texts, record = lines_and_record(acme, name)
    assert texts == ["Likes tea", "Likes jazz", "Tastes", "A visit"]
    assert acme.post("/erasures/preview", subject=name)["memories"] == 4
    assert [note["text"] for note in record["notes"]] == ["She asked"]
    assert record["withheld"] == [{"id": named["id"], "kind": "memory", "cause": "name_in_text"}]
