"""Two web nodes and two workers behind HAProxy, on one PostgreSQL and one Redis."""

import errno
import os
import secrets
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from itertools import count

import httpx
import pytest

from memgov.operations.local.processes import spawn_options
from tests.faults.gates import Point, closed
from tests.faults.support import TIMEOUT_SECONDS, drafts, frozen
from tests.operations.compose import free_port
from tests.operations.local.support import eventually

pytestmark = pytest.mark.slow

HAPROXY = """
defaults
    mode http
    timeout connect 5s
    timeout client 240s
    timeout server 240s
    option redispatch 1
listen memgov
    bind 127.0.0.1:{port}
    balance roundrobin
    use-server first if {{ hdr(x-node) first }}
    use-server second if {{ hdr(x-node) second }}
    http-response set-header x-node %s
    server first {first}
    server second {second}
"""


class Cluster:
    """The site, with a second web node, a second worker and the proxy."""

    def __init__(self, site, folder, stack):
        self.site, self._stack = site, stack
        port, second = free_port(), f"127.0.0.1:{free_port()}"
        self.url, first = f"http://127.0.0.1:{port}", site.instance.url.removeprefix("http://")
        self._second = second
        (folder / "haproxy.cfg").write_text(HAPROXY.format(port=port, first=first, second=second))
        serve = [sys.executable, "-m", "memgov", "serve"]
        self.web = self._start([*serve, "web"], MEMGOV_BIND=second, MEMGOV_WEB_WORKERS="1")
        self.worker = self._start([*serve, "worker"])
        self._start(["haproxy", "-db", "-f", folder / "haproxy.cfg"])
        eventually(self._second_answers, TIMEOUT_SECONDS)

    def _start(self, command, **settings):
        environment = self.site.instance.environment | settings
        environment["PATH"] += ":/usr/sbin"
        # `serve` wants a longer one than a home has. API keys do not depend on it.
        environment["MEMGOV_SECRET_KEY"] = secrets.token_urlsafe(48)
        process = subprocess.Popen(command, env=environment, **spawn_options(signal.SIGKILL))
        self._stack.callback(self.kill, process)
        return process

    def _second_answers(self):
        assert self.web.poll() is self.worker.poll() is None
        with suppress(httpx.TransportError):
            health = httpx.get(f"{self.url}/healthz", headers={"X-Node": "second"}, timeout=60)
            return health.is_success and health.headers["X-Node"] == "second"

    def second_refuses(self):
        host, port = self._second.split(":")
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == errno.ECONNREFUSED

    def kill(self, process):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def post(self, tenant, route, headers, **body):
        headers = {"Authorization": f"Bearer {tenant.key}", **headers}
        url = f"{self.url}/api/v1/{route}"
        return httpx.post(url, json=body, headers=headers, timeout=TIMEOUT_SECONDS, verify=False)

    def through(self, node, tenant, route, **body):
        response = self.post(tenant, route, {"X-Node": node}, **body)
        assert (response.is_success, response.headers["X-Node"]) == (True, node), response.text
        return response.json()


@pytest.fixture
def cluster(site, tmp_path):
    with ExitStack() as stack:
        yield Cluster(site, tmp_path, stack)


def test_each_node_shows_the_others_changes_at_once_and_a_killed_one_loses_nothing(
    site, cluster, in_background
):
    tenant = site.new_tenant()

    def found(node, subject):
        results = cluster.through(node, tenant, "search", query="bees", subject=subject)["results"]
        return {result["content"] for result in results}

    for number, (one, other) in enumerate((("first", "second"), ("second", "first"))):
        subject, texts = f"u-{number + 10}", set()
        for text in ("Keeps bees on the roof", "Was stung by bees in May"):
            cluster.through(one, tenant, "memories", content=text, subject=subject)
            texts.add(text)
            assert found(other, subject) == texts
        cluster.through(one, tenant, "erasures", subject=subject)
        assert found(other, subject) == set()

    # The second node dies with a write and a sweep half done. Only its worker can have the sweep.
    swept, batch = site.new_tenant().crowd(), {"memories": drafts(50)}
    retry = {"Idempotency-Key": "batch"}
    with closed(Point.WRITING, tenant) as in_batch, closed(Point.BACKING_UP, swept) as in_sweep:
        with ExitStack() as first_worker:
            for process in site.process_tree("worker"):
                first_worker.enter_context(frozen(process))

            def has_begun(turns=count()):  # noqa: B008
                # A stopped worker may still take a message that it had asked for.
                if next(turns) % 20 == 0:
                    site.skip_stall_timeout()
                return swept.count("retention_backup")

            swept.post("sweeps")
            eventually(has_begun, TIMEOUT_SECONDS)
            in_sweep.wait_until_reached()
        headers = retry | {"X-Node": "second"}
        cut = in_background(cluster.post, tenant, "memories/batch", headers, **batch)
        in_batch.wait_until_reached()
        for process in (cluster.web, cluster.worker):
            cluster.kill(process)
        assert cut.result().status_code == 502

    # Its socket accepts connections until the last of its processes has exited.
    eventually(cluster.second_refuses, TIMEOUT_SECONDS)
    for _ in range(2):
        answer = cluster.post(tenant, "memories/batch", retry, **batch)
        assert (answer.status_code, answer.headers["X-Node"]) == (201, "first")
    site.skip_stall_timeout()
    tenant.check_invariants()
    assert tenant.count("memories_memory") == 50
    swept.check_swept_once()
