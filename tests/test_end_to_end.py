"""The main job against a real `memgov up`: web server, scheduler, broker and worker."""

import json
import random
import time
from datetime import UTC, datetime

import httpx
import pytest

from tests.customer import ago

# In one transaction, or at the default hour the scheduler would sweep the tenant while it is empty.
_CREATE_TENANT = """
from django.db import transaction
from django.utils import timezone
from memgov.accounts.keys import create_key
from memgov.accounts.tenants import create_tenant
from memgov.retention.policies import change_policy
from tenants.actors import Actor
from tenants.roles import Scope

with transaction.atomic():
    actor = Actor.system(create_tenant(slug={slug!r}, max_memories={quota}), "test")
    change_policy(actor=actor, changes={{"sweep_hour": (timezone.now().hour + 12) % 24}})
    print(create_key(actor=actor, name="test", scopes=list(Scope))[1])
"""


def client(instance, slug, quota):
    script = _CREATE_TENANT.format(slug=slug, quota=quota)
    key = instance.run("shell", "--no-imports", "--command", script).stdout.strip()
    return httpx.Client(
        base_url=f"{instance.url}/api/v1", headers={"Authorization": f"Bearer {key}"}, timeout=300
    )


def everything(api, path):
    results, following = [], f"{path}?limit=500"
    while following:
        page = api.get(following).raise_for_status().json()
        results, following = results + page["results"], page["next"]
    return results


def finished_sweep(api):
    deadline = time.monotonic() + 600
    while not (done := [s for s in everything(api, "/sweeps") if s["state"] in ("done", "failed")]):
        assert time.monotonic() < deadline, "No sweep finished."
        time.sleep(0.5)
    return done[0]


@pytest.mark.slow
def test_beat_sweeps_8000_of_10000_to_exactly_6000_and_each_comes_back_whole(instance, tmp_path):
    ranks = random.Random(1).sample(range(8000), 8000)
    lines = [
        {
            "content": f"Parcel {rank} was left at the depot",
            "subject": f"user-{rank % 40}",
            "external_id": str(rank),
            # With both given, the sweep need not wait until 8,000 texts are read.
            "importance": rank / 16_000,
            "ttl_class": "general",
            "protected": rank % 8 == 0,
            "tags": ["parcel"],
            "metadata": {"rank": rank},
            "created_at": ago(days=30),
        }
        for rank in ranks
    ]
    file = tmp_path / "memories.jsonl"
    file.write_text("\n".join(map(json.dumps, lines)))
    with client(instance, "depot", 10_000) as api:
        report = instance.run_json("import_memories", "depot", str(file))
        assert (report["created"], report["errors"]) == (8000, [])
        before = {memory["id"]: memory for memory in everything(api, "/memories")}

        api.patch("/policy", json={"sweep_hour": datetime.now(UTC).hour}).raise_for_status()
        sweep = finished_sweep(api)

        assert (sweep["state"], sweep["trigger"], sweep["shortfall"]) == ("done", "schedule", 0)
        assert api.get("/usage").json()["memories"] == len(everything(api, "/memories")) == 6000
        gone = [backup["memory"] for backup in everything(api, "/backups")]
        lowest = [rank for rank in range(8000) if rank % 8][:2000]
        assert sorted(before[memory_id]["metadata"]["rank"] for memory_id in gone) == lowest

        for half in (gone[:1000], gone[1000:]):
            api.post("/backups/restore", json={"memories": half}).raise_for_status()
        for memory in everything(api, "/memories"):
            assert {**memory, "state_changed_at": 0} == {
                **before.pop(memory["id"]), "state_changed_at": 0
            }  # fmt: skip
        assert before == {}
        found = api.post("/search", json={"query": "parcel 41", "subject": "user-1"}).json()
        assert found["results"][0]["external_id"] == "41"


@pytest.mark.slow
def test_a_preview_is_printed_on_a_terminal_that_lacks_its_characters(
    instance, tmp_path, monkeypatch
):
    file = tmp_path / "memories.csv"
    file.write_text("content,subject\nTakes café au lait,u-17\n", encoding="utf-8")
    instance.run("create_tenant", "terminal")
    monkeypatch.setitem(instance.environment, "PYTHONIOENCODING", "ascii")

    assert r"caf\xe9" in instance.run("import_memories", "terminal", file, "--preview").stdout
