import json
import re
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
from django.core.management import call_command
from django.db import connection, connections
from django.test import Client
from django.test.utils import CaptureQueriesContext

from memgov.api import monitoring, views
from memgov.api.v1.urls import urlpatterns
from tenants.models import Plan
from tenants.roles import Scope
from tests.customer import Customer


def nested(levels):
    return {"a": nested(levels - 1)} if levels else 1


def test_every_route_needs_a_key_with_one_of_its_scopes(acme):
    keys = {}
    for pattern in urlpatterns:
        path = re.sub(r"<uuid:\w+>", str(uuid4()), str(pattern.pattern))
        path = "/" + re.sub(r"<[\w:]+>", "1", path)
        view = pattern.callback.view_class
        assert set(view.scopes) == {m.upper() for m in view.http_method_names if hasattr(view, m)}
        for method, scopes in view.scopes.items():
            others = tuple(scope for scope in Scope.values if scope not in scopes)
            keys[others] = keys.get(others) or acme.with_key(others)
            assert keys[others].call(method, path, status=403)["code"] == "missing_scope", path
            assert Customer("acme", "mg_wrong").request(method, path).status_code == 401, path


def test_an_error_is_a_problem_document(acme):
    response = acme.request("POST", "/memories", {"contents": "x"})
    assert response["Content-Type"] == "application/problem+json"
    assert response.json() == {
        "type": "about:blank",
        "title": "Bad Request",
        "status": 400,
        "code": "invalid",
        "detail": "contents: Unknown field.",
        "errors": {"contents": ["Unknown field."]},
    }
    assert acme.get("/memories/not-an-id", 404)["code"] == "not_found"
    assert acme.call("PUT", "/usage", status=405)["code"] == "method_not_allowed"
    assert Client().get("/api/v1/usage")["WWW-Authenticate"] == "Bearer"


def test_routes_work_with_a_trailing_slash_and_any_content_type(acme):
    memory = acme.post("/memories/", 201, content="x")
    assert acme.get(f"/memories/{memory['id']}/")["content"] == "x"
    as_curl_sends_it = Client().post(
        "/api/v1/memories",
        '{"content": "y"}',
        content_type="application/x-www-form-urlencoded",
        headers={"Authorization": f"Bearer {acme.secret}", "Accept": "text/html"},
    )
    assert as_curl_sends_it.status_code == 201


BAD_BODIES = [
    ({"content": "a\0b"}, 400),
    ('{"content": "\\ud800"}', 400),
    ('{"\\ud800": "x"}', 400),
    ({"content": "x", "metadata": {"k": ["a\0"]}}, 400),
    ('{"content": "x", "metadata": {"\\udfff": 1}}', 400),
    ('{"content": "x", "metadata": {"n": 1e999}}', 400),
    ('{"content": "x", "importance": NaN}', 400),
    ('{"content": "x", "importance": 1' + "0" * 400 + "}", 400),
    ({"content": "x", "importance": True}, 400),
    ({"content": "   "}, 400),
    ({"content": 5}, 400),
    ({"content": "x", "subject": ""}, 400),
    ({"content": "x", "tags": "one"}, 400),
    ({"content": "x", "protected": {}}, 400),
    ({"content": "x", "usage": {"hits": 1}}, 400),
    ({"content": "x", "created_at": "0001-01-01T00:00:00+14:00"}, 400),
    ({"content": "x", "created_at": "2999-01-01T00:00:00Z"}, 400),
    ({"content": "x", "expires_at": 12}, 400),
    ({"content": "x", "metadata": nested(9)}, 400),
    ("[" * 100_000, 400),
    ("[]", 400),
    (b"\xff\xfe\xfd", 400),
    ({"content": "x" * 32_001}, 413),
    ({"content": "x", "metadata": {"k": "v" * 16_384}}, 413),
    (" " * (20 * 1024 * 1024 + 1), 413),
]


def test_bad_input_is_refused_and_writes_nothing(acme):
    answers = [acme.request("POST", "/memories", body).status_code for body, _ in BAD_BODIES]
    assert answers == [status for _, status in BAD_BODIES]
    acme.post("/memories/batch", 413, memories=[{"content": "x"}] * 1001)
    assert acme.get("/usage")["memories"] == 0


def test_input_at_each_limit_is_accepted(acme):
    memory = acme.remember("word " * 6400, metadata=nested(8))
    assert len(memory["content"]) == 32_000


def test_a_bad_query_is_refused_rather_than_ignored(acme):
    queries = [{"cursor": cursor} for cursor in ("", "junk", "W10:é")]
    queries += [
        {"subjekt": "u"},
        {"subject": ""},
        {"state": "gone"},
        {"protected": "maybe"},
        {"tag": "a\0"},
    ]
    queries += [{"limit": 501}, {"limit": 0}, {"limit": "x"}, {"created_after": "yesterday"}]
    for query in queries:
        assert list(acme.get("/memories", 400, **query)["errors"]) == list(query)
    acme.call("POST", "/sweeps", query={"dry_run": "true"}, status=400)
    acme.post("/tasks/a%00b/complete", 400)


def test_a_cursor_walks_memories_of_one_instant_without_gaps_or_repeats(acme):
    written = acme.remember_many(25, created_at="2026-01-01T00:00:00Z")
    assert [m["id"] for m in acme.all("/memories", limit=7)] == [m["id"] for m in reversed(written)]


def test_a_list_takes_as_many_queries_for_fifty_memories_as_for_one(acme):
    def queries(limit):
        with CaptureQueriesContext(connection) as captured:
            acme.get("/memories", limit=limit)
        return len(captured)

    acme.remember_many(50, subject="u", agent="a", conversation="c", task="t", mentions=["v"])
    assert queries(1) == queries(50)


def test_a_time_without_an_offset_is_in_the_tenants_zone(acme):
    acme.set_policy(timezone="America/New_York")
    spellings = ["2026-03-10T01:30:00Z", "2026-03-10T10:30:00+09:00", "2026-03-09T21:30:00"]
    written = [acme.remember(at, created_at=at)["created_at"] for at in spellings]
    assert set(written) == {"2026-03-10T01:30:00Z"}
    assert len(acme.all("/memories", created_after="2026-03-09", created_before="2026-03-10")) == 3
    assert "offset" in acme.remember("x", 400, created_at="2026-11-01T01:30:00")["detail"]


def test_a_retry_with_its_idempotency_key_has_no_second_effect(acme, outsider):
    def send(customer, content="once"):
        try:
            body = {"content": content, "external_id": None}
            return customer.request("POST", "/memories", body, headers={"Idempotency-Key": "k1"})
        finally:
            connections.close_all()

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(send, [acme] * 4))

    assert {(answer.status_code, answer.json()["id"]) for answer in answers} == {
        (201, acme.all("/memories")[0]["id"])
    }
    assert [event.action for event in acme.events(memory__isnull=False)] == ["memory.created"]
    assert send(acme, "something else").json()["code"] == "idempotency_key_reused"
    assert send(outsider).json()["id"] != answers[0].json()["id"]


def test_a_refused_request_does_not_use_up_its_idempotency_key(acme):
    headers = {"Idempotency-Key": "k"}
    acme.call("POST", "/keys", {"name": "k"}, headers=headers, status=400)
    body = {"name": "k", "scopes": ["read"]}
    first, retry = (acme.call("POST", "/keys", body, headers=headers) for _ in range(2))
    assert retry == {**first, "api_key": None}


@pytest.fixture(params=["up", "down"])
def broker(request, settings, tmp_path, acme):
    if request.param == "down":
        settings.REDIS_URL = f"unix://{tmp_path}/nothing.sock"
    for connect in (views._shared, monitoring._broker):
        connect.cache_clear()
    yield request.param
    for connect in (views._shared, monitoring._broker):
        connect.cache_clear()


def test_a_plans_rate_holds_with_or_without_redis(acme, outsider, broker):
    Plan.objects.update(requests_per_minute=3)
    answers = [acme.request("GET", "/usage") for _ in range(4)]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
    assert 1 <= int(answers[-1]["Retry-After"]) <= 60
    outsider.get("/usage")


def test_healthz_needs_no_key_and_is_degraded_without_the_broker(broker):
    response = Client().get("/healthz")
    assert response.status_code == 200
    assert response.json()["status"] == {"up": "ok", "down": "degraded"}[broker]


def test_without_the_database_the_answer_is_503(acme, monkeypatch):
    connection.close()
    monkeypatch.setitem(connection.settings_dict, "HOST", "/dev/null")
    assert acme.get("/usage", 503)["code"] == "unavailable"
    assert Client().get("/healthz").status_code == 503


def test_the_schema_is_valid_and_has_every_route(clean_database, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", str(tmp_path / "schema"))
    paths = json.loads(Client().get("/api/schema").content)["paths"]
    routes = {re.sub(r"<\w+:(\w+)>", r"{\1}", f"/api/v1/{p.pattern}") for p in urlpatterns}
    assert routes <= paths.keys()
    page = Client().get("/api/docs").content.decode()
    assert "swagger-ui" in page
    assert "//" not in "".join(re.findall(r'(?:src|href)="([^"]*)"', page))
