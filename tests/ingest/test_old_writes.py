"""An older write never beats a newer one, and a file that is imported again revives nothing."""

import io
import json
from datetime import timedelta

import pytest
from django.core.management import call_command

from memgov.compliance.export import export_tenant
from memgov.ingest.models import ImportedRow
from tests.customer import ago, run_jobs


@pytest.fixture
def load(tmp_path):
    """Import rows, or a file's text. Count those created, reinforced and skipped."""

    def run(rows, slug="acme"):
        path, output = tmp_path / "memories.jsonl", io.StringIO()
        path.write_text(rows if isinstance(rows, str) else "\n".join(map(json.dumps, rows)))
        call_command("import_memories", slug, str(path), "--json", stdout=output)
        report = json.loads(output.getvalue())
        assert report["errors"] == []
        return report["created"], report["reinforced"], report["skipped"]

    return run


def by_content(customer):
    return {memory["content"]: memory for memory in customer.all("/memories")}


def rows_of(texts, kind):
    rows = [{"content": text, "subject": "u", "protected": False} for text in texts]
    for number, row in enumerate(rows):
        row |= {"created_at": ago(days=9)} if "dated" in kind else {}
        row |= {"external_id": f"row-{number}"} if "id" in kind else {}
    return rows


@pytest.mark.parametrize("kind", ["bare", "dated", "id", "dated id"])
def test_importing_again_revives_nothing_even_after_the_purge(clock, acme, load, kind):
    texts = ["Owns a kayak", "Plays the oboe", "I live in Porto", "Has two cats", "Likes jazz"]
    rows = rows_of(texts, kind)
    if "id" in kind:
        # An erased external id is refused, and a memory that has one is superseded only by hand.
        del rows[1]["external_id"], rows[2]["external_id"]
    load(rows)
    memories = by_content(acme)
    clock.shift(timedelta(days=3))
    acme.act(memories["Owns a kayak"], "discard")
    acme.call("DELETE", f"/memories/{memories['Plays the oboe']['id']}")
    acme.remember("I live in Oslo", subject="u", protected=False)
    acme.patch(f"/memories/{memories['Has two cats']['id']}", content="Has three cats")
    acme.patch(f"/memories/{memories['Likes jazz']['id']}", tags=["music"])
    run_jobs()
    before = by_content(acme)
    assert before["I live in Porto"]["reason"] == "superseded"

    assert load(rows) == (0, 0, 5)
    assert by_content(acme) == before

    clock.shift(timedelta(days=100))
    acme.sweep()
    acme.get(f"/backups/{memories['Owns a kayak']['id']}", 404)
    assert load(rows) == (0, 0, 5)
    assert load([row | {"metadata": {"batch": 2}} for row in rows]) == (0, 1, 4)


@pytest.mark.parametrize("kind", ["bare", "dated", "id", "dated id"])
def test_a_row_that_came_in_another_way_is_not_revived_from_its_backup(clock, acme, load, kind):
    rows = rows_of(["Owns a kayak"], kind)
    acme.act(acme.remember(**rows[0]), "discard")
    assert load(rows) == (0, 0, 1)
    clock.shift(timedelta(days=1))
    assert load([rows[0] | {"created_at": ago(hours=1)}]) == (1, 0, 0)


def test_a_changed_file_still_updates_and_the_old_file_does_not_undo_it(acme, load):
    old = [{"content": "Has two cats", "external_id": "1"}]
    load(old)
    assert load([old[0] | {"content": "Has three cats"}]) == (0, 1, 0)
    with acme.scope():
        ImportedRow.objects.all().delete()
    assert load(old) == (0, 0, 1)


def test_an_old_export_does_not_revive_what_was_discarded_and_purged(clock, acme, load):
    memory = acme.remember("Owns a kayak", subject="u")
    export = "".join(export_tenant(actor=acme.actor))
    acme.act(memory, "discard")
    clock.shift(timedelta(days=100))
    acme.sweep()
    assert load(export) == (0, 0, 1)


def test_the_latest_statement_under_an_external_id_wins_in_any_order(clock, acme):
    def write(content, days=None):
        dated = {} if days is None else {"created_at": ago(days=days)}
        return acme.remember(content, subject="u", external_id="plan", **dated)

    assert write("Basic", 9)["content"] == write("Trial", 10)["content"] == "Basic"
    assert write("Basic, yearly", 9)["content"] == "Basic, yearly"
    assert write("Gold", 5)["content"] == write("Silver", 7)["content"] == "Gold"
    assert write("Gold", 3)["content"] == write("Silver", 4)["content"] == "Gold"
    acme.patch(f"/memories/{write('Gold', 3)['id']}", content="Platinum")
    assert write("Gold", 1)["content"] == "Platinum"
    assert write("Cancelled")["content"] == "Cancelled"


def test_a_batch_in_any_order_ends_with_its_latest_statement(acme):
    rows = [
        {"content": f"{n} days", "external_id": "x", "created_at": ago(days=n)} for n in (5, 1, 3)
    ]
    acme.post("/memories/batch", memories=rows)
    assert list(by_content(acme)) == ["1 days"]


def test_an_older_repeat_adds_metadata_but_overwrites_none(acme):
    acme.remember("Likes jazz", metadata={"stars": 5})
    merged = acme.remember("Likes jazz", metadata={"stars": 1, "by": "crm"}, created_at=ago(days=9))
    assert merged["metadata"] == {"stars": 5, "by": "crm"}


def test_an_external_id_is_refused_under_another_owner(acme):
    acme.remember("Hers", subject="ann", agent="doctor", external_id="1")
    acme.remember("Everybody's", external_id="2")
    attempts = [
        acme.remember("x", 409, external_id="1"),
        acme.remember("x", 409, external_id="1", subject="bo"),
        acme.with_key(agent="sales").remember("x", 409, external_id="1", subject="ann"),
        acme.remember("x", 409, external_id="2", conversation="private"),
    ]
    assert {attempt["code"] for attempt in attempts} == {"external_id_taken"}
    assert set(by_content(acme)) == {"Hers", "Everybody's"}


def test_an_export_of_merged_repeats_imports_again(acme, outsider, load):
    for turn in "abc":
        names = [f"{turn}{number}" for number in range(60)]
        relations = [{"type": "knows", "entity": name} for name in names]
        fields = {"tags": names, "mentions": names, "relations": relations}
        acme.remember("Likes jazz", subject="u", metadata={turn: "x" * 9000}, **fields)

    assert load("".join(export_tenant(actor=acme.actor)), "outsider") == (1, 0, 0)

    (original,), (copy,) = acme.all("/memories"), outsider.all("/memories")
    assert len(copy["tags"]) == 180
    assert all(copy[name] == original[name] for name in (*fields, "metadata"))


def test_repeats_stop_merging_before_a_memory_outgrows_a_line_of_an_export(acme, outsider, load):
    for turn in range(6):
        acme.remember("Likes jazz", subject="u", metadata={str(turn): "x" * 16_000})
    assert load("".join(export_tenant(actor=acme.actor)), "outsider") == (2, 0, 0)
