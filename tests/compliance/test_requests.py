import json
from datetime import timedelta

import jwt
import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from memgov.compliance.tasks import expire_old_receipts, follow_up_erasures
from memgov.notifications.notices.models import Notice
from tests.compliance.support import erase, follow, receipt


def recorded(customer, **request):
    return customer.post("/erasures", 202, subject="ines", start=False, **request)


def test_deadlines_run_from_receipt_and_can_be_extended_once(clock, acme):
    def due(regime, received):
        return recorded(acme, regime=regime, received_at=received)["due_at"][:10]

    assert due("gdpr", "2027-01-31") == "2027-02-28"
    assert due("ccpa", "2027-01-31") == "2027-03-17"
    assert due("pipl", "2027-01-31") == "2027-02-19"
    for regime, extended in (("gdpr", "2027-06-01"), ("ccpa", "2027-05-30")):
        path = f"/erasures/{recorded(acme, regime=regime)['id']}/extend"
        assert acme.post(path, reason="Complex")["due_at"][:10] == extended
        acme.post(path, 409, reason="Still complex")


def test_a_recorded_request_is_carried_out_or_refused(acme):
    memory = acme.remember("Likes tea", subject="ines")
    refused = acme.post(f"/erasures/{recorded(acme)['id']}/refuse", reason="Not shown to be Ines")
    assert receipt(acme, refused)["outcome"] == "refused"
    acme.post(f"/erasures/{refused['id']}/start", 409)
    waiting = recorded(acme)
    acme.read(memory)
    assert [e["id"] for e in acme.all("/erasures", open="true", subject="ines")] == [waiting["id"]]
    assert follow(acme, acme.post(f"/erasures/{waiting['id']}/start"))["outcome"] == "erased"
    assert acme.get(f"/erasures/{refused['id']}")["refusal_reason"] == "Not shown to be [erased]"


def test_officers_are_reminded_a_week_and_a_day_ahead_and_when_it_is_overdue(clock, acme):
    recorded(acme)
    for days in (22, 2, 1, 4, 2, 1):
        clock.shift(timedelta(days))
        follow_up_erasures()
    with acme.scope():
        kinds = list(Notice.objects.order_by("created_at").values_list("kind", flat=True))
    assert kinds == ["erasure_due", "erasure_due", "erasure_overdue"]


def test_receipts_are_kept_for_the_days_of_the_audit_trail(clock, acme):
    path = f"/erasures/{erase(acme, subject='ines')['id']}/receipt"
    for days, status in ((729, 200), (2, 404)):
        clock.shift(timedelta(days))
        expire_old_receipts()
        acme.get(path, status)


def test_an_ordinary_jwt_library_verifies_a_receipt_and_rejects_an_altered_one(acme, tmp_path):
    acme.remember("Likes tea", subject="ines")
    issued = acme.get(f"/erasures/{erase(acme, subject='ines')['id']}/receipt")
    jwks = Client().get("/.well-known/jwks.json").json()
    key = jwt.PyJWKSet.from_dict(jwks)[jwt.get_unverified_header(issued["jws"])["kid"]]
    assert jwt.decode(issued["jws"], key, ["EdDSA"]) == issued["receipt"]

    altered = {**issued["receipt"], "level": "scrubbed"}
    header, _, signature = issued["jws"].split(".")
    payload = jwt.utils.base64url_encode(json.dumps(altered).encode()).decode()
    forged = f"{header}.{payload}.{signature}"
    with pytest.raises(jwt.InvalidSignatureError):
        jwt.decode(forged, key, ["EdDSA"])

    def verify(text):
        (tmp_path / "keys").write_text(json.dumps(jwks))
        (tmp_path / "receipt").write_text(text)
        call_command("verify_receipt", tmp_path / "receipt", keys=tmp_path / "keys")

    verify(json.dumps(issued))
    verify(issued["jws"])
    for text in (forged, json.dumps({**issued, "receipt": altered}), "", "{"):
        with pytest.raises(CommandError, match="not valid"):
            verify(text)
