"""Input past a limit, sent to web processes whose memory and CPU time are capped."""

import json
import resource
from contextlib import ExitStack, contextmanager

import pytest

pytestmark = pytest.mark.slow

MB = 2**20
# For each request, on top of what a process has used. Time is the CPU's, so no other load counts.
SPARE_BYTES = 200 * MB
SPARE_SECONDS = 3


def memory(**fields):
    return json.dumps({"content": "x", **fields})


def batch(size, **fields):
    return '{"memories": [' + ",".join([memory(**fields)] * size) + "]}"


def nested(levels, opening='{"a":', closing="}"):
    return opening * levels + "1" + closing * levels


def with_metadata(text):
    return '{"content": "x", "metadata": ' + text + "}"


def in_chunks(size):
    return (b" " * MB for _ in range(size // MB))


BATCH = "memories/batch"
# The route, the body, the status, and text that the error must contain.
CASES = {
    "content": ("memories", lambda: memory(content="x" * 32_001), 413, "32,000"),
    "content of 19 MB": ("memories", lambda: memory(content="x" * 19 * MB), 413, "32,000"),
    "query of 19 MB": ("search", lambda: json.dumps({"query": "x " * 9 * MB}), 413, "query"),
    "metadata": ("memories", lambda: memory(metadata={"a": "x" * 16_384}), 413, "16 KB"),
    "wide metadata": ("memories", lambda: memory(metadata={"a": [[0] * 9000] * 50}), 413, "16 KB"),
    "metadata's levels": ("memories", lambda: with_metadata(nested(9)), 400, "8 levels"),
    "metadata's 500 levels": ("memories", lambda: with_metadata(nested(500)), 400, "8 levels"),
    "batch": (BATCH, lambda: batch(1001), 413, "1,000"),
    "batch of 100,000": (BATCH, lambda: batch(100_000), 413, "1,000"),
    "batch of mistakes": (BATCH, lambda: batch(450, derived_from=[0] * 1000), 400, "derived_from"),
    "body": ("memories", lambda: " " * (20 * MB + 1), 413, "20 MB"),
    "body in chunks": ("memories", lambda: in_chunks(21 * MB), 413, "20 MB"),
    "nested lists": ("memories", lambda: nested(100_000, "[", "]"), 400, "nested too deeply"),
    "nested objects": ("search", lambda: nested(100_000), 400, "nested too deeply"),
    "19 MB of nesting": ("memories", lambda: "[" * 19 * MB, 413, "values"),
    "19 MB of empty lists": ("memories", lambda: "[" + "[]," * 6 * MB + "0]", 413, "values"),
    "19 MB of quotes": ("memories", lambda: "," * MB + '"' + '\\"' * 9 * MB, 413, "values"),
    "a number of 19 MB": ("memories", lambda: "9" * 19 * MB, 400, "digits"),
}


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


@contextmanager
def capped(process, kind, limit):
    before = process.rlimit(kind)
    process.rlimit(kind, (limit, before[1]))
    try:
        yield
    finally:
        if process.is_running():
            process.rlimit(kind, before)


@pytest.fixture(scope="module")
def tenant(_site):
    _site.wait_until_healthy()
    tenant = _site.new_tenant()
    # Each thread of each process sets memory aside for itself when it first serves.
    for _ in range(30):
        tenant.post("search", query="anything")
    return tenant


@pytest.fixture
def _caps(site, tenant):
    workers = site.process_tree("web")[1:]
    with ExitStack() as caps:
        for worker in workers:
            used = worker.memory_info().data
            caps.enter_context(capped(worker, resource.RLIMIT_DATA, used + SPARE_BYTES))
            seconds = round(cpu_seconds(worker)) + SPARE_SECONDS
            caps.enter_context(capped(worker, resource.RLIMIT_CPU, seconds))
        yield
    assert site.process_tree("web")[1:] == workers


@pytest.mark.usefixtures("_caps")
@pytest.mark.parametrize("case", CASES)
def test_input_past_a_limit_is_refused_clearly_and_cheaply(tenant, case):
    route, body, status, cause = CASES[case]
    response = tenant.send("POST", route, content=body())
    assert (response.status_code, cause in response.json()["detail"]) == (status, True), (
        response.text
    )
    assert response.headers["Content-Type"] == "application/problem+json"
    assert tenant.count("memories_memory") == 0


@pytest.mark.usefixtures("_caps")
def test_a_page_past_its_limit_is_refused(tenant):
    response = tenant.send("GET", "memories?limit=501")
    assert (response.status_code, "500" in response.json()["detail"]) == (400, True)


def test_a_body_in_chunks_is_read_and_not_taken_for_an_empty_one(tenant):
    response = tenant.send("POST", "sweeps", content=iter([b'{"dry_run":', b" true}"]))
    assert (response.status_code, response.json()["dry_run"]) == (202, True)
