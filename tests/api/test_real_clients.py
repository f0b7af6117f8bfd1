"""The real mem0ai, mcp and langgraph packages, and the examples, against one `memgov up`."""

import asyncio
import itertools
import json
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import mcp
import pytest
from langgraph.store.memory import InMemoryStore
from mcp.client.oauth import BearerAuth, BrowserAuth

from memgov.client import AsyncClient, Client, MemgovError, api, types
from memgov.client.langgraph import MemgovStore
from tests.instances import Instance, mem0_python, run_example

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
TYPESCRIPT = ROOT / "clients/typescript"
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def running():
    with Instance() as instance:
        yield instance


def new_tenant(running):
    return running.run_json("create_tenant", f"t{next(NUMBERS)}", "--max-memories", "100")[
        "api_key"
    ]


@pytest.fixture(scope="module")
def key(running):
    """Return the key of a tenant that the tests share, each with its own subjects."""
    return new_tenant(running)


@pytest.fixture
def client(running, key):
    with Client(running.url, key) as made:
        yield made


@pytest.fixture
def run(running, key):
    return partial(run_example, running, MEMGOV_API_KEY=key)


def test_both_of_mem0s_clients_work_with_only_host_and_key_changed(running, run):
    keys = json.dumps([new_tenant(running), new_tenant(running)])
    output = run(mem0_python(), "tests/api/mem0_journey.py", running.url, KEYS=keys)
    assert output == "MemoryClient passed\nAsyncMemoryClient passed\n"


def test_each_example_runs(running, key, run):
    printed = {
        "python_client.py": "Recalled: I prefer aisle seats\nErasure: erased\n",
        "mcp_client.py": "Recalled: I speak Portuguese\n",
        "langgraph_store.py": "Recalled: Drinks green tea every morning\n",
        "mem0_client.py": "Recalled: I am allergic to peanuts\n",
        "mem0_compare.py": "peanuts\n  mem0    (nothing)\n  memgov  I am allergic to peanuts",
    }
    tested_below = {"openai_chat.py", "mem0_client.mjs"}
    assert {path.name for path in (ROOT / "examples").glob("*.*")} == {*printed, *tested_below}
    # An empty tenant stands in for mem0's service.
    other = {"MEM0_HOST": f"{running.url}/mem0", "MEM0_API_KEY": new_tenant(running)}
    for name, expected in printed.items():
        python = mem0_python() if name.startswith("mem0") else sys.executable
        arguments = ["example-ben", "peanuts"] if name == "mem0_compare.py" else []
        assert run(python, f"examples/{name}", *arguments, **other).startswith(expected)


def test_the_openai_example_remembers_from_one_call_to_the_next(run):
    class RepeatsItsPrompt(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            message = {"role": "assistant", "content": body["messages"][0]["content"] or "Noted."}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    with HTTPServer(("127.0.0.1", 0), RepeatsItsPrompt) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        model = {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}", "OPENAI_MODEL": "m"}
        chat = partial(run, sys.executable, "examples/openai_chat.py", OPENAI_API_KEY="k", **model)
        assert "peanuts" not in chat("I am allergic to peanuts")
        assert "allergic to peanuts" in chat("What can I eat?")
        server.shutdown()


def test_mem0s_typescript_client_runs_the_example(run, tmp_path):
    (tmp_path / "node_modules").symlink_to(TYPESCRIPT / "node_modules")
    example = shutil.copy(ROOT / "examples/mem0_client.mjs", tmp_path)
    assert run("node", example) == "Recalled: I am allergic to peanuts\n"


def test_the_typescript_client_passes_its_tests_and_its_types_are_current(running, key):
    def npm(*arguments, **options):
        environment = running.environment | {"MEMGOV_URL": running.url, "MEMGOV_API_KEY": key}
        command = ["npm", "--silent", "run", *arguments]
        done = subprocess.run(
            command, cwd=TYPESCRIPT, env=environment, capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert "pass 3" in npm("test")
    schema = running.run("spectacular", "--format", "openapi-json").stdout
    is_current = npm("types", input=schema) == (TYPESCRIPT / "src/schema.ts").read_text()
    assert is_current, "The API has changed. Run `make types`."


def test_the_mcp_sdk_signs_in_by_oauth_with_only_the_address(running):
    made = running.run_json("create_tenant", "oauth", "--admin", "ann@example.com")

    def consent(url):
        with httpx.Client(follow_redirects=True, timeout=60) as browser:

            def submit(page, **form):
                token = browser.cookies["csrftoken"]
                return browser.post(page.url, data={"csrfmiddlewaretoken": token, **form})

            page = submit(browser.get(url), login="ann@example.com", password=made["password"])
            submit(page, tenant="oauth", scopes=["read", "write"], subject="ann")

    async def open_url(url):
        threading.Thread(target=consent, args=[url], daemon=True).start()

    async def journey():
        auth = BrowserAuth("A host", open_url=open_url)
        async with asyncio.timeout(90), mcp.Client(f"{running.url}/mcp", auth=auth) as model:
            return (await model.call_tool("remember", {"content": "Keeps bees"})).structured_content

    assert asyncio.run(journey())["subject"] == "ann"
    with Client(running.url, made["api_key"]) as admin:
        assert "A host" in [key["name"] for key in admin.request("GET", "/api/v1/keys")["results"]]


def test_the_async_client_covers_a_memorys_life(running, key):
    async def journey():
        async with AsyncClient(running.url, key) as client:
            first = await client.remember("Keeps bees", subject="async")
            await client.remember_many([{"content": "Rows on Sundays", "subject": "async"}])
            await client.extract([{"role": "user", "content": "I live in Oslo"}], subject="async")
            recall = await client.search("bees", subject="async")
            counted = await client.feedback(recall["recall_id"], used=[first["id"]])
            assert counted["used"] == [first["id"]]
            assert "Oslo" in (await client.context("Where do I live?", subject="async"))["text"]
            await client.edit(first["id"], tags=["hobby"])
            await client.discard(first["id"])
            await client.restore(first["id"])
            assert (await client.get(first["id"]))["tags"] == ["hobby"]
            assert len([each async for each in client.memories(subject="async")]) == 3
            erasure = await client.wait_for(await client.erase(subject="async"))
            assert (await client.receipt(erasure))["jws"].count(".") == 2

    asyncio.run(journey())


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_a_model_uses_each_tool_through_the_mcp_sdk(running, client, transport, mode):
    subject = f"{transport}-{mode}"
    client.remember("My locker code is zq-4471", subject="somebody else")
    wanted = {"name": "model", "scopes": ["read", "write", "erase"], "subject": subject}
    key = client.request("POST", "/api/v1/keys", wanted)["api_key"]
    command = mcp.StdioServerParameters(
        command=sys.executable,
        args=["-m", "memgov", "mcp"],
        env={"MEMGOV_HOME": str(running.home), "MEMGOV_API_KEY": key},
    )
    over_http = {"server": f"{running.url}/mcp", "auth": BearerAuth(key)}

    async def journey():
        way = over_http if transport == "http" else {"server": command}
        async with mcp.Client(**way, mode=mode) as model:

            async def call(name, **arguments):
                result = await model.call_tool(name, arguments)
                assert not result.is_error, result
                return result.structured_content

            assert len((await model.list_tools()).tools) == 8
            kept = await call("remember", content="My locker code is kx-9000 🔑")
            recalls = await asyncio.gather(*(call("recall", query="locker code") for _ in range(8)))
            assert {hit["id"] for each in recalls for hit in each["results"]} == {kept["id"]}
            counted = await call("feedback", recall_id=recalls[0]["recall_id"], used=[kept["id"]])
            assert counted["used"] == [kept["id"]]
            assert "kx-9000 🔑" in (await call("context", query="locker"))["text"]
            prying = await model.call_tool("recall", {"query": "x", "subject": "somebody else"})
            assert (prying.is_error, "another subject" in prying.content[0].text) == (True, True)
            await call("forget", memory_id=kept["id"])
            assert (await call("recall", query="locker code"))["results"] == []
            return kept["id"]

    assert client.restore(asyncio.run(journey()))["subject"] == subject


@pytest.mark.parametrize(("secret", "cause"), [("", "MEMGOV_API_KEY"), ("mg_no", "key is unknown")])
def test_memgov_mcp_says_in_one_line_what_is_wrong_with_its_key(running, secret, cause):
    done = subprocess.run(
        [sys.executable, "-m", "memgov", "mcp"],
        env=running.environment | {"MEMGOV_API_KEY": secret},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert cause in done.stderr


def test_the_python_client_covers_a_memorys_life_and_its_types_are_true(client, monkeypatch):
    monkeypatch.setattr(api, "PAGE_SIZE", 2)
    day = datetime(2026, 3, 1, tzinfo=UTC)
    notes = [{"content": f"Parcel {n}", "subject": "py", "created_at": day} for n in range(5)]
    first, *_ = client.remember_many(notes, idempotency_key="parcels")
    assert client.remember_many(notes, idempotency_key="parcels")[0] == first
    assert set(first) == types.Memory.__required_keys__
    said = [{"role": "user", "content": "I live in Porto"}]
    (fact,) = extracted = client.extract(said, subject="py", instructions="Places only.")
    assert (extracted.conflicts, extracted.forgotten) == ([], [])
    client.extract([{"role": "user", "content": "I work at Alder"}], subject="two")
    later = client.extract([{"role": "user", "content": "I work at Birch"}], subject="two")
    assert later[0]["id"] in later.conflicts[0]["memories"]
    assert len(list(client.memories(subject="py", created_before=day + timedelta(1)))) == 5

    assert client.edit(first["id"], tags=["late"])["tags"] == client.get(first["id"])["tags"] != []
    with ThreadPoolExecutor(4) as pool:
        recalls = pool.map(lambda n: client.search(f"Parcel {n}", subject="py"), range(4))
    assert [each["results"][0]["content"] for each in recalls] == [n["content"] for n in notes[:4]]
    context = client.context("Where do I live?", subject="py")
    assert set(context) == types.Context.__required_keys__
    assert client.feedback(context["recall_id"], used=[fact["id"]])["used"] == [fact["id"]]
    assert client.discard(first["id"])["state"] == "deleted"
    assert client.restore(first["id"])["state"] == "active"
    with pytest.raises(MemgovError) as raised:
        client.remember("Too much", importance=2)
    assert (raised.value.status, list(raised.value.errors)) == (400, ["importance"])

    erasure = client.wait_for(client.erase(subject="py"))
    assert set(erasure) >= types.Erasure.__required_keys__
    assert client.receipt(erasure)["jws"].count(".") == 2
    assert list(client.memories(subject="py")) == []


ITEMS = [
    (("docs", "ann", "food"), "a", {"text": "Loves sushi", "stars": 5, "at": {"city": "Oslo"}}),
    (("docs", "ann", "food"), "b.c/d", {"text": "Loves sushi", "stars": 2, "tags": ["x", "y"]}),
    (("docs", "ann"), "a", {"text": "Plays the cello", "stars": 3}),
    (("docs", "anna", "food"), "a", {"text": "Hates sushi", "stars": 1, "tags": ["x"]}),
    (("docs",), "rules", {"stars": 0}),
    (("documents", "ann"), "长" * 300, {"text": "我每周三去游泳", "stars": 4}),
]


def seen_in(store):
    def searched(prefix, **options):
        return sorted((i.namespace, i.key, str(i.value)) for i in store.search(prefix, **options))

    filters = [
        {"stars": 5},
        {"stars": {"$gte": 2, "$lt": 5}},
        {"stars": {"$ne": 2}, "text": "Loves sushi"},
        {"tags": ["x"]},
        {"at": {"city": "Oslo"}},
    ]
    return [
        *(getattr(store.get(namespace, key), "value", None) for namespace, key, _ in ITEMS),
        *(searched(prefix) for prefix in [("docs",), ("docs", "ann"), ("doc",), ("documents",)]),
        *(searched(("docs",), filter=each) for each in filters),
        len(store.search(("docs",), limit=2, offset=3)),
        store.list_namespaces(prefix=("docs",)),
        store.list_namespaces(prefix=("docs", "*", "food")),
        store.list_namespaces(suffix=("ann",)),
        store.list_namespaces(prefix=("docs",), max_depth=2, offset=1, limit=1),
    ]


def test_the_store_answers_as_langgraphs_own_and_erasure_reaches_it(client):
    ours, theirs = MemgovStore(client, subject=1), InMemoryStore()
    for store in (ours, theirs):
        for item in ITEMS:
            store.put(*item)
    assert seen_in(ours) == seen_in(theirs)

    (best,) = ours.search(("docs", "ann"), query="musical instrument", limit=1)
    assert (best.value["text"], 0 < best.score <= 1) == ("Plays the cello", True)
    (low,) = ours.search(("docs", "ann"), query="sushi", filter={"stars": {"$lt": 3}}, limit=1)
    assert low.key == "b.c/d"
    wide = ours.search(("docs",), query="sushi", filter={"stars": 1})
    assert [item.namespace for item in wide] == [("docs", "anna", "food")]

    for store in (ours, theirs):
        store.put(("docs", "ann"), "a", {"stars": 4})
        store.delete(("docs", "ann", "food"), "a")
        store.delete(("docs", "ann", "food"), "never there")
    assert seen_in(ours) == seen_in(theirs)

    client.erase(subject="ann")
    assert ours.list_namespaces(prefix=("docs",)) == [("docs",), ("docs", "anna", "food")]


def test_the_store_works_asynchronously_with_fields_and_a_time_to_live(client):
    store, place = MemgovStore(client, subject=-1, fields=["note.text"]), ("async", "eve")

    def expiry():
        return next(client.memories(subject="eve"))["expires_at"]

    async def journey():
        await store.aput(place, "k", {"note": {"text": "Rows on Sundays"}, "id": "zq-4471"}, ttl=60)
        assert next(client.memories(subject="eve"))["content"] == "Rows on Sundays"
        before = expiry()
        await store.aget(place, "k", refresh_ttl=False)
        assert expiry() == before
        assert [item.key for item in await store.asearch(("async",), query="rowing")] == ["k"]
        assert expiry() > before

        await store.aput(place, "k", {"note": {"text": "Rows on Sundays"}}, index=False)
        assert (expiry(), await store.asearch(place, query="rowing")) == (None, [])
        await store.adelete(place, "k")
        assert await store.alist_namespaces(prefix=("async",)) == []

        await store.aput(place, "k", {}, ttl=0.001)
        time.sleep(0.1)
        assert (await store.aget(place, "k"), await store.asearch(place)) == (None, [])
        await store.aput(place, "k", {})
        assert (await store.aget(place, "k")).value == {}

    asyncio.run(journey())
