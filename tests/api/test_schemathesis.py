"""Generated requests against a running memgov: no 500, and no answer outside the schema."""

import json
import re
import subprocess
import sys

import httpx
import pytest
import schemathesis

from memgov.client import Client
from tests.customer import ago
from tests.instances import Instance
from tests.notifications.webhooks.receiver import Receiver
from tests.operations.local.support import eventually, new_key

pytestmark = pytest.mark.slow

# Enough to reach every route on two busy cores.
SECONDS = 180
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)
# Sent by hand instead: memgov would call a generated address, and closing refuses all that follows.
BY_HAND = ["POST /api/v1/webhooks", "PATCH /api/v1/webhooks/{id}", "POST /api/v1/tenant/closing"]


class Api:
    """Requests that must succeed, each answer checked against the schema."""

    def __init__(self, url, key):
        self.url, self.key = url, key
        self.document = httpx.get(f"{url}/api/schema", timeout=60).json()
        self.schema = schemathesis.openapi.from_dict(self.document)

    def __call__(self, method, route, **body):
        response = httpx.request(
            method,
            f"{self.url}/api/v1/{route}",
            json=None if method == "GET" else body,
            headers={"Authorization": f"Bearer {self.key}"},
            timeout=60,
        )
        assert response.is_success, (route, response.text)
        operation = self.schema.find_operation_by_path(method, response.url.path)
        assert str(response.status_code) in operation.definition.raw["responses"], route
        if response.headers["Content-Type"] != "application/json":
            return None
        operation.validate_response(response)
        return response.json()

    def made(self, route, **body):
        return self("POST", route, **body)["id"]

    def first(self, route):
        return self("GET", route)["results"][0]


def populate(api, receiver):
    """Create objects and return their ids by route prefix, so that requests get past the 404."""
    ids = {"webhooks": api.made("webhooks", url=receiver.url)}
    old = {"subject": "cy", "importance": 0.1, "created_at": ago(days=30), "ttl_class": "general"}
    api("POST", "memories/batch", memories=[{"content": f"note {n}", **old} for n in range(20)])
    for employer in ("Alder", "Birch"):
        api.made("memories", content=f"I work at {employer}", subject="ada")
    ids["memories"] = api.made("memories", content="Prefers aisle seats", subject="bo")
    ids["backups"] = api.made(f"memories/{api.made('memories', content='Mistaken')}/discard")
    api.made("memories", content="Soon gone", subject="gone")
    events = [
        {"content": "Shopped", "subject": f"s{n}", "event": label, "created_at": ago(days=day)}
        for n in range(21)
        for label, day in (("bought:phone", 20 + 7 * n), ("bought:case", 18 + 7 * n))
    ]
    api("POST", "memories/batch", memories=events)
    jobs = {
        "erasures": api.made("erasures", subject="gone"),
        "simulations": api.made("policy/simulate", policy={"grace_days": 1}),
        "sweeps": api.made("sweeps", dry_run=True),
        "tunings": api.made("tunings"),
        "consolidations": api.made("consolidations"),
        "patterns/runs": api.made("patterns/runs"),
    }
    eventually(lambda: all(api("GET", f"{r}/{pk}")["state"] == "done" for r, pk in jobs.items()))
    return {
        **ids,
        **jobs,
        "conflicts": api.first("conflicts")["id"],
        "patterns": api.first("patterns")["id"],
        "entities": api.first("entities?subject=ada")["id"],
        "experiments": api.made("experiments", policy={"grace_days": 1}),
        "holds": api.made("holds", subject="cy", reason="A dispute"),
        "media": Client(api.url, api.key).add_file(b"Keeps bees.", caption="A note")["id"],
        "keys": api.made("keys", name="spare", scopes=["read"]),
    }


@pytest.fixture(scope="module")
def populated():
    environment = {"MEMGOV_WEBHOOK_NETWORKS": "127.0.0.1"}
    with Receiver() as receiver, Instance(environment=environment) as instance:
        api = Api(instance.url, new_key(instance))
        yield api, populate(api, receiver), instance


def test_every_route_that_reads_answers_within_the_schema(populated):
    api, ids, _ = populated
    for path, operations in api.document["paths"].items():
        if "get" in operations:
            route = path.removeprefix("/api/v1/")
            pk = next((pk for start, pk in ids.items() if route.startswith(f"{start}/")), None)
            query = "?subject=ada" if route.startswith("profile") else ""
            api("GET", route.format(id=pk, name="ada") + query)


def test_the_routes_that_get_no_generated_requests_answer_within_the_schema(populated):
    api, ids, instance = populated
    api("PATCH", f"webhooks/{ids['webhooks']}", events=["memory.erased"])
    Api(instance.url, new_key(instance, "brief"))("POST", "tenant/closing", confirm="brief")


def without_cursors(document):
    """Remove cursor parameters. They are signed, so a generated one would always get a 400."""
    document = json.loads(json.dumps(document))
    for operations in document["paths"].values():
        for operation in operations.values():
            given = operation.get("parameters", ())
            operation["parameters"] = [each for each in given if each["name"] != "cursor"]
    return document


def configuration(ids):
    return '[parameters]\n"path.name" = "ada"\n' + "".join(
        f'[[operations]]\ninclude-path-regex = "^/api/v1/{route}/"\nexclude-method = "DELETE"\n'
        f'parameters = {{ "path.id" = "{pk}" }}\n'
        for route, pk in ids.items()
    )


@pytest.mark.parametrize(
    ("query", "header", "status"),
    [("a" * 5000, "", 414), ("", "a" * 9000, 431)],
    ids=["url", "header"],
)
def test_an_overlong_request_is_refused_in_the_error_format(populated, query, header, status):
    url = f"{populated[0].url}/api/v1/memories?subject={query}"
    response = httpx.get(url, headers={"X-Note": header})
    assert response.headers["Content-Type"] == "application/problem+json"
    assert (response.status_code, response.json()["code"]) == (status, "too_large")


def test_generated_requests_get_no_500_and_no_answer_outside_the_schema(populated, tmp_path):
    api, ids, _ = populated
    (tmp_path / "schemathesis.toml").write_text(configuration(ids))
    (tmp_path / "schema.json").write_text(json.dumps(without_cursors(api.document)))
    command = [
        *(sys.executable, "-m", "schemathesis.cli", "run", "schema.json", f"--url={api.url}"),
        *(f"--exclude-name={name}" for name in BY_HAND),
        *(f"--header=Authorization: Bearer {api.key}", f"--checks={CHECKS}"),
        *("--seed=1", f"--max-time={SECONDS}", "--phases=coverage,fuzzing", "--max-examples=10"),
        *("--no-shrink", "--generation-database=none", "--suppress-health-check=all"),
        *("--request-timeout=60", "--max-redirects=0", "--warnings=off", "--no-color"),
    ]

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"Tested: (\d+)", done.stdout)[1]) >= len(api.document["paths"])
    api("GET", "usage")  # The key still worked at the end.
