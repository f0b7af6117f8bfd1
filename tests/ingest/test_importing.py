import csv
import io
import json
import subprocess
import sys

import pytest
from django.core.management import CommandError, call_command

from memgov.compliance.export import export_tenant
from memgov.ingest.imports import importer
from memgov.retention.models import Sweep
from tests.customer import ago, run_jobs


@pytest.fixture
def run(tmp_path):
    def run_command(content, *options, slug="acme", name="memories.jsonl"):
        path = tmp_path / name
        if isinstance(content, list):
            content = "\n".join(
                line if isinstance(line, str) else json.dumps(line) for line in content
            )
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        output = io.StringIO()
        failure = None
        try:
            call_command("import_memories", slug, str(path), "--json", *options, stdout=output)
        except CommandError as error:
            if not output.getvalue():
                raise
            failure = error
        report = json.loads(output.getvalue())
        # The command fails exactly when nothing is stored.
        assert "rows" in report or bool(failure) != any(counts(report)[:3])
        return report

    return run_command


def counts(report):
    return report["created"], report["reinforced"], report["skipped"], len(report["errors"])


def test_bad_lines_are_reported_by_number_and_the_rest_go_in(acme, run):
    report = run(
        [
            {"content": "good"},
            "{not json",
            "",
            {"content": "x", "importance": 7},
            {"text": "x"},
            {"content": "x", "created_at": "03/04/2026"},
            '["content"]',
            {"content": "x", "derived_from": ["00000000-0000-7000-8000-000000000000"]},
            {"content": "good"},
        ]
    )
    assert counts(report) == (1, 1, 0, 6)
    causes = {2: "JSON", 4: "importance", 5: "text", 6: "ISO 8601", 7: "list", 8: "derived_from"}
    for error in report["errors"]:
        assert causes[error["line"]] in error["message"]


def test_a_file_as_people_save_it_reads_like_a_clean_one(acme, run):
    acme.set_policy(timezone="Asia/Tokyo")
    line = '{" Content": "Café", "SUBJECT": 17, "ttl_class": "General", "task": "", "created_at": "2026-03-10 10:30"}'  # noqa: E501
    assert counts(run(f"\ufeff\r\n{line}\r\n\r\n")) == (1, 0, 0, 0)
    (memory,) = acme.all("/memories", subject="17", ttl_class="general")
    assert (memory["content"], memory["created_at"]) == ("Café", "2026-03-10T01:30:00Z")


def test_a_line_in_another_encoding_is_refused_and_not_garbled(acme, run):
    report = run('{"content": "Café"}\n{"content": "plain"}'.encode("cp1252"))
    assert counts(report) == (1, 0, 0, 1)
    assert "UTF-8" in report["errors"][0]["message"]


def test_an_overlong_line_does_not_upset_the_numbering(acme, run):
    report = run([{"content": "x" * 5_000_000}, {"content": "fine"}, "oops"])
    assert (report["created"], [error["line"] for error in report["errors"]]) == (1, [1, 3])


def test_importing_again_adds_nothing(acme, run):
    lines = [{"content": "a", "external_id": "1"}, {"content": "b"}]
    assert counts(run(lines)) == (2, 0, 0, 0)
    assert counts(run(lines)) == (0, 0, 2, 0)
    assert acme.get("/usage")["memories"] == 2


def test_what_does_not_fit_is_refused_by_line_and_the_next_sweep_is_only_announced(acme, run):
    lines = [{"content": f"n {n}", "importance": 0, "created_at": ago(days=30)} for n in range(103)]

    dry, real = run(lines, "--dry-run"), run(lines)

    assert dry == real
    assert (real["created"], [error["line"] for error in real["errors"]]) == (100, [101, 102, 103])
    assert "delete 40" in real["warnings"][0]
    with acme.scope():
        assert not Sweep.objects.exists()


def test_exported_lines_keep_their_states_times_and_links_in_another_tenant(
    clock, acme, outsider, run
):
    acme.set_policy(trigger_at=0.01, target_at=0)
    source = acme.remember("queued source", importance=0.8, created_at=ago(days=90))
    acme.sweep()
    acme.remember("derived", derived_from=[source["id"]], usage={"accessed_at": [ago(days=2)]})
    acme.remember("unprotected", importance=0.95, protected=False)
    acme.act(acme.remember("archived"), "archive")
    lines = [*acme.all("/memories"), acme.act(acme.remember("deleted"), "discard")]

    assert counts(run(lines, slug="outsider")) == (5, 0, 0, 0)
    assert counts(run(lines, slug="outsider")) == counts(run(lines)) == (0, 0, 5, 0)

    def comparable(customer):
        memories = customer.all("/memories")
        texts = {memory["id"]: memory["content"] for memory in memories}
        return {
            m["content"]: {**m, "id": None, "derived_from": [texts[s] for s in m["derived_from"]]}
            for m in memories
        }

    assert comparable(outsider) == comparable(acme)
    assert (len(outsider.all("/queue")), len(outsider.all("/backups"))) == (1, 1)


def test_a_missing_file_or_tenant_is_one_clear_line(acme, run):
    with pytest.raises(CommandError, match=r"Cannot read /nowhere\.jsonl: No such file"):
        call_command("import_memories", "acme", "/nowhere.jsonl")
    with pytest.raises(CommandError, match="no open tenant called nobody"):
        run([], slug="nobody")


def test_importing_old_statements_again_revives_none_of_them(acme, run):
    lines = [
        {"content": "Coupon SAVE6 works", "created_at": ago(days=60), "expires_at": ago(days=30)},
        {"content": "Build 41 is live", "created_at": ago(days=400), "ttl_class": "environment"},
    ]
    run(lines)
    assert counts(run(lines)) == (0, 0, 2, 0)
    assert len(acme.all("/memories", state="demoted")) == 2


def test_an_export_brings_a_memorys_earlier_versions_along(acme, outsider, run):
    memory = acme.remember("first words", subject="u", tags=["a"])
    acme.patch(f"/memories/{memory['id']}", content="second words")
    export = b"".join(acme.request("GET", "/subjects/u/export").streaming_content)

    assert counts(run(export, slug="outsider")) == (1, 0, 0, 0)

    (copy,) = outsider.all("/memories")
    assert outsider.get(f"/memories/{copy['id']}/versions") == acme.get(
        f"/memories/{memory['id']}/versions"
    )
    assert "below `version`" in run([{**json.loads(export), "version": 1}])["errors"][0]["message"]


def test_an_export_keeps_each_speaker(acme, outsider, run):
    for speaker in ("Ana", "Bo"):
        acme.remember("I live in Porto", subject="u", speaker=speaker)
    export = b"".join(acme.request("GET", "/subjects/u/export").streaming_content)
    assert counts(run(export, slug="outsider")) == (2, 0, 0, 0)
    assert sorted(memory["speaker"] for memory in outsider.all("/memories")) == ["Ana", "Bo"]


def test_running_it_again_after_an_interruption_adds_nothing_twice(acme, run, monkeypatch):
    employers = enumerate(["Alder", "Birch", "Cedar"], 2021)
    rows = [f"I work at {name},u,{year}-03-01" for year, name in employers]
    table = "\n".join(["content,subject,created_at", *rows, "Likes tea,u,", "Has a cat,u,"])
    write = importer.write_memories

    def interrupted(*, drafts, **arguments):
        written = write(drafts=drafts, **arguments)
        if drafts[0]["content"] == "Has a cat":
            raise KeyboardInterrupt
        return written

    with monkeypatch.context() as patch:
        patch.setattr(importer, "CHUNK", 2)
        patch.setattr(importer, "write_memories", interrupted)
        with pytest.raises(KeyboardInterrupt):
            run(table, name="m.csv")
    assert len(acme.all("/memories", state="demoted")) == 2

    assert counts(run(table, name="m.csv")) == (1, 0, 4, 0)
    assert len(acme.all("/memories")) == 5


def test_an_ambiguous_date_stops_the_file_and_names_the_option(acme, run):
    table = "Memory;User ID;Date\nFirst;u;\nSecond;u;03/04/2026"
    with pytest.raises(CommandError, match=r'"03/04/2026" on line 3 is ambiguous.*--date-order'):
        run(table, name="m.csv")

    preview = run(table, "--preview", "--date-order", "dmy", name="m.csv")
    assert preview["mapping"] == {"Memory": "content", "User ID": "subject", "Date": "created_at"}
    assert preview["rows"][1]["memory"]["created_at"] == "2026-04-03T00:00:00Z"
    assert acme.all("/memories") == []


def test_refused_rows_stay_text_and_import_once_they_are_corrected(acme, run, tmp_path):
    rejected = tmp_path / "rejected.csv"
    run("content,importance\nFine,0.5\n=1+1,high", "--rejected", str(rejected), name="m.csv")
    text = rejected.read_text("utf-8-sig")
    (row,) = csv.DictReader(text.splitlines())
    assert (row["refused_line"], row["content"], row["importance"]) == ("3", "'=1+1", "high")

    assert counts(run(text.replace("high", "0,9"), name="m.csv")) == (1, 0, 0, 0)
    assert {m["content"]: m["metadata"] for m in acme.all("/memories")} == {"Fine": {}, "=1+1": {}}


@pytest.fixture
def export(clock, acme):
    """Export three memories of a restricted subject, and two subjects that have none."""
    acme.remember_many(3, subject="ada")
    consents = [{"from_agent": "travel", "to_agent": "support"}]
    acme.patch("/subjects/ada", aliases=["crm-17"], restricted=True, consents=consents)
    acme.patch("/subjects/bo", aliases=["crm-18"])
    return "".join(export_tenant(actor=acme.actor))


def test_a_round_trip_keeps_aliases_consents_and_a_restriction(export, outsider, run, monkeypatch):
    monkeypatch.setattr(importer, "CHUNK", 2)
    assert counts(run(export, slug="outsider")) == (3, 0, 2, 0)
    assert counts(run(export, slug="outsider")) == (0, 0, 5, 0)

    ada = outsider.get("/subjects/ada")
    assert (ada["aliases"], ada["restricted"], len(ada["consents"])) == (["crm-17"], True, 1)
    assert outsider.get("/subjects/bo")["aliases"] == ["crm-18"]
    assert outsider.all("/memories") == []
    outsider.patch("/subjects/ada", restricted=False)
    assert len(outsider.all("/memories")) == 3


def test_an_old_export_brings_back_no_revoked_consent_and_no_erased_name(clock, export, acme, run):
    clock.shift(60)
    acme.patch("/subjects/ada", consents=[])
    acme.post("/erasures", subject="bo")
    run_jobs()

    assert counts(run(export)) == (0, 0, 4, 1)
    assert acme.get("/subjects/ada")["consents"] == []
    acme.get("/subjects/bo", 404)


def test_the_files_of_other_stores_go_in_once(acme, run):
    mem0 = {"results": [{"id": "a1", "memory": "Has a cat", "user_id": "ada", "metadata": None}]}
    item = {"namespace": ["notes", "ada"], "key": "k", "value": {"text": "Has a dog"}}
    mcp = [{"type": "entity", "name": name, "observations": ["Runs"]} for name in ("Ada", "Bo")]
    mcp.append({"type": "relation", "from": "Ada", "to": "Alder", "relationType": "works_at"})
    for created in ([1, 1, 3], [0, 0, 0]):
        reports = [
            run(json.dumps(mem0), name="mem0.json"),
            run(json.dumps([item]), "--subject-part", "2", name="items.json"),
            run(mcp, "--subject", "ada", name="memory.json"),
        ]
        assert [(r["created"], r["errors"]) for r in reports] == [(n, []) for n in created]
    assert len(acme.all("/memories", subject="ada")) == 5


def test_a_row_refused_for_its_empty_subject_is_refused_again_by_itself(acme, run, tmp_path):
    rejected = tmp_path / "rejected.csv"
    first = run("content,subject\nTea,eve\nJam,", "--rejected", str(rejected), name="m.csv")
    assert counts(first) == (1, 0, 0, 1)
    assert counts(run(rejected.read_bytes(), name="m.csv")) == (0, 0, 0, 1)
    assert counts(run(rejected.read_bytes(), "--tenant-wide", name="m.csv")) == (1, 0, 0, 0)
    assert {m["content"]: m["subject"] for m in acme.all("/memories")} == {
        "Tea": "eve",
        "Jam": None,
    }


def test_a_file_that_is_refused_whole_leaves_no_list_of_refused_rows(acme, run, tmp_path):
    rejected = tmp_path / "rejected.csv"
    with pytest.raises(CommandError, match="ambiguous"):
        run("content,date\nTea,03/04/2026", "--rejected", str(rejected), name="m.csv")
    assert not rejected.exists()


def test_an_undated_row_does_not_bring_an_erased_subject_back(clock, acme, run):
    hers, his = {"content": "Likes tea", "subject": "eve"}, {"content": "Rows", "subject": "bo"}
    lines = [hers, {"content": "Met her", "mentions": ["eve"]}, his]
    run(lines)
    acme.post("/erasures", subject="eve")
    run_jobs()
    clock.shift(3600)

    report = run(lines)

    assert [error["line"] for error in report["errors"]] == [1, 2]
    assert all("created_at" in error["message"] for error in report["errors"])
    assert [memory["content"] for memory in acme.all("/memories")] == ["Rows"]
    assert counts(run([{**hers, "created_at": ago(minutes=1)}])) == (1, 0, 0, 0)
    acme.remember("Has come back", 201, subject="eve")


def test_a_memory_with_an_external_id_is_not_merged_with_one_of_the_same_words(acme, run):
    acme.remember("Has a cat", subject="ada")
    mem0 = {"results": [{"id": "a1", "memory": "Has a cat", "user_id": "ada"}]}
    assert counts(run(json.dumps(mem0), name="mem0.json")) == (1, 0, 0, 0)


def test_the_command_starts_without_loading_an_http_client():
    code = (
        "import sys, django; django.setup();"
        "import memgov.operations.management.commands.import_memories; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "memgov.text.llm" in loaded
    assert "httpx" not in loaded
