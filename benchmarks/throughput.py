"""The load mix against this checkout and another, in turns, so that both meet the same noise.

    git worktree add ../released f0110bc
    python -m benchmarks.throughput ../released [--tenants 1000] [--memories N] [--turns 6]

Each checkout seeds and serves with its own code. The one whose turn it is not is stopped.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.instance import django_without_servers
from tests.instances import INSTANCE_SETTINGS, ROOT

# Runs in either checkout, so it uses only what both have.
_SERVE = """
import django, inspect, json, os, sys
from benchmarks.instance import Instance

with Instance() as instance:
    os.environ.update(MEMGOV_HOME=str(instance.home), DJANGO_SETTINGS_MODULE="memgov.settings")
    django.setup()
    from benchmarks.load.population import populate
    import psycopg

    owner = psycopg.conninfo.conninfo_to_dict(instance.configuration["DATABASE_URL"])
    password = json.loads((instance.home / "servers.json").read_text())["superuser_password"]
    url = psycopg.conninfo.make_conninfo(**owner | {"user": "postgres", "password": password})
    log = {list(inspect.signature(populate).parameters)[-1]: lambda message: None}
    customers = populate(url, tenants=int(sys.argv[1]), memories=int(sys.argv[2]), **log)
    print(json.dumps([instance.url, instance.process.pid, [*map(vars, customers)]]), flush=True)
    sys.stdin.read()
"""
SINGLE_REQUESTS = 25


class Side:
    """One checkout's running instance, and what was measured of it."""

    def __init__(self, server: subprocess.Popen[str]) -> None:
        from benchmarks.load.clients import Traffic
        from benchmarks.load.population import Customer

        url, pid, customers = json.loads(server.stdout.readline())
        self.traffic = Traffic(url, [Customer(**each) for each in customers])
        self.leader = psutil.Process(pid)
        self.times: dict[str, list[float]] = defaultdict(list)
        self.seconds = self.cpu_seconds = 0.0

    def _each_process(self, method: str) -> list:
        results = []
        for process in (self.leader, *self.leader.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                results.append(getattr(process, method)())
        return results

    def pause(self) -> None:
        self._each_process("suspend")

    def resume(self) -> None:
        self._each_process("resume")

    def _cpu(self) -> float:
        return sum(sum(times[:4]) for times in self._each_process("cpu_times"))

    @contextmanager
    def turn(self, label: str) -> Iterator[None]:
        self.resume()
        self.traffic.calls.clear()
        yield
        self.pause()
        for call in self.traffic.calls:
            self.times[f"{label} {call.kind}"].append(1000 * call.seconds)

    def warm_up(self, clients: int) -> None:
        with self.turn("warm-up"), ThreadPoolExecutor(clients) as pool:
            list(pool.map(self.traffic.warm_up, range(clients), [clients] * clients))

    def load(self, turn: int, clients: int, seconds: float) -> None:
        with self.turn("loaded"):
            self.traffic.stopped.clear()
            began, cpu = time.monotonic(), self._cpu()
            with ThreadPoolExecutor(clients) as pool:
                for number in range(clients):
                    pool.submit(self.traffic.mix, turn * clients + number)
                time.sleep(seconds)
                self.traffic.stopped.set()
            self.seconds += time.monotonic() - began
            self.cpu_seconds += self._cpu() - cpu

    def one_at_a_time(self, turn: int) -> None:
        traffic, rng = self.traffic, random.Random(-turn - 1000)
        with self.turn("alone"), traffic.connect() as connection:
            for send in (traffic.search, traffic.write):
                for _ in range(SINGLE_REQUESTS):
                    send(connection, traffic.customers[-1], "user-1", rng)

    def figures(self) -> dict[str, float]:
        times = self.times
        count = len(times["loaded search"]) + len(times["loaded memories"])
        return {
            "requests a second": count / self.seconds,
            "CPU for each request, in ms": 1000 * self.cpu_seconds / count,
            "cores that the server got": self.cpu_seconds / self.seconds,
            "search p95, in ms": np.percentile(times["loaded search"], 95),
            "write p95, in ms": np.percentile(times["loaded memories"], 95),
            "one client: search p50, in ms": np.median(times["alone search"]),
            "one client: write p50, in ms": np.median(times["alone memories"]),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the checkout to compare with")
    parser.add_argument("--tenants", type=int, default=1000)
    parser.add_argument("--memories", type=int, help="in all (default: 1,000 for each tenant)")
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--turns", type=int, default=6)
    parser.add_argument("--seconds", type=float, default=10, help="of each turn")
    options = parser.parse_args()
    sizes = [str(options.tenants), str(options.memories or 1000 * options.tenants)]
    for name in INSTANCE_SETTINGS:
        os.environ.pop(name, None)
    with ExitStack() as stack:
        servers = []
        for checkout in (ROOT, options.other.resolve()):
            environment = os.environ | {"PYTHONPATH": str(checkout), "PYTHONDONTWRITEBYTECODE": "1"}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            command = [sys.executable, "-c", _SERVE, *sizes]
            server = subprocess.Popen(command, cwd=checkout, env=environment, **pipes)
            servers.append(stack.enter_context(server))
        stack.enter_context(django_without_servers())
        sides = list(map(Side, servers))
        for side in sides:
            stack.callback(side.resume)
            side.pause()
        for side in sides:
            side.warm_up(options.clients)
        for turn in range(options.turns):
            for side in sides[:: 1 if turn % 2 else -1]:
                side.load(turn, options.clients, options.seconds)
                side.one_at_a_time(turn)
    print("| | this checkout | the other | ratio |\n| --- | --- | --- | --- |")
    ours, theirs = (side.figures() for side in sides)
    for name, figure in ours.items():
        print(f"| {name} | {figure:,.1f} | {theirs[name]:,.1f} | {figure / theirs[name]:.2f} |")
    if errors := [error for side in sides for error in side.traffic.errors]:
        sys.exit(f"{len(errors)} requests failed, such as {errors[0]}")


if __name__ == "__main__":
    main()
