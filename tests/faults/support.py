"""A real `memgov up` to inject faults into, and tenants that must survive them."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

import httpx
import psutil
import psycopg
import redis

from memgov.operations.local import servers
from memgov.operations.local.folders import HomeFolders
from memgov.operations.local.processes import is_running
from tests.customer import ago
from tests.faults import gates
from tests.operations.local.support import child, eventually, kill

QUOTA = 10_000
# The memories of a crowded tenant, and how many its sweep deletes, in two chunks.
CROWD, SWEPT = 1200, 1100
TIMEOUT_SECONDS = 240
LIVE = "state <> 'deleted'"

# One process for all of them, since each start of Django takes seconds.
_MAKE_TENANTS = f"""
import json
from memgov.accounts.keys import create_key
from memgov.accounts.tenants import create_tenant
from tenants.actors import Actor
from tenants.roles import Scope

for number in range(30):
    tenant = create_tenant(slug=f"tenant-{{number}}", max_memories={QUOTA})
    _, key = create_key(actor=Actor.system(tenant, "test"), name="test", scopes=list(Scope))
    print(json.dumps([tenant.pk, key]))
"""
_UPLOAD = """
from memgov.ingest.uploads.job import start_import
from tenants.actors import Actor
from tenants.models import Tenant

with open({file!r}, "rb") as file:
    start_import(actor=Actor.system(Tenant.objects.get(pk={tenant}), "test"), file=file)
"""


class Site:
    def __init__(self, instance):
        self.instance = instance
        self.database_url = servers.superuser_url(HomeFolders.of(instance.home))
        self.broker = redis.Redis.from_url(instance.configuration["REDIS_URL"])
        made = instance.run("shell", "--no-imports", "--command", _MAKE_TENANTS).stdout
        self._unused = [json.loads(line) for line in made.splitlines()]
        # Or the scheduler would sweep them, if the tests ran at the default hour.
        self.sql("UPDATE tenants_tenant SET created_at = now() + interval '2 days'")
        gates.install(self.database_url)

    def new_tenant(self):
        return Tenant(self, *self._unused.pop())

    def sql(self, query, *values):
        """Run SQL as the superuser, on a new connection, since the server may have restarted."""
        with psycopg.connect(self.database_url, autocommit=True) as database:
            cursor = database.execute(query, values or None)
            return cursor.fetchall() if cursor.description else None

    def process_tree(self, name):
        leader = child(self.instance, name)
        return [leader, *leader.children(recursive=True)]

    def kill(self, *names):
        victims = [process for name in names for process in self.process_tree(name)]
        kill(victims)
        eventually(lambda: not any(map(is_running, victims)))

    def without_restarts(self):
        return frozen(psutil.Process(self.instance.process.pid))

    def health(self):
        return httpx.get(f"{self.instance.url}/healthz", timeout=TIMEOUT_SECONDS).json()["status"]

    def wait_until_healthy(self):
        eventually(lambda: self.health() == "ok", TIMEOUT_SECONDS)

    def log(self, name):
        return (self.instance.home / "logs" / f"{name}.log").read_text()

    def queued(self):
        """Return the headers of the messages that wait in the default queue."""
        return [json.loads(message)["headers"] for message in self.broker.lrange("default", 0, -1)]

    def skip_stall_timeout(self):
        """Skip the half minute after which a stalled job is resent. Other tests wait for it."""
        self.sql(
            "UPDATE jobs_job SET heartbeat_at = heartbeat_at - interval '30 seconds'"
            " WHERE finished_at IS NULL"
        )


@contextmanager
def frozen(process):
    process.suspend()
    try:
        eventually(lambda: process.status() == psutil.STATUS_STOPPED)
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            process.resume()


def drafts(size, name="memory", **fields):
    """Return drafts that share one text, so that embedding them takes no time."""
    fields = {"content": "A parcel was left at the depot", "subject": "u-1", **fields}
    return [{**fields, "external_id": f"{name}-{number}"} for number in range(size)]


class Tenant:
    def __init__(self, site, tenant_id, key):
        self.site, self.id, self.key = site, tenant_id, key

    def send(self, method, route, headers=None, **options):
        # No connection is kept, so that none has been cut by an earlier fault.
        return httpx.request(
            method,
            f"{self.site.instance.url}/api/v1/{route}",
            headers={"Authorization": f"Bearer {self.key}", **(headers or {})},
            timeout=TIMEOUT_SECONDS,
            verify=False,  # plain HTTP; loading the certificates would take longer than the call
            **options,
        )

    def call(self, method, route, body=None):
        response = self.send(method, route, json=body)
        assert response.is_success, response.text
        return response.json()

    def get(self, route):
        return self.call("GET", route)

    def post(self, route, **body):
        return self.call("POST", route, body)

    def remember(self, memories):
        for start in range(0, len(memories), 1000):
            self.post("memories/batch", memories=memories[start : start + 1000])

    def upload(self, file):
        code = _UPLOAD.format(tenant=self.id, file=str(file))
        self.site.instance.run("shell", "--no-imports", "--command", code)

    def crowd(self):
        self.remember(drafts(CROWD, importance=0.1, created_at=ago(days=30)))
        target = (CROWD - SWEPT) / QUOTA
        self.call("PATCH", "policy", {"trigger_at": CROWD / QUOTA, "target_at": target})
        return self

    def make_its_sweep_due(self):
        self.site.sql("UPDATE tenants_tenant SET created_at = '2020-01-01' WHERE id = %s", self.id)
        self.site.sql("DELETE FROM jobs_lastrun WHERE tenant_id = %s", self.id)

    def count(self, table, condition="true"):
        query = f"SELECT count(*) FROM {table} WHERE tenant_id = %s AND ({condition})"
        return self.site.sql(query, self.id)[0][0]

    def events(self, action):
        return self.count("audit_event", f"action = '{action}'")

    def check_invariants(self):
        """Assert the invariants that must hold after any fault."""
        eventually(lambda: not self.count("jobs_job", "finished_at IS NULL"), TIMEOUT_SECONDS)
        # The scheduler may have started another job since.
        assert self.count("jobs_job", "finished_at IS NOT NULL AND state <> 'done'") == 0

        unbacked = "state = 'deleted' AND id NOT IN (SELECT memory_id FROM retention_backup)"
        assert self.count("memories_memory", unbacked) == 0
        stored, live = self.count("memories_memory"), self.count("memories_memory", LIVE)
        assert stored == self.events("memory.created") - self.events("memory.erased")
        assert stored - live == self.count("retention_backup") == self.events("memory.deleted")
        assert live == self.get("usage")["memories"] == self.count("search_entry")

        chain = self.post("audit/check")
        while chain["ok"] and not chain["complete"]:
            chain = self.post("audit/check", after=chain["last"])
        assert (chain["ok"], chain["last"]) == (True, self.count("audit_event"))

    def check_swept_once(self):
        self.check_invariants()
        [sweep] = [sweep for sweep in self.get("sweeps")["results"] if not sweep["dry_run"]]
        assert sweep["counts"]["deleted"] == self.count("retention_backup") == SWEPT
        assert self.events("sweep.finished") == 1


class Writer:
    """Writes one memory after another, and keeps those that were acknowledged."""

    def __init__(self, tenant):
        self.tenant, self.acknowledged, self.error_statuses = tenant, {}, []
        self._stopped = threading.Event()

    def _write(self):
        for number in count():
            content = f"Ticket {number} was opened"
            with suppress(httpx.TransportError):
                response = self.tenant.send("POST", "memories", json={"content": content})
                if response.is_success:
                    self.acknowledged[response.json()["id"]] = content
                else:
                    self.error_statuses.append(response.status_code)
            if self._stopped.wait(0.05):
                return

    def wait_for_more(self):
        before = len(self.acknowledged)
        eventually(lambda: len(self.acknowledged) >= before + 3, TIMEOUT_SECONDS)

    def _check_nothing_lost(self):
        stored, route = {}, "memories?limit=500"
        while route:
            page = self.tenant.get(route)
            stored |= {memory["id"]: memory["content"] for memory in page["results"]}
            route = page["next"] and page["next"].partition("/api/v1/")[2]
        assert self.acknowledged.items() <= stored.items()
        assert set(self.error_statuses) <= {503}
        self.tenant.check_invariants()

    @contextmanager
    def throughout(self):
        """Write from before the block until after it, then assert that no write is missing."""
        with ThreadPoolExecutor(1) as pool:
            writing = pool.submit(self._write)
            try:
                self.wait_for_more()
                yield self
                self.wait_for_more()
            finally:
                self._stopped.set()
            writing.result()
        self._check_nothing_lost()
