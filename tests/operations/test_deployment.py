"""Takes one Compose stack through an operator's tasks, in order."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from memgov.audit.verify import verify_jws
from memgov.compliance.receipts import KIND
from memgov.home import OWNER_URL, new_master_key
from tests.operations.compose import PROCESSES, Stack
from tests.operations.local.support import eventually

pytestmark = pytest.mark.slow

AS_THE_PROXY = {"Host": "memgov.example", "X-Forwarded-Proto": "https"}


@pytest.fixture(scope="module")
def stack():
    stack = Stack()
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
            stack.start_servers()
        migrated = stack.run("migrate")
        assert migrated.returncode == 0, migrated.stderr
        stack.key = stack.memgov("create_tenant", "acme", "--json")["api_key"]
        stack.start(*PROCESSES, "web.2")
        yield stack
    finally:
        stack.remove()


def send(stack, route, body=None, *, web="web", key=None):
    return httpx.request(
        "GET" if body is None else "POST",
        f"http://127.0.0.1:{stack.ports[web]}{route if route[0] == '/' else f'/api/v1/{route}'}",
        json=body,
        headers={"Authorization": f"Bearer {key or stack.key}", **AS_THE_PROXY},
        timeout=60,
    )


def call(stack, route, body=None, **options):
    response = send(stack, route, body, **options)
    assert response.is_success, response.text
    return response.json()


def erase(stack, subject):
    route = f"erasures/{call(stack, 'erasures', {'subject': subject})['id']}"
    eventually(lambda: call(stack, route)["state"] == "done")
    return call(stack, f"{route}/receipt")["jws"]


def found(stack, query, subject, **options):
    results = call(stack, "search", {"query": query, "subject": subject}, **options)["results"]
    return [memory["content"] for memory in results]


def verdicts(stack):
    printed = stack.run("migrate", "memgov", "doctor", "--json")
    report = json.loads(printed.stdout)
    assert printed.returncode == (0 if report["ok"] else 1)
    return {c["check"]: c["verdict"] for c in report["checks"] if c["verdict"] != "ok"}


def test_processes_that_share_no_disk_serve_erase_and_sweep(stack):
    call(stack, "memories", {"content": "Keeps quetzals", "subject": "zebedee"})
    assert found(stack, "quetzals", "zebedee", web="web.2") == ["Keeps quetzals"]
    erase(stack, "zebedee")
    assert found(stack, "quetzals", "zebedee", web="web.2") == []
    sweep = call(stack, "sweeps", {})
    eventually(lambda: call(stack, f"sweeps/{sweep['id']}")["state"] == "done")
    call(stack, "audit/checkpoint")
    assert call(stack, "audit/check", {}, web="web.2")["checkpoints"] == 1
    assert {"ledger", "checkpoints"} <= {o.key.split("/")[0] for o in stack.bucket.objects.all()}
    assert not list(stack.folder.glob("*/files"))


def test_every_line_of_every_log_is_json_without_a_name(stack):
    response = send(stack, "subjects/zebedee?quetzals=1")
    eventually(lambda: response.headers["X-Request-ID"] in stack.log("web"))
    for name in PROCESSES:
        assert all("level" in json.loads(line) for line in stack.log(name).splitlines())
        assert "zebedee" not in stack.log(name)
        assert "quetzals" not in stack.log(name)


def test_the_web_server_insists_on_tls_and_holds_no_stronger_role(stack):
    assert "no issues (0 silenced)" in stack.memgov("check", "--deploy", "--fail-level=WARNING")
    plain = httpx.get(f"http://127.0.0.1:{stack.ports['web']}/accounts/login/")
    assert plain.headers["Location"] == "https://memgov.example/accounts/login/"
    assert "max-age" in send(stack, "/accounts/login/").headers["Strict-Transport-Security"]
    environment = str(psutil.Process(stack.running["web"][0].pid).environ())
    assert stack.env["POSTGRES_APP_PASSWORD"] in environment
    assert stack.env["POSTGRES_OWNER_PASSWORD"] not in environment
    assert stack.env["POSTGRES_PASSWORD"] not in environment


def test_two_web_servers_share_one_rate_limit(stack):
    limited = {"name": "slow", "scopes": ["read"], "requests_per_minute": 15}
    key = call(stack, "keys", limited)["api_key"]
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(
            lambda web: send(stack, "usage", web=web, key=key), ["web", "web.2"] * 20
        )
        assert Counter(answer.status_code for answer in answers) == {200: 15, 429: 25}


def test_a_process_refuses_to_start_on_unsafe_settings(stack):
    for changes, cause in (
        ({"MEMGOV_SECRET_KEY": "", "REDIS_URL": ""}, "Set REDIS_URL, MEMGOV_SECRET_KEY"),
        ({"MEMGOV_SECRET_KEY": "secret"}, "50 or more random characters"),
        ({"MEMGOV_MASTER_KEY": new_master_key()}, "is not the key"),
        ({"DATABASE_URL": stack.environment("worker")[OWNER_URL]}, "bypasses row security"),
        ({"MEMGOV_S3_BUCKET": ""}, "does not see the file store"),
    ):
        result = stack.run("web", **changes)
        [line] = result.stderr.splitlines()
        assert (result.returncode, cause in line) == (1, True), line


def test_the_doctor_and_the_health_checks_report_what_is_wrong(stack):
    usual = {"backups": "warning", "language model": "skipped"}
    eventually(lambda: verdicts(stack) == usual)
    stack.stop("erasure-worker", "web.2")
    with stack.superuser() as database:
        database.execute("ALTER TABLE memories_memory NO FORCE ROW LEVEL SECURITY")
        wrong = verdicts(stack)
        database.execute("ALTER TABLE memories_memory FORCE ROW LEVEL SECURITY")
    assert wrong == {**usual, "row security": "failed", "workers": "failed"}
    assert not stack.is_healthy("erasure-worker")
    assert not stack.is_healthy("web.2")
    stack.start("erasure-worker")


def test_a_backup_from_before_every_rotation_restores_and_nobody_erased_comes_back(stack):
    for subject, content in (("ann", "Likes tea"), ("bob", "Likes rye")):
        call(stack, "memories", {"content": content, "subject": subject})
    stack.memgov("backup", "before.tar")
    stack.memgov("rotate_signing_key")
    receipt = erase(stack, "ann")
    assert stack.memgov("rotate_tenant_key", "--all", "--json")["rows"]["acme"] >= 2
    assert found(stack, "rye", "bob") == ["Likes rye"]

    stack.stop(*PROCESSES)
    old = stack.env["MEMGOV_MASTER_KEY"]
    stack.configure(MEMGOV_MASTER_KEY=new_master_key(), MEMGOV_FALLBACK_MASTER_KEYS=old)
    assert stack.memgov("rotate_master_key", "--json") == {"rewrapped": 4}
    stack.memgov("restore", "before.tar")
    stack.memgov("rotate_master_key")
    stack.configure(MEMGOV_FALLBACK_MASTER_KEYS="")
    stack.start("web")

    assert (found(stack, "tea", "ann"), found(stack, "rye", "bob")) == ([], ["Likes rye"])
    assert verify_jws(receipt, call(stack, "/.well-known/jwks.json"), kind=KIND)
    assert call(stack, "audit/check", {}).items() >= {"ok": True, "complete": True}.items()


def test_without_the_bucket_an_erasure_is_rejected_and_the_rest_keeps_working(stack):
    call(stack, "memories", {"content": "Likes gin", "subject": "cy"})
    stack.stop("s3")
    assert send(stack, "erasures", {"subject": "cy"}).status_code == 503
    assert send(stack, "audit/checkpoint").status_code == 503
    assert found(stack, "gin", "cy") == ["Likes gin"]
