"""What mem0's plug-ins, earlier clients and TypeScript types need."""

import pytest

from tests.api.support import Mem0

PROJECT = {"org_id": "acme", "project_id": "p"}


@pytest.fixture
def mem0(acme):
    client = Mem0(acme)
    client.add("Keeps bees", user_id="ann", app_id="hive", source="OPENCLAW", timezone="UTC")
    client.add("Rows on Sundays", user_id="ann", **PROJECT)
    client.add("Keeps wasps", user_id="ben")
    return client


def said(results):
    return sorted(each["memory"] for each in results)


def test_options_that_tools_add_are_taken_in_the_body_and_the_query(mem0):
    assert mem0.listed({"user_id": "ann"}, keywords="BEES", source="CLI") == ["Keeps bees"]
    assert mem0.call("GET", "/v1/ping", source="CLI", **PROJECT)["status"] == "ok"
    mem0.call("DELETE", "/v1/memories", status=400, **PROJECT)
    assert mem0.call("DELETE", "/v1/memories", user_id="ben", **PROJECT)["count"] == 1


def test_the_v1_and_v2_routes_add_search_and_list(mem0):
    body = {"messages": [{"role": "user", "content": "I live in Porto"}], "user_id": "cho"}
    [added] = mem0.call("POST", "/v1/memories", body)
    assert added["event"] == "ADD"
    again = mem0.call("POST", "/v1/memories", body | {"output_format": "v1.1", "version": "v2"})
    assert again["results"][0]["id"] == added["id"]

    for version, owner in (("v1", {"user_id": "ann"}), ("v2", {"filters": {"user_id": "ann"}})):
        body = {"query": "keeps insects", "limit": 1, **owner, **PROJECT}
        assert said(mem0.call("POST", f"/{version}/memories/search", body)) == ["Keeps bees"]
    mem0.call("POST", "/v1/memories/search", {"query": "keeps"}, status=400)

    assert said(mem0.call("GET", "/v1/memories", user_id="ben", **PROJECT)) == ["Keeps wasps"]
    body = {"user_id": "ann", "filters": {"app_id": "hive"}}
    assert said(mem0.call("POST", "/v2/memories", body)) == ["Keeps bees"]
    page = mem0.call("POST", "/v2/memories", {"user_id": "ann"}, page=2, page_size=1)
    assert (page["count"], said(page["results"])) == (2, ["Keeps bees"])
    Mem0(mem0.customer.with_key(["write"])).call("GET", "/v1/memories", status=403, user_id="ann")


def test_users_and_history_have_the_fields_that_the_typescript_types_require(mem0):
    users = mem0.call("GET", "/v1/entities")["results"]
    assert {u["name"]: u["total_memories"] for u in users} == {"ann": 2, "ben": 1, "hive": 1}
    assert all(user["created_at"] and user["updated_at"] and user["owner"] for user in users)
    [entry] = mem0.call("GET", f"/v1/memories/{mem0.add('Sails', user_id='ann')['id']}/history")
    assert (entry["user_id"], entry["input"], entry["categories"]) == ("ann", [], [])
    assert entry["updated_at"] == entry["created_at"]
