"""The run: a quiet time, then the night's sweeps and erasures, with the same clients throughout."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import psycopg

from benchmarks.load import inspection
from benchmarks.load.clients import Traffic
from benchmarks.load.population import begin_night, populate
from memgov.operations.local import servers
from memgov.operations.local.folders import HomeFolders

QUIET_SHARE = 0.25
PROGRESS_SECONDS = 15
# How long jobs may stand still, once the clients have stopped, before they count as stuck.
MAX_STALL_SECONDS = 120


@dataclass
class Run:
    traffic: Traffic
    clients: int
    began: float
    quiet_until: float
    ended: float
    megabytes: list[float]
    night: inspection.Night
    database_bytes: int
    # Each must be 0.
    faults: dict[str, int]
    # Of the quiet time.
    statements: list[inspection.Statement]


def _watch(instance, database, traffic: Traffic, until: float, log) -> list[float]:
    """Read the processes' memory each second."""
    megabytes, logged_at, seen = [], time.time(), len(traffic.calls)
    while (now := time.time()) < until:
        megabytes.append(inspection.resident_megabytes(instance))
        if now - logged_at >= PROGRESS_SECONDS:
            rate = (len(traffic.calls) - seen) / (now - logged_at)
            log(
                f"{rate:.0f} requests a second, {len(traffic.errors)} refused,"
                f" {inspection.night(database).sweeps:,} sweeps done,"
                f" {len(traffic.erased)} erasures asked for, {megabytes[-1]:,.0f} MB"
            )
            logged_at, seen = now, len(traffic.calls)
        time.sleep(1)
    return megabytes


def _wait_for_jobs(database, tenants: int, log) -> None:
    last, moved_at = None, time.time()
    while time.time() - moved_at < MAX_STALL_SECONDS:
        left = inspection.jobs_in(database, "pending", "running")
        swept = inspection.night(database).sweeps
        if not left and swept == tenants:
            return
        if (left, swept) != last:
            log(f"waiting for {left:,} jobs; {swept:,} sweeps done")
            last, moved_at = (left, swept), time.time()
        time.sleep(5)


def _faults(instance, database, traffic: Traffic, processes: set) -> dict[str, int]:
    statuses = traffic.statuses()
    return {
        "Answers of 5xx, or none": statuses[5],
        "Answers of 4xx": statuses[4],
        "Deadlocks": inspection.deadlocks(database),
        "Results of another tenant or subject": len(traffic.foreign_results),
        "Rows in the wrong tenant": inspection.rows_in_the_wrong_tenant(database),
        "Acknowledged writes missing": inspection.writes_missing(database, traffic.written),
        "Deleted without a backup": inspection.deleted_without_backup(database),
        "Tenants whose usage is miscounted": inspection.tenants_miscounted(database),
        "Tenants not swept": len(traffic.customers) - inspection.night(database).sweeps,
        "Erased subjects left": inspection.subjects_left(database, traffic.erased),
        "Jobs unfinished or failed": inspection.jobs_in(database, "pending", "running", "failed"),
        "Broken audit chains": inspection.broken_chains(),
        "Processes that ended": len(processes - set(inspection.own_processes(instance))),
    }


def run(instance, *, tenants: int, memories: int, clients: int, seconds: int, log) -> Run:
    inspection.track_statements(instance)
    url = servers.superuser_url(HomeFolders.of(instance.home))
    traffic = Traffic(instance.url, populate(url, tenants=tenants, memories=memories, log=log))
    with psycopg.connect(url, autocommit=True) as database, ThreadPoolExecutor(clients + 1) as pool:
        size = inspection.one(database, "SELECT pg_database_size(current_database())")
        log("warming up")
        list(pool.map(traffic.warm_up, range(clients), [clients] * clients))
        # Each seeded subject's first profile, behind which the night's sweeps would wait.
        _wait_for_jobs(database, 0, log)
        inspection.statements(database)
        processes, began = set(inspection.own_processes(instance)), time.time()
        try:
            log("quiet: searches and writes only")
            senders = [pool.submit(traffic.mix, number) for number in range(clients)]
            megabytes = _watch(instance, database, traffic, began + seconds * QUIET_SHARE, log)
            quiet_until, statements = time.time(), inspection.statements(database)
            log("night: sweeps and erasures as well")
            begin_night(database)
            senders.append(pool.submit(traffic.erase))
            megabytes += _watch(instance, database, traffic, began + seconds, log)
        finally:
            traffic.stopped.set()
        ended = time.time()
        for sender in senders:
            sender.result()
        _wait_for_jobs(database, tenants, log)
        log("checking")
        faults = _faults(instance, database, traffic, processes)
        night = inspection.night(database)
    times = (began, quiet_until, ended)
    return Run(traffic, clients, *times, megabytes, night, size, faults, statements)
