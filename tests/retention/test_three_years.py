"""Three years under the default policy, with a sweep each night and no feedback."""

import io
import json
import threading
from datetime import timedelta
from wsgiref.simple_server import WSGIRequestHandler, make_server

import pytest
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application

from memgov.client import Client
from memgov.client.langgraph import MemgovStore
from memgov.retention.models import Sweep
from memgov.retention.tasks import end_all_idle_conversations, start_scheduled_sweeps
from tests.api.support import Mcp, Mem0
from tests.customer import Customer, ago, run_jobs

DAYS = 3 * 365
VITAL = "I am allergic to peanuts"
EXPIRING = "TODO: send the invoice"
TEXTS = [
    VITAL,
    EXPIRING,
    "The spare key is under the flowerpot",
    "Sono allergico alle noci",
    "ok thanks, see you",
    "我住在成都",
]


class QuietHandler(WSGIRequestHandler):
    def log_message(self, *args):
        pass


@pytest.fixture
def url():
    """The LangGraph store needs a socket, and the server has to share this process's clock."""
    with make_server("127.0.0.1", 0, get_wsgi_application(), handler_class=QuietHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def write_everywhere(customer, store, path, label):
    """Give every text to a new subject of each entry point."""
    for number, text in enumerate(TEXTS):
        customer.remember(text, subject=f"api-{label}", conversation=label)
        customer.remember(text, subject=f"task-{label}", task=label)
        Mem0(customer).add(text, user_id=f"run-{label}", run_id=label)
        Mem0(customer).add(text, user_id=f"app-{label}", app_id="shop")
        Mcp(customer).call("remember", content=text, subject=f"mcp-{label}")
        store.put(("notes", f"store-{label}"), str(number), {"text": text})
    shared = {"user_id": f"import-{label}", "run_id": label, "created_at": ago(days=200)}
    path.write_text(
        json.dumps([{"id": f"{label}/{n}", "memory": t, **shared} for n, t in enumerate(TEXTS)])
    )
    call_command("import_memories", customer.slug, str(path), stdout=io.StringIO())
    customer.remember("I work at Alder", subject=f"api-{label}", created_at=ago(days=30))
    customer.remember("I work at Birch", subject=f"api-{label}")


@pytest.mark.slow
def test_under_its_quota_a_tenant_loses_only_what_was_given_a_time(clock, outsider, url, tmp_path):
    customer, written = Customer.create("patient", max_memories=1000), {}
    with Client(url, customer.secret) as client:
        store = MemgovStore(client, subject=1)
        for day in range(DAYS):
            if day % 330 == 0:
                write_everywhere(customer, store, tmp_path / "mem0.json", f"day-{day}")
                written |= {memory["id"]: memory for memory in customer.all("/memories")}
            clock.shift(timedelta(days=1))
            end_all_idle_conversations()
            start_scheduled_sweeps()
            run_jobs()
        assert store.search(("notes", "store-day-0"), query="peanuts")[0].value == {"text": VITAL}

    with customer.scope():
        assert Sweep.objects.filter(job__state="done").count() == DAYS
    assert len(written) == 4 * (7 * len(TEXTS) + 2)
    timed = {pk for pk, memory in written.items() if memory["expires_at"]}
    assert {written[pk]["content"] for pk in timed} == {EXPIRING}
    assert {str(event.memory) for event in customer.events(action="memory.deleted")} == timed
    archived = customer.all("/memories", state="archived")
    assert [memory["content"] for memory in archived] == ["I work at Alder"] * 4

    assert sum(memory["protected"] for memory in written.values()) == 4 * 7 * 2
    for pk in written.keys() - timed - {memory["id"] for memory in archived}:
        assert pk in customer.found(written[pk]["content"], subject=written[pk]["subject"])
    assert Mem0(customer).found("peanuts", {"user_id": "run-day-0"})[0] == VITAL
    assert VITAL in json.dumps(Mcp(customer).call("context", query="peanuts", subject="mcp-day-0"))
