import json

import pytest

from memgov.client.field_mapping import memory_of
from memgov.core.errors import InvalidError
from tests.ingest.imports.reading import opened, read

MEM0 = {
    "id": "a1",
    "memory": "Has a cat",
    "user_id": "ada",
    "hash": "9f",
    "role": "user",
    "metadata": None,
    "categories": ["pets"],
    "created_at": "2026-03-14T09:30:00-07:00",
    "expiration_date": "2027-03-25",
}
ITEM = {"namespace": ["notes", "ada"], "key": "k", "value": {"fact": "Has a cat", "kind": "pet"}}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"results": [MEM0]}),
        json.dumps([MEM0], indent=2),
        f'{{"results": [\n{json.dumps(MEM0)}\n]}}',
        f"\ufeff{json.dumps(MEM0)}\r\n",
    ],
    ids=["answer", "indented list", "an item a line", "lines"],
)
def test_mem0s_memories_keep_their_owner_times_and_last_day(text):
    (fields,) = read(text)
    assert (fields["subject"], fields["external_id"], fields["tags"]) == ("ada", "a1", ["pets"])
    assert (fields["metadata"], fields["created_at"]) == ({"role": "user"}, MEM0["created_at"])
    assert fields["expires_at"] == "2027-03-26T00:00:00+00:00"


def test_a_list_that_mem0_may_have_cut_short_is_warned_of():
    assert "exactly 20" in opened(json.dumps([MEM0] * 20)).warnings[0]
    assert "one page" in opened(json.dumps({"results": [MEM0], "next": "?page=2"})).warnings[0]
    assert opened(json.dumps([MEM0] * 21)).warnings == []


def test_each_observation_and_relation_of_an_mcp_file_is_a_memory():
    lines = [
        {"type": "entity", "name": "Ada", "entityType": "person", "observations": ["Runs", "Rows"]},
        {"type": "entity", "name": "Go", "entityType": "language", "observations": []},
        {"type": "relation", "from": "Ada", "to": "Unlisted", "relationType": "works_at"},
        {"type": "entity", "name": "Bo", "observations": "Runs"},
    ]
    *memories, refused = read("\n".join(map(json.dumps, lines)), "memory.json")
    contents = ["Ada: Runs", "Ada: Rows", "Go: language", "Ada works at Unlisted"]
    assert [memory["content"] for memory in memories] == contents
    assert memories[3]["relations"] == [{"type": "works_at", "entity": "Unlisted"}]
    assert refused == "observations: Give a list of texts."


def test_langgraph_items_need_their_subject_and_text_named():
    text = json.dumps({"items": [ITEM, {**ITEM, "value": {"kind": "pet"}}]})
    with pytest.raises(InvalidError, match='2 for "ada"'):
        read(text)
    with pytest.raises(InvalidError, match='"fact", "kind"'):
        read(text, subject_part=2)

    fields, refused = read(text, subject_part=2, text_field="fact")
    assert fields.items() >= memory_of(**ITEM, subject="ada", text="Has a cat").items()
    assert refused == 'value: It has no text in "fact".'


def test_a_document_that_is_cut_short_is_refused_whole():
    with pytest.raises(InvalidError, match="not valid JSON"):
        read(json.dumps([MEM0, MEM0], indent=2)[:-40])
