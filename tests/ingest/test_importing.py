import io
import json

import pytest
from django.core.management import CommandError, call_command

from memgov.retention.models import Sweep
from tests.customer import ago


@pytest.fixture
def run(tmp_path):
    def importing(content, *options, slug="acme"):
        path = tmp_path / "memories.jsonl"
        if isinstance(content, list):
            content = "\n".join(
                line if isinstance(line, str) else json.dumps(line) for line in content
            )
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        output = io.StringIO()
        call_command("import_memories", slug, str(path), "--json", *options, stdout=output)
        return json.loads(output.getvalue())

    return importing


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
    assert counts(run(lines)) == (0, 1, 1, 0)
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
