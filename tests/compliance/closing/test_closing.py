import json
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import call_command

from memgov.accounts.keys import create_key
from memgov.audit.checkpoints import check_chain
from memgov.compliance.models import Receipt
from memgov.compliance.scrub import scrub
from memgov.compliance.tasks import close_due_tenants, expire_closed_tenants_receipts
from memgov.memories.lookups import find_subject
from memgov.memories.sharing.consents import give_consent, groups_of
from memgov.retention.tasks import expire_audit_events
from tenants.actors import Actor
from tests.customer import Customer, run_jobs


def begin(customer, status=None, **body):
    return customer.post("/tenant/closing", status, **{"confirm": customer.slug, **body})


def tables_with_rows_of(tenant, database):
    tables = database.execute(
        "SELECT table_name FROM information_schema.columns WHERE column_name = 'tenant_id'"
    ).fetchall()
    query = "SELECT FROM {} WHERE tenant_id = %s LIMIT 1"
    return {t for (t,) in tables if database.execute(query.format(t), [tenant.pk]).rowcount}


def command(*arguments):
    call_command(*arguments, stdout=(output := StringIO()))
    return output.getvalue()


def test_a_closing_tenant_can_only_export_audit_and_cancel(clock, acme):
    memory = acme.remember("Likes tea", subject="ann")
    assert begin(acme)["destroy_at"] == "2027-03-31T12:00:00Z"
    assert acme.remember("More", 403)["code"] == "tenant_closing"
    [line] = b"".join(acme.request("GET", "/tenant/export").streaming_content).splitlines()
    assert json.loads(line)["content"] == "Likes tea"
    assert acme.all("/audit", action="tenant.closing")
    clock.shift(timedelta(days=29))
    close_due_tenants()
    assert acme.call("DELETE", "/tenant/closing")["status"] == "active"
    clock.shift(timedelta(days=2))
    close_due_tenants()
    assert acme.found("tea", subject="ann") == [memory["id"]]


def test_closing_destroys_all_but_the_evidence_which_still_verifies(
    clock, acme, outsider, superuser_connection, tmp_path
):
    theirs = outsider.remember("Likes rye", subject="ann")
    acme.member("owner@example.com", "owner")
    acme.remember("Likes tea", subject="ann", agent="a", conversation="c", task="t")
    acme.act(acme.remember("Likes jam", subject="ann"), "discard", note="typed")
    acme.remember("Likes gin", subject="bob")
    acme.search("tea", subject="ann")
    acme.set_policy(redact_patterns=["Quillon"], audit_days=200)
    with acme.scope():
        give_consent(actor=acme.actor, subject=find_subject("ann"), from_agent="a", to_agent="b")
    acme.post("/erasures", subject="bob", regime="gdpr")
    run_jobs()
    acme.sweep()
    begin(acme, days=1)
    clock.shift(timedelta(days=1))
    close_due_tenants()

    tenant = acme.tenant
    assert (tenant.status, bytes(tenant.wrapped_key), list(groups_of(tenant))) == (
        "closed",
        b"",
        [],
    )
    assert tables_with_rows_of(tenant, superuser_connection) == {
        *("audit_event", "compliance_receipt", "closing_closure"),
        *("policy_policy", "compliance_scrubrequest"),
    }
    assert superuser_connection.execute(
        "SELECT audit_days, redact_patterns FROM policy_policy WHERE tenant_id = %s", [tenant.pk]
    ).fetchall() == [(200, [])]
    assert scrub().not_done == []
    acme.get("/audit", 401)
    assert outsider.found("rye", subject="ann") == [theirs["id"]]

    folder = tmp_path / "evidence"
    command("export_evidence", "acme", folder)
    keys = ["--keys", folder / "jwks.json"]
    checkpoint = ["--checkpoint", max((folder / "checkpoints").iterdir())]
    assert "confirms" in command("verify_audit", folder / "audit.jsonl", *keys, *checkpoint)
    assert command("verify_receipt", max((folder / "receipts").iterdir()), *keys)


def test_a_closed_tenants_events_and_receipts_expire(clock, outsider):
    clock.shift(timedelta(days=-1500))
    gone = Customer.create("gone")
    gone.post("/erasures", subject="ann", regime="gdpr")
    run_jobs()
    begin(gone, days=1)
    clock.shift(timedelta(days=1))
    close_due_tenants()
    for days, kept in ((728, True), (3, False)):
        clock.shift(timedelta(days))
        expire_audit_events()
        expire_closed_tenants_receipts()
        with gone.scope():
            assert Receipt.objects.exists() == bool(gone.events(action="tenant.closed")) == kept
    assert check_chain(gone.tenant).ok


def test_a_legal_hold_refuses_a_closing_and_defers_one_that_has_begun(clock, acme):
    acme.remember("Likes tea", subject="ann")
    hold = acme.post("/holds", subject="ann", reason="Lawsuit")
    assert begin(acme, 409)["code"] == "held"
    acme.post(f"/holds/{hold['id']}/release")
    begin(acme)
    hold = acme.post("/holds", subject="ann", reason="Another")
    clock.shift(timedelta(days=31))
    close_due_tenants()
    assert acme.get("/tenant/closing").items() >= {"status": "closing", "held": True}.items()
    acme.post(f"/holds/{hold['id']}/release")
    close_due_tenants()
    assert acme.tenant.status == "closed"


@pytest.mark.parametrize(("role", "status"), [("admin", 403), ("owner", 200)])
def test_a_members_key_can_close_only_if_the_member_is_an_owner(acme, role, status):
    member = Actor.of_user(acme.tenant, acme.member("m@example.com", role))
    begin(Customer("acme", create_key(actor=member, name="k", scopes=["admin"])[1]), status)


def test_bad_requests_change_nothing(acme):
    begin(acme, 400, confirm="outsider")
    begin(acme, 400, days=0)
    begin(acme.with_key(), 403)
    acme.call("DELETE", "/tenant/closing", status=409)
    acme.with_key(["admin"]).get("/tenant/export", 403)
    assert acme.tenant.status == "active"
