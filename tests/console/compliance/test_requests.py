import jwt
from django.test import Client

from memgov.compliance.models import Erasure, Receipt, TextMatch
from memgov.compliance.receipts import SCRUB_STEPS, issue_receipt
from tenants.actors import Actor
from tenants.scope import locked
from tests.console.compliance.support import erase, record_request
from tests.console.support import Member
from tests.customer import run_jobs


def test_nothing_is_erased_until_the_word_is_typed_after_a_preview(acme, officer):
    memory = acme.remember("likes tea", subject="ada")
    acme.remember("works with her", subject="bo", mentions=["ada"])
    request = record_request(officer, "ada")
    assert "Memories that this reaches: 2" in officer.text("request-erase", request)
    assert "does not match" in officer.post("request-erase", request, confirmation="yes").text
    acme.read(memory)

    assert "data-live" in officer.post("request-erase", request, confirmation="ERASE").text

    acme.read(memory, 404)
    viewings = len(acme.events(action="content.viewed"))
    officer.get("request", request)
    assert len(acme.events(action="content.viewed")) == viewings, "polling must not fill the log"


def test_the_register_has_the_nearest_open_deadline_first(clock, officer):
    erase(officer, "done", reference="closed", received_at="2027-01-01")
    for reference, day in {
        "later": "2027-02-20",
        "late": "2027-01-15",
        "soon": "2027-02-03",
    }.items():
        record_request(officer, reference[::-1], reference=reference, received_at=day)
    assert [row["Reference"] for row in officer.csv("requests")] == [
        "late",
        "soon",
        "later",
        "closed",
    ]
    assert [row["Reference"] for row in officer.csv("requests", standing="overdue")] == ["late"]
    assert [row["Reference"] for row in officer.csv("requests", subject="done")] == ["closed"]
    tomorrow = officer.post("request-new", subject="x", regime="gdpr", received_at="2027-03-02")
    assert "today or an earlier day" in tomorrow.text


def test_a_request_is_extended_once_and_can_be_refused_with_a_reason(clock, acme, officer):
    memory, request = acme.remember("kept", subject="ada"), record_request(officer, "ada")
    assert "2027-06-01" in officer.post("request-extend", request, reason="Many systems").text
    assert "only once" in officer.post("request-extend", request, reason="Again").text
    assert "required" in officer.post("request-refuse", request).text
    assert "Not their data" in officer.post("request-refuse", request, reason="Not their data").text
    assert "Refused" in officer.text("receipt", request)
    officer.post("request-erase", request, confirmation="ERASE")
    acme.read(memory)


def test_a_request_stays_open_until_each_text_match_is_decided(acme, officer, auditor):
    acme.remember("likes tea", subject="ada")
    goes = acme.remember("lunch with Ada Quillon", subject="bo")
    stays = acme.remember("read a book by Ada Quillon", subject="cy")
    request = erase(officer, "ada", aliases="Ada Quillon")
    assert "lunch with Ada Quillon" in officer.text("request", request)
    assert "Quillon" not in auditor.text("request", request)
    with acme.scope():
        matches = {str(match.memory_id): match.pk for match in TextMatch.objects.all()}

    officer.post("request", request, action="erase", id=matches[goes["id"]])
    run_jobs()
    assert officer.csv("requests")[0]["Status"] == "Partly erased"
    officer.post("request", request, action="keep", id=matches[stays["id"]])
    run_jobs()

    assert officer.csv("requests")[0]["Status"] == "Erased"
    acme.read(goes, 404)
    acme.read(stays)


def test_a_hold_defers_an_erasure_until_it_is_released(acme, officer):
    acme.remember("likes tea", subject="ada")
    assert "either a subject" in officer.post("hold-new", reason="Dispute").text
    officer.post("hold-new", subject="ada", reason="Dispute")
    request = erase(officer, "ada")
    assert "finishes by itself" in officer.text("request", request)

    officer.post("holds", action="release", id=acme.all("/holds")[0]["id"])
    run_jobs()

    assert officer.csv("requests")[0]["Status"] == "Erased"
    assert officer.csv("holds")[0]["Covers"].startswith("Subject ")


def test_one_memory_is_erased_from_its_link_and_its_id_can_be_allowed_again(acme, officer):
    memory, other = acme.remember("a card number", external_id="crm-1"), acme.remember("other")
    url = f"{officer.url('erase')}?memory={memory['id']}"
    assert "a card number" in officer.client.get(url).text
    form = {"regime": "user", "received_at": "2026-01-01", "confirmation": "ERASE"}
    officer.client.post(url, form)
    run_jobs()
    acme.read(memory, 404)
    acme.read(other)
    acme.remember("again", 410, external_id="crm-1")
    officer.post("external-id-allow", external_id="crm-1")
    acme.remember("again", external_id="crm-1")


def test_a_receipt_verifies_anywhere_and_an_altered_one_nowhere(acme, outsider, officer, auditor):
    acme.remember("likes tea", subject="quillon")
    request = erase(officer, "quillon")
    page = auditor.text("receipt", request)
    assert "Signature verified" in page
    assert "has this event, with this hash" in page
    assert "quillon" not in officer.text("receipt", request)

    jws = auditor.get("receipt", request, jws=1).getvalue().decode()
    keys = jwt.PyJWKSet.from_dict(Client().get("/.well-known/jwks.json").json())
    assert jwt.decode(jws, keys.keys[0], ["EdDSA"])["outcome"] == "erased"
    assert "is genuine" in auditor.post("receipt-verify", jws=jws).text
    assert "not in this register" in Member(outsider, "owner").post("receipt-verify", jws=jws).text

    header, _, signature = jws.split(".")
    altered = f"{header}.e30.{signature}"
    assert "it was altered" in auditor.post("receipt-verify", jws=altered).text
    with acme.scope():
        Receipt.objects.update(jws=altered)
    assert "does not verify" in auditor.text("receipt", request)


def test_a_receipt_names_the_steps_of_the_scrub_in_the_readers_language(acme, officer):
    acme.remember("likes tea", subject="ada")
    request = erase(officer, "ada")
    with locked(acme.tenant):
        Erasure.objects.update(scrub_steps=list(SCRUB_STEPS))
        issue_receipt(Actor.system(acme.tenant, "scrub"), Erasure.objects.get())
    officer.client.post("/accounts/language/", {"language": "zh-hans"})
    assert "已强制执行检查点" in officer.text("receipt", request)
