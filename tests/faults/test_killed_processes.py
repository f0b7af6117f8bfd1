import json

import httpx
import pytest

from memgov.compliance import erase
from memgov.ingest.uploads import job
from tests.faults.gates import Point, closed
from tests.faults.support import Writer, drafts

pytestmark = pytest.mark.slow


def test_workers_killed_in_mid_sweep_import_and_erasure_are_replaced_and_finish(site, tmp_path):
    swept, erased, imported = site.new_tenant().crowd(), site.new_tenant(), site.new_tenant()
    erased.remember(drafts(erase.CHUNK + 100, subject="leaver") + drafts(5, "kept"))
    lines = drafts(job.CHUNK + 100)
    file = tmp_path / "memories.jsonl"
    file.write_text("\n".join(map(json.dumps, lines)))

    with (
        Writer(site.new_tenant()).throughout() as writer,
        closed(Point.BACKING_UP, swept) as in_sweep,
        closed(Point.ERASING, erased) as in_erasure,
        closed(Point.WRITING, imported) as in_import,
    ):
        swept.post("sweeps")
        erasure = erased.post("erasures", subject="leaver")["id"]
        imported.upload(file)
        for gate in (in_sweep, in_erasure, in_import):
            gate.wait_until_reached()
        site.kill("worker", "erasure-worker")

        assert swept.count("retention_backup") == 1000
        assert erased.count("memories_memory") == 105
        assert erased.get("memories?subject=leaver")["results"] == []
        assert imported.count("memories_memory") == job.CHUNK

    assert writer.error_statuses == []
    swept.check_swept_once()

    erased.check_invariants()
    assert erased.get(f"erasures/{erasure}")["outcome"] == "erased"
    assert erased.count("memories_memory") == 5
    assert erased.get(f"erasures/{erasure}/receipt")["jws"]

    imported.check_invariants()
    assert imported.count("memories_memory") == len(lines)
    assert imported.count("uploads_upload", f"created = {len(lines)} AND skipped = 0") == 1


def test_a_batch_whose_web_server_is_killed_leaves_nothing_and_its_retry_counts_once(
    site, in_background
):
    tenant = site.new_tenant()
    tenant.remember(drafts(10, "earlier"))
    # With no external ids, only the idempotency key keeps a retry from having an effect.
    batch = {"memories": [{"content": f"Order {number} was paid"} for number in range(50)]}

    def send():
        return tenant.send("POST", "memories/batch", {"Idempotency-Key": "once"}, json=batch)

    with Writer(site.new_tenant()).throughout(), closed(Point.WRITING, tenant) as gate:
        cut_off = in_background(send)
        gate.wait_until_reached()
        site.kill("web")
        assert isinstance(cut_off.exception(), httpx.TransportError)

    assert tenant.get("usage")["memories"] == tenant.count("memories_memory") == 10
    first, second = send(), send()
    assert (first.status_code, "Idempotent-Replayed" in first.headers) == (201, False)
    assert (second.status_code, "Idempotent-Replayed" in second.headers) == (201, True)
    assert tenant.count("memories_memory") == 60
    tenant.check_invariants()
