"""What the client does when the network or the server fails it."""

import asyncio
import inspect
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from memgov.client import AsyncClient, Client, MemgovError, transport

HANG_UP = None


@pytest.fixture
def pauses(monkeypatch):
    taken = []

    async def pause(seconds):
        taken.append(seconds)

    monkeypatch.setattr(transport, "sleep", taken.append)
    monkeypatch.setattr(asyncio, "sleep", pause)
    return taken


@pytest.fixture
def proxy():
    """Serve each status in `script` in turn, and record the idempotency keys received."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.keys.append(self.headers["Idempotency-Key"])
            if (status := server.script.pop(0)) is HANG_UP:
                return
            kinds = {201: "application/json", 502: "text/html"}
            self.send_response(status)
            self.send_header("Content-Type", kinds.get(status, "application/problem+json"))
            if status == 429:
                self.send_header("Retry-After", "7")
            self.end_headers()
            self.wfile.write(json.dumps({"code": "full", "detail": "Why", "errors": {}}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.keys = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with Client(f"http://127.0.0.1:{server.server_port}", "key") as server.client:
            yield server
        server.shutdown()


def test_all_tries_of_a_write_share_one_key_and_obey_retry_after(proxy, pauses):
    proxy.script = [HANG_UP, 502, 429, 503, 201, 201]
    proxy.client.remember("One")
    proxy.client.remember("Two")
    assert [proxy.keys.count(key) for key in dict.fromkeys(proxy.keys)] == [5, 1]
    assert [pause / least for pause, least in zip(pauses, (0.25, 0.5, 7, 2), strict=True)] == [
        pytest.approx(1.125, abs=0.125)
    ] * 4


@pytest.mark.parametrize(
    ("script", "code"),
    [([409], "full"), ([HANG_UP] * 5, "unreachable"), ([502] * 5, "unexpected_answer")],
)
def test_an_error_response_is_raised_at_once_and_an_outage_after_the_last_try(
    proxy, pauses, script, code
):
    proxy.script = list(script)
    with pytest.raises(MemgovError) as raised:
        proxy.client.remember("One")
    assert (raised.value.code, raised.value.status, proxy.script) == (code, script[0], [])


def test_the_async_client_retries_in_the_same_way(proxy, pauses):
    async def remember():
        async with AsyncClient(proxy.client.url, "key") as client:
            await client.remember("One")

    proxy.script = [HANG_UP, 429, 201, *[HANG_UP] * 5]
    asyncio.run(remember())
    assert (len(proxy.keys), len(set(proxy.keys)), max(pauses) >= 7) == (3, 1, True)
    with pytest.raises(MemgovError, match="No answer"):
        asyncio.run(remember())


def test_both_clients_have_the_same_calls():
    def calls(client):
        found = inspect.getmembers(client, inspect.isfunction)
        return {name: inspect.signature(f).parameters for name, f in found if name[0] != "_"}

    assert calls(AsyncClient) == calls(Client)


def test_the_client_imports_neither_django_nor_the_server():
    code = "import sys, memgov.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    ours = [name for name in loaded if name.startswith(("django", "tenants", "memgov."))]
    assert ours
    assert all(name.startswith("memgov.client") for name in ours)
