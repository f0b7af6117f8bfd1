"""Every call of mem0's own clients. test_real_clients.py runs it in .venv/mem0."""

import asyncio
import inspect
import json
import os
import sys

os.environ["MEM0_TELEMETRY"] = "false"

import httpx
from mem0 import AsyncMemoryClient, MemoryClient, exceptions
from mem0.client.types import AddMemoryOptions, DeleteAllMemoryOptions

URL, KEYS = sys.argv[1], json.loads(os.environ["KEYS"])
HOST, ANN = f"{URL}/mem0", {"user_id": "ann"}


class Awaited:
    """Wraps the async client, so that the same calls can test both clients."""

    def __init__(self, client, runner):
        self.client, self.runner = client, runner

    def __getattr__(self, name):
        def call(*args, **kwargs):
            answer = getattr(self.client, name)(*args, **kwargs)
            return self.runner.run(answer) if inspect.iscoroutine(answer) else answer

        return call


def error_of(kind, call, *args, **kwargs):
    try:
        call(*args, **kwargs)
    except kind as error:
        return getattr(error, "message", str(error))
    raise AssertionError(f"Expected {kind.__name__}.")


def texts(answer):
    return sorted(each["memory"] for each in answer["results"])


def add_and_find(client, http):
    chat = [
        {"role": "system", "content": "I am a helpful assistant."},
        {"role": "user", "content": "Hi! I live in Porto and I am allergic to peanuts."},
        {"role": "assistant", "content": None, "tool_calls": []},
    ]
    added = client.add(chat, user_id="ann", metadata={"source": "chat"})
    assert texts(added) == ["I am allergic to peanuts", "I live in Porto"], added
    assert all(
        r["data"] == {"memory": r["memory"]} and r["event"] == "ADD" for r in added["results"]
    )
    event = http.get(f"/mem0/v1/event/{added['event_id']}/").json()
    assert (event["status"], event["results"]) == ("SUCCEEDED", added["results"])
    assert texts(client.add(chat, user_id="org/bob", infer=False)) == [chat[1]["content"]]

    (best,) = client.search("food allergy", filters=ANN, top_k=1, rerank=True)["results"]
    assert (best["memory"], best["metadata"]) == ("I am allergic to peanuts", {"source": "chat"})
    assert 0 < best["score"] <= 1
    assert client.search("food allergy", filters=ANN, threshold=1)["results"] == []
    tree = {"AND": [{"OR": [ANN, {"user_id": "cy"}]}, {"NOT": [{"keywords": "peanuts"}]}]}
    assert texts(client.search("where I live", filters=tree)) == ["I live in Porto"]

    first, second = (client.get_all(filters=ANN, page=n, page_size=1) for n in (1, 2))
    assert (first["count"], first["previous"], second["next"]) == (2, None, None)
    assert ("page=2" in first["next"], "page=1" in second["previous"]) == (True, True)
    assert sorted(texts(first) + texts(second)) == texts(added)
    assert set(client.get_all(filters=ANN, fields=["memory"])["results"][0]) == {"id", "memory"}


def change(client):
    ids = {"user_id": "cy", "agent_id": "travel", "run_id": "r1", "app_id": "shop"}
    options = AddMemoryOptions(
        filters=ids,
        infer=False,
        metadata={"a": 1},
        timestamp=1772357400,
        expiration_date="2990-01-01",
    )
    pk = client.add("Prefers aisle seats", options)["results"][0]["id"]
    before = client.get(pk)
    assert before == before | ids | {"session_id": "r1", "categories": [], "metadata": {"a": 1}}
    assert (before["created_at"], before["expiration_date"]) == (
        "2026-03-01T09:30:00Z",
        "2990-01-01",
    )

    after = client.update(pk, text="Prefers window seats")
    assert after == before | {"memory": "Prefers window seats", "updated_at": after["updated_at"]}
    assert [(h["event"], h["old_memory"], h["new_memory"]) for h in client.history(pk)] == [
        ("ADD", None, "Prefers aisle seats"),
        ("UPDATE", "Prefers aisle seats", "Prefers window seats"),
    ]
    assert client.update(pk, expiration_date=None)["expiration_date"] is None
    for verdict in ("positive", "VERY_NEGATIVE"):
        response = client.feedback(pk, verdict, "Because")
        assert (response["memory_id"], response["feedback"], "id" in response) == (
            pk,
            verdict.upper(),
            True,
        )
    assert "1" in client.batch_update([{"memory_id": pk, "metadata": {"b": 2}}])["message"]
    assert client.get(pk)["metadata"] == {"b": 2}


def delete(client, http):
    def users():
        return sorted(f"{each['type']}:{each['name']}" for each in client.users()["results"])

    for remove in (client.delete, lambda pk: client.batch_delete([{"memory_id": pk}])):
        pk = client.add("Code zq-4471", user_id="di", infer=False)["results"][0]["id"]
        assert "deleted" in remove(pk)["message"]
        assert "no memory" in error_of(exceptions.MemoryNotFoundError, client.get, pk)
    assert users() == ["agent:travel", "app:shop", "run:r1", "user:ann", "user:cy", "user:org/bob"]

    assert "at least one" in error_of(exceptions.ValidationError, client.delete_all)
    client.delete_users(user_id="org/bob")
    assert (
        client.delete_all(DeleteAllMemoryOptions(filters=ANN | {"keywords": "Porto"}))["count"] == 1
    )
    assert "/api/v1/erasures" in client.delete_all(user_id="ann")["message"]
    assert users() == ["agent:travel", "app:shop", "run:r1", "user:cy"]
    client.reset()
    assert users() == []

    backups = [each["memory"] for each in http.get("/api/v1/backups").json()["results"]]
    http.post("/api/v1/backups/restore", json={"memories": backups}).raise_for_status()
    assert client.get_all(filters={"user_id": "*"})["count"] == 4


def check_errors(client):
    many = [{"role": "user", "content": f"Note {number}"} for number in range(101)]
    assert error_of(exceptions.MemoryQuotaExceededError, client.add, many, infer=False, **ANN)
    assert error_of(exceptions.MemoryError, client.get_summary).startswith("memgov does not have")
    assert error_of(exceptions.MemoryError, client.get_project).startswith("memgov does not have")


with asyncio.Runner() as runner:
    for kind, key in zip((MemoryClient, AsyncMemoryClient), KEYS, strict=True):
        assert "does not know this key" in error_of(ValueError, kind, api_key="mg_no", host=HOST)
        made = kind(api_key=key, host=HOST + "/" * (kind is AsyncMemoryClient))
        assert (bool(made.org_id), bool(made.project_id), made.user_email) == (True, True, None)
        with httpx.Client(
            base_url=URL, headers={"Authorization": f"Bearer {key}"}, timeout=60
        ) as http:
            client = Awaited(made, runner)
            add_and_find(client, http)
            change(client)
            delete(client, http)
            check_errors(client)
        sys.stdout.write(f"{kind.__name__} passed\n")
