"""No tenant takes all threads, connections or workers, and nothing waits without a limit."""

import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
from django.db import connection
from django.test import Client
from onnxruntime import InferenceSession
from psycopg.pq import TransactionStatus

from memgov import capacity
from memgov.core import fairness
from memgov.core.errors import BusyError
from memgov.core.fairness import Lane, Scheduler
from memgov.core.jobs import runner
from memgov.core.jobs.models import Job
from memgov.ingest.imports.importer import import_memories
from memgov.ingest.imports.records import Record
from memgov.operations.local import servers as local_servers
from memgov.search.embedding.local import LocalModel
from memgov.text.encoder import Encoder
from tests.operations.local.support import eventually

FLOOD, QUIET = Lane("flood", 1), Lane("quiet", 1)


def enter(scheduler, lane):
    return scheduler.move(scheduler.acquire(), lane)


def test_a_full_lane_waits_without_a_slot_and_is_refused_before_the_threads_run_out():
    scheduler = Scheduler("ab", threads=6)
    first = enter(scheduler, FLOOD)
    with ThreadPoolExecutor(2) as pool:
        waiting = []
        for count in (1, 2):
            waiting.append(pool.submit(enter, scheduler, FLOOD))
            eventually(lambda count=count: len(scheduler._waiting) == count)
        refused = scheduler.acquire()
        with pytest.raises(BusyError):
            scheduler.move(refused, FLOOD)
        scheduler.release(refused, scheduler.unknown)
        assert enter(scheduler, QUIET) != first
        for waiter in waiting:
            assert not waiter.done()
            scheduler.release(first, FLOOD)
            assert waiter.result() == first


def test_a_wait_that_is_too_long_ends_and_loses_no_slot(monkeypatch):
    monkeypatch.setattr(fairness, "MAX_WAIT_SECONDS", 0)
    scheduler = Scheduler("ab", threads=6)
    first = enter(scheduler, FLOOD)
    assert enter(scheduler, FLOOD) is None
    assert {first, enter(scheduler, QUIET)} == set("ab")


@pytest.mark.parametrize(
    ("files", "limited"),
    [
        ({"cpu.max": "50000 100000", "memory.max": "500000000"}, True),
        ({"cpu.max": "max 100000", "memory.max": "max"}, False),
        ({}, False),
    ],
)
def test_a_containers_limits_count(tmp_path, monkeypatch, files, limited):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(capacity, "CGROUP", tmp_path)
    monkeypatch.setattr(capacity.os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    assert capacity.cores.__wrapped__() == (1 if limited else 3)
    assert (capacity.memory_bytes() == 500_000_000) == limited


@contextmanager
def holding(servers, statement):
    with psycopg.connect(local_servers.superuser_url(servers)) as holder:
        holder.execute(statement)
        yield


LOCK_ACME = "SELECT FROM tenants_tenant WHERE slug = 'acme' FOR NO KEY UPDATE"


def test_a_lock_or_a_statement_that_takes_too_long_gives_503(acme, outsider, servers, settings):
    settings.MEMGOV_LOCK_TIMEOUT = 0.05
    with holding(servers, LOCK_ACME):
        refused = acme.request("POST", "/memories", {"content": "Likes tea"})
        assert acme.found("tea") == []
        outsider.remember("Likes tea")
    assert (refused.status_code, refused.json()["code"]) == (503, "busy")
    assert refused["Retry-After"]
    assert acme.all("/memories") == []

    settings.MEMGOV_LOCK_TIMEOUT, settings.MEMGOV_STATEMENT_TIMEOUT = 60, 0.2
    browser = Client()
    browser.force_login(acme.member("ada@example.com", "owner"))
    with holding(servers, "LOCK memories_memory"):
        assert acme.get("/memories", 503)["code"] == "busy"
        page = browser.get("/t/acme/memories/")
    assert (page.status_code, page["Retry-After"]) == (503, "5")


def test_a_job_outlasts_a_lock_that_is_held_too_long(acme, servers, settings):
    settings.MEMGOV_LOCK_TIMEOUT = 0.02
    sweep = acme.post("/sweeps")
    with holding(servers, LOCK_ACME):
        for _ in range(5):
            runner.run_job(Job.objects.get().pk)
    assert acme.sweep()["id"] == sweep["id"]


def test_a_tenant_gets_one_worker_at_a_time_and_its_other_jobs_follow(acme, outsider, monkeypatch):
    first, second, theirs = (
        Job.objects.create(tenant=each.tenant, kind="noting") for each in (acme, acme, outsider)
    )
    ran, sent = [], []

    def as_another_worker():
        for job in (second, theirs):
            runner.run_job(job.pk)
        connection.close()

    def step(job):
        if job == first:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(as_another_worker).result()
        ran.append(job)
        return True

    monkeypatch.setitem(runner._kinds, "noting", runner.JobKind("noting", step))
    monkeypatch.setattr(runner, "_send", sent.append)
    runner.run_job(first.pk)
    assert (ran, sent) == ([theirs, first], [second])
    assert sent[0].attempts == 0


def test_models_run_outside_any_transaction(acme, monkeypatch):
    memory = acme.remember("I work at Alder", subject="ada")
    bound = acme.with_key(subject="ada")
    database, states = connection.connection, []
    for model, name in ((Encoder, "encode"), (LocalModel, "embed")):

        def noting(*arguments, run=getattr(model, name)):  # noqa: B008
            states.append(database.info.transaction_status)
            return run(*arguments)

        monkeypatch.setattr(model, name, noting)
    chat = [{"role": "user", "content": "I swim every Wednesday"}]
    update = {"memories": [{"memory_id": memory["id"], "text": text} for text in ("Up", "Down")]}
    for request in (
        lambda: bound.remember("I work at Birch"),
        lambda: acme.search("employer", subject="ada"),
        lambda: acme.post("/extract", subject="ada", messages=chat),
        lambda: acme.patch(f"/memories/{memory['id']}", content="I work at Cedar"),
        lambda: acme.patch(f"/memories/{memory['id']}", content="I have gout and my PIN is 4821"),
        lambda: acme.patch(f"/memories/{memory['id']}", attribute="bank"),
        lambda: acme.post(f"/memories/{memory['id']}/rollback", version=1),
        lambda: acme.call("PUT", "http://testserver/mem0/v1/batch/", update),
    ):
        request()
        assert set(states) == {TransactionStatus.IDLE}
        states.clear()


def test_a_dry_run_locks_no_row_and_sees_the_tenants_memories(acme, servers, settings):
    acme.remember("Likes tea", subject="ada")
    settings.MEMGOV_LOCK_TIMEOUT = 1
    rows = [("Likes tea", "ada"), ("Keeps bees", "bo"), ("Keeps bees.", "bo")]
    records = [Record(n, {"content": c, "subject": s}, []) for n, (c, s) in enumerate(rows)]

    def write():
        acme.remember("Keeps bees", subject="bo")
        connection.close()

    def meanwhile(record, result):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(write).result()

    report = import_memories(actor=acme.actor, records=records, dry_run=True, on_result=meanwhile)
    assert (report.created, report.reinforced + report.skipped, report.errors) == (1, 2, [])
    assert acme.get("/usage")["memories"] == 2
    assert acme.events(action="import.finished") == []


def test_a_writes_models_give_way_and_a_searchs_do_not(acme, monkeypatch):
    levels, run = [], InferenceSession.run

    def noting(session, *arguments):
        levels.append(os.nice(0))
        return run(session, *arguments)

    monkeypatch.setattr(InferenceSession, "run", noting)
    usual, code = os.nice(0), secrets.randbelow(10**9)
    acme.remember(f"I have asthma, and my order was {code}", subject="ada")
    assert set(levels) == {min(19, usual + capacity.NICENESS)}
    levels.clear()
    acme.search(f"what was in order {code}?", subject="ada")
    assert levels == [usual]
