import json
from datetime import timedelta

from django.core.management import call_command
from django.test import Client

from tests.console.compliance.support import erase


def test_the_log_is_filtered_alike_in_both_exports_and_finds_an_erased_subject(acme, officer):
    acme.remember("likes tea", subject="quillon")
    acme.remember("other", subject="bo")
    erase(officer, "quillon")

    rows = officer.csv("audit", subject="quillon", action="memory")
    export = officer.get("audit", export="jsonl", subject_hash=rows[0]["subject"], action="memory")

    assert [row["action"] for row in rows] == ["memory.created", "memory.erased"]
    *events, _statement = map(json.loads, export.getvalue().splitlines())
    assert [event["hash"] for event in events] == [row["hash"] for row in rows]
    assert "quillon" not in str(officer.csv("audit"))
    officer.get("audit", export="csv", since="soon", status=400)


def test_the_signed_export_verifies_offline(acme, auditor, tmp_path, capsys):
    (tmp_path / "log").write_bytes(auditor.get("audit", export="jsonl").getvalue())
    (tmp_path / "keys").write_bytes(Client().get("/.well-known/jwks.json").content)
    call_command("verify_audit", tmp_path / "log", "--keys", tmp_path / "keys")
    assert str(acme.tenant.audit_sequence) in capsys.readouterr().out


def test_the_check_names_the_place_of_an_edited_event(acme, auditor, superuser_connection):
    assert "The chain is intact from event 1" in auditor.post("audit-check").text
    with superuser_connection.transaction():
        superuser_connection.execute("SET LOCAL session_replication_role = replica")
        superuser_connection.execute("UPDATE audit_event SET actor = 'user:0' WHERE sequence = 2")
    assert "broken at event 2" in auditor.post("audit-check").text


def test_the_report_counts_only_its_period_in_the_tenants_zone(clock, acme, officer):
    acme.set_policy(timezone="Asia/Tokyo")
    first, second, third = acme.remember_many(3)
    acme.act(first, "discard")
    clock.shift(timedelta(hours=4))
    for memory in (second, third):
        acme.act(memory, "discard")
    acme.act(third, "restore")
    acme.remember("likes tea", subject="ada")
    erase(officer, "ada", received_at="2027-03-02")

    def report(day):
        context = officer.get("report", first=day, last=day).context
        return [count for _, count in context["totals"]], context["answers"]["in_time"]

    assert report("2027-03-01") == ([1, 0, 0, 0], 0)
    assert report("2027-03-02") == ([2, 1, 0, 1], 1)
    assert "not before the first" in officer.text("report", first="2027-03-02", last="2027-03-01")
