"""Chats, notes and other stores' files, in the shapes that their makers write."""

import json
from io import BytesIO, StringIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from django.core.management import CommandError, call_command

from memgov.client.field_mapping import memory_of
from memgov.core.errors import InvalidError, TooLargeError
from memgov.ingest.imports import chats
from memgov.ingest.imports.records import Options
from memgov.ingest.uploads.job import start_import
from tests.customer import run_jobs
from tests.ingest.imports.reading import opened, read

MARCH, APRIL = 1740830400, 1743508800
DAYS = {"I am allergic to peanuts.": "2025-03-01", "I live in Porto.": "2025-04-01"}


def node(parent, role, parts, at=MARCH, kind="text", **more):
    content = {"content_type": kind, "parts": parts}
    message = {"author": {"role": role}, "content": content, "create_time": at, **more}
    return {"parent": parent, "message": message}


CHATGPT = {
    "title": 'A "mapping": {',
    "current_node": "f",
    "mapping": {
        "root": {"parent": None, "message": None},
        "a": node("root", "user", ["I own a yacht."], kind="user_editable_context"),
        "b": node("a", "user", [{"asset_pointer": "x"}, "I am allergic to peanuts.\ud83d"]),
        "c": node("b", "assistant", ["I am a large language model."]),
        "d": node("c", "tool", ["I work at Alder."]),
        "f": node("d", "user", ["I live in Porto."], APRIL),
        "edited away": node("d", "user", ["I live in Lisbon."]),
    },
}
CLAUDE = {
    "uuid": "1",
    "chat_messages": [
        {"sender": "human", "text": "I am allergic to peanuts.", "created_at": "2025-03-01T12:00Z"},
        {"sender": "assistant", "content": [{"type": "thinking"}, {"type": "text", "text": "OK"}]},
        {
            "sender": "human",
            "text": "",
            "content": [{"type": "text", "text": "I live in Porto."}],
            "created_at": "2025-04-01T12:00:00.193491Z",
        },
    ],
}


def zipped(files):
    with ZipFile(file := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def contents(data, name="", **options):
    data = data if isinstance(data, str | bytes) else json.dumps(data)
    return [fields["content"] for fields in read(data, name, **options)]


def command(path, *options):
    call_command("import_memories", "acme", path, "--json", *options, stdout=(out := StringIO()))
    return json.loads(out.getvalue())


@pytest.mark.parametrize("conversation", [CHATGPT, CLAUDE], ids=["ChatGPT", "Claude"])
def test_an_export_gives_the_users_facts_with_their_dates_once(acme, tmp_path, conversation):
    text = json.dumps([conversation])
    files = {"x/conversations.json": text, "__MACOSX/x/._conversations.json": "\0", "a.png": "x"}
    (archive := tmp_path / "export.zip").write_bytes(zipped(files))
    (bare := tmp_path / "conversations.json").write_text(text)
    with pytest.raises(CommandError, match="Use --subject"):
        command(archive)
    assert command(archive, "--subject", "ann", "--preview")["rows"][0]["memory"]["content"] in DAYS
    assert command(archive, "--subject", "ann", "--dry-run")["created"] == 2
    assert command(archive, "--subject", "ann")["created"] == 2
    assert command(bare, "--subject", "ann")["skipped"] == 2
    with archive.open("rb") as file:
        upload = start_import(actor=acme.actor, file=file, options=Options(subject="ben"))
    run_jobs()
    with acme.scope():
        upload.refresh_from_db()
    assert (upload.created, upload.skipped, upload.refused) == (2, 0, 0)
    for subject in ("ann", "ben"):
        stored = acme.all("/memories", subject=subject)
        assert {m["content"].rstrip(".") + ".": m["created_at"][:10] for m in stored} == DAYS


def test_chats_are_streamed_from_every_file_and_damage_refuses_them_all(monkeypatch):
    monkeypatch.setattr(chats, "_READ_LENGTH", 50)
    text = json.dumps(
        [CHATGPT, {"mapping": {"a": node(None, "person", ["Hi"])}}, CHATGPT], indent=1
    )
    archive = zipped({"conversations-000.json": text, "conversations-001.json": text})
    records = list(opened(archive, subject="ann", max_bytes=5000).records)
    assert [isinstance(each.fields, dict) for each in records] == [True, False, True] * 2
    for damaged in (text[:-1], text[:-300], archive[:-40]):
        with pytest.raises(InvalidError, match="damaged"):
            next(opened(damaged, subject="ann").records)


@pytest.mark.parametrize(("size", "options"), [(11_000_000, {}), (3000, {"max_bytes": 100})])
def test_an_archive_past_its_ratio_or_size_is_refused_unread(size, options):
    with pytest.raises(TooLargeError, match="unpacks to more than"):
        opened(zipped({"conversations.json": " " * size}), subject="ann", **options)


NOTES = """---
name: memory
---
# Memory

Works **remotely**, from
[Porto](https://example.com/p).
<!-- a comment -->

## Dislikes
- Open offices, loud ones
- ~~Coffee~~
* Food:
  - olives

## Setup
Run the tests with:
```
make test
```
| Tool | Version |
| --- | --- |
| Python | 3.11 |
"""


@pytest.mark.parametrize(
    "text",
    [NOTES, "\ufeff" + NOTES.replace("\n", "\r\n"), NOTES.replace("- Open ", "-\xa0Open\xa0")],
    ids=["plain", "Windows", "pasted"],
)
def test_notes_become_memories_that_keep_their_headings_meaning(text):
    assert contents(text, "MEMORY.md") == [
        "Works remotely, from Porto (https://example.com/p).",
        "Dislikes: Open offices, loud ones",
        "Dislikes: Food: olives",
        "Setup: Run the tests with: make test",
        "Setup: Tool: Python; Version: 3.11",
    ]
    assert [record.line for record in opened(text, "MEMORY.md").records][:2] == [6, 11]
    lines = ["Likes tea, not coffee", "Earns 1,200 a month; saves half", "Swims"]
    assert contents("\n\n".join(lines), "a.txt") == lines
    assert contents("My list\ncontent, subject\nSwims, ana", "a.txt") == ["Swims"]
    assert contents("# Me\n• Rows, often\n• Keeps bees\n", "a.txt") == ["Rows, often", "Keeps bees"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# Allergies\n- peanuts", ["Allergies: peanuts"]),
        (
            "## Pets\n**Likes**\n- cats\n\n**Dislikes**\n\ndogs\n## Work\n- nights",
            ["Pets: Likes: cats", "Pets: Dislikes: dogs", "Work: nights"],
        ),
        ("## Empty\n## Ann prefers window seats\n", ["Ann prefers window seats"]),
        ("**Never call.**\n\n- <b>Rows</b><br>often", ["Never call.", "Rows often"]),
    ],
)
def test_titles_bold_lines_and_bare_headings_keep_their_meaning(text, expected):
    assert contents(text, "a.md") == expected


def test_a_label_in_a_letta_block_keeps_the_values_below_it():
    block = {"label": "human", "value": "Allergies:\npeanuts\nlatex\nKeeps bees\nPets:\nAge: 34"}
    assert contents([block]) == ["Allergies: peanuts; latex", "Keeps bees", "Pets:", "Age: 34"]


def test_claudes_own_memory_is_read_as_notes_and_its_archive_points_to_it():
    memory = {"conversations_memory": "**Work**\n\nRuns a bakery.", "account_uuid": "1"}
    saved = json.dumps([memory | {"project_memories": {"2": "Writes a cookbook."}}])
    assert contents(saved, "memories.json") == ["Work: Runs a bakery.", "Writes a cookbook."]
    archive = zipped({"conversations.json": json.dumps([CLAUDE]), "memories.json": saved})
    assert "memories.json" in opened(archive, subject="ann").warnings[-1]


def test_langmems_text_is_its_content_and_not_its_kind():
    note = {"kind": "Memory", "content": {"content": "Keeps bees"}}
    profile = {"kind": "Profile", "content": {"name": "Ann", "age": 34, "city": None}}
    items = [{"namespace": ["m", "ann"], "key": "k", "value": value} for value in (note, profile)]
    assert contents(items, subject_part=2) == ["Keeps bees", "name: Ann\nage: 34"]
    assert (
        contents(note) == [memory_of(["m"], "k", note, subject=None)["content"]] == ["Keeps bees"]
    )


BLOCKS = [
    {"label": "persona", "value": "I am Sam."},
    {"label": "human", "value": "Name: Ann\nKeeps bees"},
]


@pytest.mark.parametrize(
    "document",
    [
        {"agent_type": "memgpt_agent", "core_memory": BLOCKS, "messages": []},
        {"agents": [{"block_ids": ["block-0"]}], "blocks": BLOCKS, "tools": []},
        json.dumps({"agents": [], "blocks": BLOCKS}),
        {"id": "agent-1", "memory": {"blocks": BLOCKS}},
        [{"id": "passage-1", "text": text} for text in ("Name: Ann", "Keeps bees")],
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_letta_gives_what_the_agent_knows_and_not_its_persona(document, indent):
    assert contents(json.dumps(document, indent=indent), "a.af") == ["Name: Ann", "Keeps bees"]


def test_zep_gives_the_facts_that_still_hold_with_their_owner_and_date():
    edges = [
        {"uuid": "1", "fact": "Ann lives in Oslo", "invalid_at": "2025-01-01T00:00:00Z"},
        {"uuid_": "2", "fact": "Ann lives in Porto", "validAt": "2025-01-01T00:00:00Z"},
    ]
    graph = {"user_id": "ann", "nodes": [], "edges": edges}
    for document in (graph, [graph], {"users": [graph]}):
        source = opened(json.dumps(document))
        [fact] = (record.fields for record in source.records)
        assert (fact["subject"], fact["external_id"]) == ("ann", "2")
        assert fact["created_at"].startswith("2025-01-01")
        assert source.warnings == ["Facts that Zep marks as no longer true are left out."]
    assert contents(edges) == ["Ann lives in Porto"]
    assert contents(f"{json.dumps(graph)}\n" * 2) == ["Ann lives in Porto"] * 2


def test_the_mcp_graph_is_read_in_each_of_its_shapes():
    entity = {"name": "Ada", "entityType": "person", "observations": ["Speaks Spanish"]}
    relation = {"from": "Ada", "to": "Alder", "relationType": "works_at"}
    graph = {"entities": [entity], "relations": [relation]}
    result = {"content": [{"type": "text", "text": json.dumps(graph)}]}
    lines = f"{json.dumps(entity)}\n{json.dumps(relation)}"
    for data in (graph, result, {"result": result}, {"structuredContent": graph}, lines):
        assert contents(data) == ["Ada: Speaks Spanish", "Ada works at Alder"]


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"%PDF-1.7", "a PDF file"),
        (b"<!DOCTYPE html><html>", "HTML"),
        (zipped({"word/document.xml": "x"}), "word/document.xml"),
        (b'[{"title": "x", "body": "y"}]', 'JSON with the fields "title", "body"'),
        (b'{"content": "x", "colour": 1}', "Nothing could be stored.*JSON Lines. colour"),
        (b"[]", "no memories"),
    ],
    ids=["PDF", "HTML", "Word", "other JSON", "all refused", "empty"],
)
def test_a_file_that_gives_nothing_fails_and_says_what_it_is(acme, tmp_path, data, named):
    (path := tmp_path / "file").write_bytes(data)
    with pytest.raises(CommandError, match=named):
        command(path)
