import json
from io import StringIO
from uuid import UUID

import pytest
from django.db import transaction
from django.utils import timezone

from memgov.compliance.holds import place_hold
from memgov.compliance.ledger_replay import replay_ledger
from memgov.compliance.requests import request_erasure
from memgov.core.errors import GoneError
from memgov.ingest.imports.importer import import_memories
from memgov.ingest.imports.json_files import read_json
from memgov.ingest.imports.records import Options
from memgov.ingest.write import write_memories
from tests.compliance.support import contents, erase, exported, follow, receipt
from tests.customer import ago, run_jobs

before_and_after_removal = pytest.mark.parametrize(
    "worker", [lambda: None, run_jobs], ids=["hidden", "removed"]
)


def load(customer, lines):
    file = StringIO("".join(json.dumps(line) + "\n" for line in lines))
    return import_memories(actor=customer.actor, records=read_json(file, Options()).records)


@before_and_after_removal
def test_nothing_from_before_an_erasure_can_be_written_again(acme, worker):
    def retry(path, status, **body):
        acme.call("POST", path, body, status=status, headers={"Idempotency-Key": path})

    retry("/memories", 201, content="Likes tea", subject="ines", external_id="crm-1")
    lines, arrived = exported(acme, "ines"), timezone.now()
    acme.post("/erasures", 202, subject="ines")
    worker()

    retry("/memories", 410, content="Likes tea", subject="ines", external_id="crm-1")
    acme.remember("Likes tea", 410, subject="ines", created_at=ago(days=1))
    acme.remember("Met her", 410, mentions=["ines"], created_at=ago(days=1))
    acme.remember("Likes tea", 410, external_id="crm-1")
    acme.remember("A summary", 400, derived_from=[lines[0]["id"]])
    with pytest.raises(GoneError):
        write_memories(
            actor=acme.actor, drafts=[{"content": "Late", "subject": "ines"}], arrived_at=arrived
        )
    by_id_alone = {"id": lines[0]["id"], "content": "Likes tea"}
    assert len(load(acme, [*lines, by_id_alone]).errors) == 2

    acme.remember("Has come back", 201, subject="ines")
    run_jobs()
    assert contents(acme) == ["Has come back"]


def test_an_older_memory_cannot_be_edited_to_mention_an_erased_subject(acme):
    older = acme.remember("Met her")
    erase(acme, subject="ines")
    acme.patch(f"/memories/{older['id']}", 410, mentions=["ines"])


@before_and_after_removal
def test_a_stored_response_that_names_only_the_subject_is_erased_too(acme, worker):
    hold, once = {"subject": "ines", "reason": "Dispute"}, {"Idempotency-Key": "k"}
    acme.post(f"/holds/{acme.call('POST', '/holds', hold, headers=once)['id']}/release")
    acme.post("/erasures", 202, subject="ines")
    worker()
    acme.call("POST", "/holds", hold, headers=once, status=410)


def test_an_officer_can_lift_an_erased_external_id(acme):
    for _ in range(2):
        erase(acme, memories=[acme.remember("Likes tea", 201, external_id="crm-1")["id"]])
        acme.remember("Likes tea", 410, external_id="crm-1")
        acme.post("/erasures/lift", external_id="crm-1")
    acme.post("/erasures/lift", 404, external_id="crm-1")


def test_the_ledger_replays_lost_erasures_and_keeps_what_was_held(acme):
    _, held = acme.remember_many(2, subject="ines")
    single = acme.remember("Locker code", external_id="crm-1")
    acme.remember("Likes tea", subject="tomas")
    # To the ledger, a transaction that is undone is the same as a restore.
    with acme.scope(), transaction.atomic():
        place_hold(actor=acme.actor, memories=[UUID(held["id"])], reason="Dispute")
        erasure = request_erasure(actor=acme.actor, subject="ines", regime="gdpr")
        request_erasure(actor=acme.actor, memories=[UUID(single["id"])])
        transaction.set_rollback(True)
    assert len(contents(acme)) == 4

    assert (replay_ledger(), replay_ledger()) == (2, 0)
    assert contents(acme) == ["Likes tea"]
    acme.remember("Locker code", 410, external_id="crm-1")
    replayed = follow(acme, {"id": erasure.pk})
    assert (replayed["regime"], replayed["retained"]["legal_hold"]) == ("gdpr", 1)
    assert "scan_not_repeated" in [gap["code"] for gap in receipt(acme, replayed)["not_done"]]


def test_an_export_imports_again_with_its_states_and_times(acme, outsider, monkeypatch):
    monkeypatch.setattr("memgov.compliance.export.CHUNK", 2)
    old = {"subject": "ines", "created_at": ago(days=90)}
    edited, *others = acme.remember_many(4, tags=["a"], protected=True, **old)
    acme.patch(f"/memories/{edited['id']}", content="Reworded")
    for memory, action in zip(others, ("archive", "quarantine", "discard"), strict=True):
        acme.act(memory, action)
    acme.remember("Expired", expires_at=ago(days=1), **old)
    acme.remember("Met her", subject="tomas", mentions=["ines"])
    acme.patch("/subjects/ines", aliases=["crm-17"])

    lines = exported(acme, "ines")
    assert lines[0]["subject_record"]["aliases"] == ["crm-17"]
    assert [version["content"] for version in lines[0]["earlier_versions"]] == ["note 0"]
    assert (load(outsider, lines).created, load(outsider, lines).skipped) == (5, 5)
    kept = ("content", "state", "reason", "protected", "tags", "created_at", "expires_at", "usage")
    before, after = (
        sorted(str([line[name] for name in kept]) for line in each)
        for each in (lines, exported(outsider, "ines"))
    )
    assert before == after
    assert acme.events(action="subject.exported")[0].data["count"] == 5
