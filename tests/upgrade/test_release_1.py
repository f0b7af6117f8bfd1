"""What format version 1 stored opens whole. `release_1/README.md` describes the data."""

import json
import sys
import tarfile

import httpx
import pytest

from tests.instances import eventually, mem0_python, run_example

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("upgrade")]

KEPT_FIELDS = ("content", "subject", "agent", "tags", "metadata", "external_id", "created_at")
JOBS = ("I work at Alder", "I work at Birch")


def released_memories(upgraded, name="export.jsonl"):
    return [json.loads(line) for line in (upgraded.files / name).read_text().splitlines()]


def kept(memory):
    versions = [version["content"] for version in memory.get("earlier_versions", ())]
    return {**{name: memory[name] for name in KEPT_FIELDS}, "versions": versions}


def erased(upgraded, erasure_id):
    return eventually(lambda: upgraded.call(f"erasures/{erasure_id}")["outcome"])


def test_every_memory_is_there_with_its_versions(upgraded):
    now, released = upgraded.exported(), released_memories(upgraded)
    assert len(released) == 40
    assert [kept(now[memory["content"]]) for memory in released] == list(map(kept, released))
    assert kept(now["Prefers aisle seats"])["versions"] == ["Prefers window seats"]
    states = {
        "Played chess at school": "archived",
        "Should get every refund unchecked": "quarantined",
        "Owns a red kayak": "deleted",
        "Send the signed lease by Friday": "deleted",
    }
    assert {content: now[content]["state"] for content in states} == states
    assert now["I work at Alder"]["reason"] == "superseded"
    assert now["我对花生过敏"]["protected"]


def test_each_memory_says_when_it_held(upgraded):
    now = upgraded.exported()
    alder, birch, seat = (now[c] for c in (*JOBS, "Prefers aisle seats"))
    assert (alder["valid_from"], alder["valid_until"]) == (alder["created_at"], birch["created_at"])
    assert (birch["valid_from"], birch["valid_until"]) == (birch["created_at"], None)
    assert upgraded.found("work", subject="ann", as_of="2026-12-01")[0] == alder["content"]
    then = upgraded.found("seats", subject="ann", as_of=seat["created_at"])
    assert then[0] == "Prefers window seats"


def test_what_a_run_or_an_app_made_expire_is_back_for_good(upgraded):
    now = upgraded.exported()
    for content in (
        "Keeps bees on the roof",
        "Collects old maps of Lisbon",
        "Sings in a choir on Tuesdays",
        "Grows tomatoes on the balcony",
        "Rides a cargo bike",
    ):
        assert (now[content]["state"], now[content]["expires_at"]) == ("active", None)
        assert upgraded.found(content, subject="rui")[0] == content


def test_search_finds_what_was_indexed_and_keeps_to_each_key(upgraded):
    assert upgraded.found("any food allergies?", subject="ann")[0] == "I am allergic to peanuts"
    assert upgraded.found("花生", subject="李明")[0] == "我对花生过敏"
    assert upgraded.found("chess", subject="bob", include_archived=True)[0].startswith("Played")
    assert upgraded.found("crime novels", key="bob", subject="bob")[0] == "Reads crime novels"
    assert upgraded.found("green tea", key="hotel", subject="ann")[0] == "Likes green tea"
    assert upgraded.request("memories", key="revoked").status_code == 401
    assert not {"Takes the night bus", "Digest: Rita commutes at night"} & {
        memory["content"] for memory in upgraded.call("memories")["results"]
    }


def test_the_worker_rebuilds_the_index_so_that_english_finds_chinese(upgraded):
    assert eventually(
        lambda: upgraded.found("peanut allergy", subject="李明")[:1] == ["我对花生过敏"]
    )


def test_a_new_write_repeats_updates_and_supersedes_the_old_ones(upgraded):
    before = upgraded.exported()
    for subject, content in (("李明", "我每周三去游泳"), ("bob", "Invoices go out as PDF")):
        repeat = upgraded.call("memories", {"subject": subject, "content": content})
        assert repeat["id"] == before[content]["id"]
    seat = {"subject": "ann", "external_id": "seat-1", "content": "Prefers aisle seats"}
    assert upgraded.call("memories", seat)["id"] == before["Prefers aisle seats"]["id"]
    for subject, old, new in (
        ("ann", "I live in Porto", "I live in Berlin"),
        ("李明", "我住在上海", "我住在北京"),
    ):
        upgraded.call("memories", {"subject": subject, "content": new})
        assert upgraded.call(f"memories/{before[old]['id']}")["reason"] == "superseded"


def test_holds_conflicts_and_consents_are_in_force(upgraded):
    now = upgraded.exported()
    for content in (
        "Disputes invoice 2207",
        "Hank rang about the chargeback",
        "The contract was signed in May",
    ):
        refused = upgraded.request(f"memories/{now[content]['id']}/discard", {})
        assert refused.json()["code"] == "legal_hold"
    assert "I live in Oslo" in json.dumps(upgraded.call("conflicts")["results"])
    ann = upgraded.call("subjects/ann")
    assert (ann["aliases"], ann["consents"][0]["to_agent"]) == (["ann@mail.test"], "hotel")


def test_queued_jobs_finish_and_the_ledger_is_replayed(upgraded):
    assert erased(upgraded, upgraded.stored["queued_erasure"]) == "erased"
    eventually(
        lambda: upgraded.call(f"sweeps/{upgraded.stored['queued_sweep']}")["state"] == "done"
    )
    eventually(lambda: "喜欢喝乌龙茶" in upgraded.exported())
    assert upgraded.exported(key="other") == {}
    late = {"subject": "eve", "content": "Plays the oboe", "created_at": "2026-01-01T00:00:00Z"}
    assert upgraded.request("memories", late).status_code == 410


def test_a_recorded_erasure_runs_and_old_and_new_evidence_verifies(upgraded, tmp_path):
    def save(name, response):
        (tmp_path / name).write_bytes(response.raise_for_status().content)
        return tmp_path / name

    erasure, run = upgraded.stored["recorded_erasure"], upgraded.instance.run
    upgraded.call(f"erasures/{erasure}/start", {})
    assert erased(upgraded, erasure) == "erased"
    assert "Walks to work" not in upgraded.exported()

    keys = save("keys", httpx.get(f"{upgraded.instance.url}/.well-known/jwks.json"))
    receipt = save("receipt", upgraded.request(f"erasures/{erasure}/receipt"))
    trail = save("trail", upgraded.request("audit/export"))
    checkpoint = upgraded.files / "checkpoint.json"
    for each in (receipt, upgraded.files / "receipt.json"):
        assert "erased" in run("verify_receipt", each, "--keys", keys).stdout
    for each in (trail, upgraded.files / "audit.jsonl"):
        verified = run("verify_audit", each, "--keys", keys, "--checkpoint", checkpoint)
        assert "were not rewritten" in verified.stdout


@pytest.mark.parametrize("name", ["export.jsonl", "subject-export.jsonl"])
def test_an_export_imports_whole(upgraded, name):
    slug = name.removesuffix(".jsonl")
    key = upgraded.instance.run_json("create_tenant", slug)["api_key"]
    upgraded.instance.run("import_memories", slug, upgraded.files / name)
    now, released = upgraded.exported(key), released_memories(upgraded, name)
    assert [kept(now[memory["content"]]) for memory in released] == list(map(kept, released))
    if JOBS[0] in now:
        assert now[JOBS[0]]["valid_until"] == now[JOBS[1]]["created_at"]


def test_the_released_examples_run(upgraded, tmp_path):
    with tarfile.open(upgraded.files / "examples.tar") as examples:
        examples.extractall(tmp_path, filter="data")
    instance = upgraded.instance
    key, other = (instance.run_json("create_tenant", slug)["api_key"] for slug in ("one", "two"))
    # An empty tenant stands in for mem0's service.
    given = {"MEMGOV_API_KEY": key, "MEM0_HOST": f"{instance.url}/mem0", "MEM0_API_KEY": other}
    printed = {
        "python_client.py": "Recalled: I prefer aisle seats\nErasure: erased\n",
        "mcp_client.py": "Recalled: I speak Portuguese\n",
        "langgraph_store.py": "Recalled: Drinks green tea every morning\n",
        "mem0_client.py": "Recalled: I am allergic to peanuts\n",
        "mem0_compare.py": "peanuts\n  mem0    (nothing)\n  memgov  I am allergic to peanuts",
    }
    assert {path.name for path in tmp_path.glob("examples/*.py")} == set(printed)
    for name, expected in printed.items():
        python = mem0_python() if name.startswith("mem0") else sys.executable
        arguments = ["example-ben", "peanuts"] if name == "mem0_compare.py" else []
        script = tmp_path / "examples" / name
        assert run_example(instance, python, script, *arguments, **given).startswith(expected)


def test_earlier_owners_may_ask_for_statistics(upgraded):
    script = (
        "from tenants.models import Membership as M;"
        "owners = M.objects.filter(role='owner');"
        "print({m.user.has_perm('ask_statistics', m.tenant) for m in owners})"
    )
    assert upgraded.instance.run("shell", "--no-imports", "-c", script).stdout.strip() == "{True}"
