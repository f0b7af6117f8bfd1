"""memgov, over HTTP with everything on, beside mem0 in the same run and on the same PostgreSQL.

python -m benchmarks.search PATH_TO_LOCOMO [--home DIR] [--docs docs]
"""

import argparse
import json
import re
import secrets
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import mean, median, quantiles
from typing import TYPE_CHECKING

import psutil
import psycopg
from django.db import connections

from benchmarks import locomo_data
from benchmarks.instance import Instance, attach_django
from benchmarks.locomo_data import Dataset, Record
from benchmarks.search_mem0 import VERSION, Mem0, peer_python, running_mem0
from memgov.operations.local import servers
from memgov.operations.local.folders import HomeFolders

if TYPE_CHECKING:
    from benchmarks.search_memgov import Customer

LARGE = 23_000
DELETED = 1000
TIMED_QUESTIONS = 200
TIMED_WRITES = 60
# The systems take turns, so that a busy moment on the machine slows both.
TURN = 20
CHART = "search-benchmark.svg"
RESULTS = re.compile(r"(?<=<!-- search results -->).*(?=<!-- end of search results -->)", re.S)

Answers = list[tuple[float, list[str]]]
Searcher = Callable[[Sequence[Record]], Answers]


@contextmanager
def running_memgov(home: Path | None) -> Iterator[Instance]:
    instance = Instance(home=home)
    try:
        instance.start()
        attach_django(instance)
        yield instance
        connections.close_all()
    finally:
        instance.stop() if home else instance.remove()


def in_turns(searchers: Sequence[tuple[Searcher, Sequence[Record]]]) -> list[Answers]:
    answers: list[Answers] = [[] for _ in searchers]
    for start in range(0, len(searchers[0][1]), TURN):
        for (search, questions), collected in zip(searchers, answers, strict=True):
            time.sleep(0.1)  # for the other's threads to stop spinning
            collected += search(questions[start : start + TURN])
    return answers


def p50(answers: Answers) -> float:
    return 1000 * median(seconds for seconds, _ in answers)


def p95(answers: Answers) -> float:
    return 1000 * quantiles((seconds for seconds, _ in answers), n=20)[-1]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


class Comparison:
    def __init__(self, dataset: Dataset, instance: Instance, mem0: Mem0) -> None:
        self.dataset, self.instance, self.mem0 = dataset, instance, mem0
        self.run = f"run{secrets.token_hex(3)}"
        self.rows: dict[str, tuple[float, float]] = {}
        self.table = [f"| | memgov | mem0 {VERSION} | ratio |", "| --- | --- | --- | --- |"]
        step = max(1, len(dataset.questions) // TIMED_QUESTIONS)
        timed = dataset.questions[::step][:TIMED_QUESTIONS]
        self.timed = [{**question, "subject": "one"} for question in timed]
        self.locomo = self.customer(self.run)

    def customer(self, slug: str) -> "Customer":
        from benchmarks.search_memgov import Customer  # needs Django set up

        return Customer(self.instance, slug)

    def peer(self, collection: str, method: str = "search") -> Searcher:
        return lambda questions: self.mem0.call(method, collection=collection, questions=questions)

    def report(self, title: str, memgov: float, mem0: float, *, charted: bool = True) -> None:
        if charted:
            self.rows[title] = (memgov, mem0)
        self.add_row(title, figure(memgov), figure(mem0), f"{memgov / mem0:.2f}")

    def add_row(self, title: str, memgov: str, mem0: str = "", ratio: str = "") -> None:
        self.table.append(f"| {title} | {memgov} | {mem0} | {ratio} |")
        print(self.table[-1], flush=True)

    def served_peer(self, collection: str) -> Searcher:
        return partial(self.mem0.search_over_http, collection)

    def report_search(self, among: str, ours: Answers, theirs: Answers, served: Answers) -> None:
        self.report(f"search p50 in ms, {among}", p50(ours), p50(theirs))
        self.report("the same, with mem0 behind gunicorn", p50(ours), p50(served), charted=False)
        self.report(f"search p95 in ms, {among}", p95(ours), p95(theirs), charted=False)

    def vacuum(self) -> None:
        """Do what autovacuum does within minutes of an import, for both systems."""
        for database in (servers.DATABASE, "mem0"):
            run_sql(self.instance, "VACUUM ANALYZE", database)

    def imports(self, rounds: int) -> None:
        memories, timings = self.dataset.memories, []
        for name in (*(f"{self.run}i{number}" for number in range(1, rounds)), self.run):
            # First, since mem0's start-up would otherwise share the cores with memgov's import.
            theirs = self.mem0.call("add", collection=name, memories=memories)
            customer = self.customer(name)
            timings.append((customer.import_file(memories), customer.wait_for_reading(), theirs))
        ours, reading, theirs = map(median, zip(*timings, strict=True))
        self.report("import, memories a second", len(memories) / ours, len(memories) / theirs)
        self.add_row("then rated by the worker, memories a second", figure(len(memories) / reading))

    def recall(self) -> None:
        questions = self.dataset.questions
        self.vacuum()
        searchers = (self.locomo.search, self.peer(self.run), self.served_peer(self.run))
        *both, served = in_turns([(each, questions) for each in searchers])
        ours, theirs = (
            [locomo_data.recall(q, found) for q, (_, found) in zip(questions, answers, strict=True)]
            for answers in both
        )
        self.report("recall@10 on LoCoMo", mean(ours), mean(theirs))
        size = len(self.dataset.memories) / len({question["subject"] for question in questions})
        self.report_search(f"subjects of about {round(size, -1):.0f}", *both, served)

    def deletion(self) -> None:
        turns = self.dataset.memories[:DELETED]
        timings = []
        for attempt in range(3):
            name = f"{self.run}d{attempt}"
            customer = self.customer(name)
            customer.preload([{**turn, "state": "queued", "reason": "quota"} for turn in turns])
            self.mem0.preload(name, "one", [turn["content"] for turn in turns])
            ours = customer.approve_queue()
            timings.append((ours, self.mem0.call("delete", collection=name, subject="one")))
        self.report(
            f"delete {len(turns):,}, in ms", *(1000 * median(t) for t in zip(*timings, strict=True))
        )

    def large_subject(self, size: int) -> None:
        """Compare searches of the large subject alone, which is ten times quicker to load."""
        corpus = [{**m, "subject": "one"} for m in locomo_data.recombined(self.dataset, size)]
        customer = self.customer(name := f"alone{size}")
        customer.preload(corpus)
        self.mem0.preload(name, "one", [memory["content"] for memory in corpus])
        self.vacuum()
        searchers = (customer.search, self.peer(name), self.served_peer(name))
        answers = in_turns([(each, self.timed) for each in searchers])
        self.report_search(f"one subject of {size:,}", *answers)

    def scale(self, large_size: int) -> None:
        from memgov.search.candidates import MIN_POOL

        huge_size, name = 10 * large_size, f"size{large_size}"
        corpus = [{**m, "subject": "one"} for m in locomo_data.recombined(self.dataset, huge_size)]
        large, huge = self.customer(name), self.customer(f"size{huge_size}")
        large.preload(corpus[:large_size])
        self.mem0.preload(name, "one", [memory["content"] for memory in corpus[:large_size]])
        huge.preload(corpus)
        self.vacuum()
        searchers = (large.search, self.peer(name), self.served_peer(name), huge.search)
        ours, theirs, served, grown = in_turns([(each, self.timed) for each in searchers])
        self.report_search(f"one subject of {large_size:,}", ours, theirs, served)
        growth = f"{p50(grown) / p50(ours):.1f} times that of {large_size:,}"
        self.add_row(
            f"search p50 in ms, one subject of {huge_size:,}", f"{figure(p50(grown))}, {growth}"
        )
        for size, answers in ((large_size, ours), (huge_size, grown)):
            self.add_row(
                f"first search in ms, one subject of {size:,}", figure(1000 * answers[0][0])
            )
        for size, customer in ((large_size, large), (huge_size, huge)):
            share = customer.vector_recall(self.timed[::4], MIN_POOL)
            self.add_row(f"share of the exact ten nearest found, of {size:,}", f"{share:.3f}")
        self.after_writes(large, huge, large_size)

    def after_writes(self, large: "Customer", huge: "Customer", size: int) -> None:
        turns = [
            {**question, "content": f"Noted in turn {number} of {self.run}."}
            for number, question in enumerate(self.timed[:TIMED_WRITES])
        ]
        peer = self.peer(f"size{size}", "search_after_writing")
        searchers = (large.search_after_writing, peer, huge.search_after_writing)
        ours, theirs, grown = map(p50, in_turns([(each, turns) for each in searchers]))
        title = "search p50 in ms straight after a write, one subject of"
        self.report(f"{title} {size:,}", ours, theirs, charted=False)
        self.add_row(f"{title} {10 * size:,}", figure(grown))

    def web_memory(self) -> None:
        children = psutil.Process(self.instance.process.pid).children(recursive=True)
        web = [child for child in children if "gunicorn" in " ".join(child.cmdline())]
        self.add_row(
            "largest web process, in MB", figure(max(p.memory_info().rss for p in web) / 1e6)
        )


def run_sql(instance: Instance, statement: str, database: str = servers.DATABASE) -> list[object]:
    url = servers.superuser_url(HomeFolders.of(instance.home), database)
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return list(cursor) if cursor.description else []


def publish(comparison: Comparison, docs: Path) -> None:
    draw = [peer_python(), Path(__file__).with_name("search_chart.py"), docs / CHART]
    subprocess.run(draw, input=json.dumps(comparison.rows), text=True, check=True)
    page = docs / "performance.md"
    results = "\n".join([*comparison.table, "", f"![memgov beside mem0]({CHART})"])
    page.write_text(RESULTS.sub(f"\n{results}\n", page.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="locomo10.json, or a folder of JSON Lines")
    parser.add_argument("--home", type=Path, help="keep the large subjects here for the next run")
    parser.add_argument(
        "--large", type=int, default=LARGE, help="a subject's size, and a tenth of another's"
    )
    parser.add_argument("--only", choices=["locomo", "deletion", "large", "scale"], action="append")
    parser.add_argument("--rounds", type=int, default=3, help="of the import")
    parser.add_argument(
        "--docs", type=Path, help="the folder of performance.md, to update its table and chart"
    )
    options = parser.parse_args()
    dataset, parts = locomo_data.load(options.data), options.only or ["locomo", "deletion", "scale"]
    with running_memgov(options.home) as instance:
        if not run_sql(instance, "SELECT 1 FROM pg_database WHERE datname = 'mem0'"):
            run_sql(instance, "CREATE DATABASE mem0")
        with running_mem0(servers.superuser_url(HomeFolders.of(instance.home), "mem0")) as mem0:
            comparison = Comparison(dataset, instance, mem0)
            steps = {
                "locomo": [partial(comparison.imports, options.rounds), comparison.recall],
                "large": [partial(comparison.large_subject, options.large)],
                "deletion": [comparison.deletion],
                "scale": [partial(comparison.scale, options.large)],
            }
            for part in parts:
                for step in steps[part]:
                    step()
            comparison.web_memory()
    if options.docs:
        publish(comparison, options.docs)


if __name__ == "__main__":
    main()
