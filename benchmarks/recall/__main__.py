"""Measures whether the right memories reach the prompt, beside mem0 in the same run.

python -m benchmarks.recall [--locomo LOCOMO] [--prefeval FOLDER] [--xquad FOLDER]
"""

import argparse
import csv
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from statistics import mean, median
from unittest.mock import patch

import psycopg

from benchmarks import locomo_data
from benchmarks.instance import django_on_fresh_servers
from benchmarks.locomo_data import Dataset, Record, recall
from benchmarks.search_mem0 import VERSION, Mem0, running_mem0
from memgov.operations.local import servers
from memgov.operations.local.folders import HomeFolders

CHAT_TURNS = 400
TIMED = 100
XQUAD = {"zh": "Chinese", "de": "German", "ru": "Russian"}
# mem0 has no context, so it gets as many of its results as fit the same budget.
MEM0_RESULTS = 60

Found = list[list[str]]


class Memgov:
    """A tenant with these memories, asked through the services that the API calls."""

    def __init__(self, slug: str, memories: Sequence[Record], *, rated: bool = True) -> None:
        from benchmarks.search_memgov import QUOTA, preload
        from memgov.accounts.tenants import create_tenant
        from memgov.memories.models import Memory
        from memgov.text.encoder import Encoder
        from tenants.actors import Actor
        from tenants.scope import tenant_scope

        self.actor = Actor.system(create_tenant(slug=slug, max_memories=QUOTA), "benchmark")
        with patch.object(Encoder, "encode", lru_cache(2000)(Encoder.encode)):
            preload(self.actor, memories, rated=rated)
        with tenant_scope(self.actor.tenant):
            self.names = dict(Memory.objects.values_list("pk", "external_id"))
            protected = Memory.objects.filter(protected=True)
            self.protected = set(protected.values_list("external_id", flat=True))

    def search(self, question: Record, **options: object) -> list[str]:
        from memgov.knowledge.expansion import expand_hits
        from memgov.search.pipeline import search
        from memgov.search.query import SearchQuery

        query = SearchQuery(text=question["query"], subject=question["subject"], **options)
        found = search(actor=self.actor, query=query, expand=expand_hits, record=False)
        return [self.names[memory.pk] for memory in found.memories]

    def context(self, question: Record) -> list[str]:
        from memgov.knowledge.context import build_context
        from memgov.search.query import SearchQuery

        query = SearchQuery(text=question["query"], subject=question["subject"])
        found = build_context(actor=self.actor, query=query, record=False)
        return [self.names[pk] for pk in found.memory_ids]


def in_budget(found: Found, memories: Sequence[Record]) -> Found:
    from memgov.knowledge.context import DATE_TOKENS, DEFAULT_TOKENS
    from memgov.knowledge.context_lines import estimate_tokens

    costs = {m["external_id"]: estimate_tokens(m["content"]) + DATE_TOKENS for m in memories}
    totals = [accumulate(map(costs.__getitem__, ids)) for ids in found]
    return [
        [each for each, total in zip(ids, sums, strict=True) if total <= DEFAULT_TOKENS]
        for ids, sums in zip(found, totals, strict=True)
    ]


def mean_recall(questions: Sequence[Record], found: Found, limit: int | None = None) -> float:
    return mean(recall(q, ids[:limit]) for q, ids in zip(questions, found, strict=True))


def milliseconds(functions: Sequence[Callable], questions: Sequence[Record]) -> list[float]:
    """Return each function's median time. They take turns, so that a busy moment slows all."""
    times: list[list[float]] = [[] for _ in functions]
    for question in questions:
        for function, its_times in zip(functions, times, strict=True):
            start = time.perf_counter()
            function(question)
            its_times.append(time.perf_counter() - start)
    return [1000 * median(each) for each in times]


def row(title: str, *figures: float | None) -> None:
    cells = ("" if each is None else f"{each:.3g}" for each in (*figures, None)[:2])
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def read(path: Path) -> list[Record]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


class Benchmark:
    def __init__(self, mem0: Mem0 | None) -> None:
        self.mem0 = mem0

    @contextmanager
    def beside_mem0(self, name: str, data: Dataset) -> Iterator[Found]:
        """Have mem0 answer the questions during the block. The list is filled when it ends."""

        def ask() -> Found:
            self.mem0.call("add_untimed", collection=name, memories=data.memories)
            answers = self.mem0.call(
                "search", collection=name, questions=data.questions, top_k=MEM0_RESULTS
            )
            return [ids for _, ids in answers]

        found: Found = []
        with ThreadPoolExecutor(1) as pool:
            answers = pool.submit(ask if self.mem0 else lambda: [[] for _ in data.questions])
            yield found
            found += answers.result()

    def everyday(self, folder: Path) -> None:
        needed, others = (read(folder / f"{name}.tsv") for name in ("requests", "filler"))
        memories = [
            {"external_id": str(n), "subject": each["person"], "content": each["memory"]}
            for n, each in enumerate(needed + others)
        ]
        asked = [
            {"subject": each["person"], "query": each["request"], "evidence": [str(n)]}
            for n, each in enumerate(needed + read(folder / "unrelated.tsv"))
        ]
        size = len(needed)
        with self.beside_mem0("everyday", Dataset(memories, asked)) as theirs:
            memgov = Memgov("everyday", memories)
            ours, contexts = (
                list(map(memgov.search, asked)),
                list(map(memgov.context, asked[:size])),
            )
        both, requests = (ours, theirs), asked[:size]
        in_prompt = (contexts, in_budget(theirs[:size], memories))
        owned = [
            {m["external_id"] for m in memories if m["subject"] == each["subject"]}
            for each in requests
        ]
        standing = [{"evidence": ids & memgov.protected} for ids in owned]
        row("protected memories in the context", *(mean_recall(standing, f) for f in in_prompt))
        row(
            "everyday requests: in the top ten",
            *(mean_recall(requests, f[:size], 10) for f in both),
        )
        row("everyday requests: in the context", *(mean_recall(requests, f) for f in in_prompt))
        row("everyday requests that find something", *(mean(map(bool, f[:size])) for f in both))
        row("unrelated queries that find nothing", *(1 - mean(map(bool, f[size:])) for f in both))

    def prefeval(self, folder: Path, locomo: Dataset) -> None:
        data = locomo_data.load(folder)
        for subject in sorted({memory["subject"] for memory in data.memories}):
            data.memories.extend(
                {
                    "external_id": f"{subject}/{number}",
                    "subject": subject,
                    "content": turn["content"].partition(": ")[2],
                }
                for number, turn in enumerate(locomo.memories[:CHAT_TURNS])
            )
        with self.beside_mem0("prefeval", data) as theirs:
            ours = list(map(Memgov("prefeval", data.memories).context, data.questions))
        both = (ours, in_budget(theirs, data.memories))
        row("PrefEval: in the context", *(mean_recall(data.questions, found) for found in both))

    def xquad(self, folder: Path) -> None:
        whole = locomo_data.load(folder)
        for code, language in XQUAD.items():
            memories, own = (
                [each for each in records if each["subject"] == f"xquad-{code}"]
                for records in (whole.memories, whole.questions)
            )
            asked = own + [each | {"query": each["query_en"]} for each in own]
            with self.beside_mem0(f"xquad_{code}", Dataset(memories, asked)) as theirs:
                memgov = Memgov(f"xquad-{code}", memories, rated=False)
                ours = [memgov.search(each, limit=5) for each in asked]
            for part, name in ((slice(len(own)), language), (slice(len(own), None), "English")):
                recalls = (mean_recall(own, found[part], 5) for found in (ours, theirs))
                row(f"XQuAD recall@5: {language}, asked in {name}", *recalls)
            times = milliseconds([memgov.search], own[:TIMED])
            row(f"a search in {language}, in ms", *times)

    def locomo(self, data: Dataset) -> None:
        with self.beside_mem0("locomo", data) as theirs:
            memgov = Memgov("locomo", data.memories)
            ours = list(map(memgov.search, data.questions))

        def reranked(question: Record) -> list[str]:
            return memgov.search(question, rerank=True)

        row("LoCoMo recall@10", *(mean_recall(data.questions, f, 10) for f in (ours, theirs)))
        row(
            "the same with rerank", mean_recall(data.questions, list(map(reranked, data.questions)))
        )
        timed = data.questions[:: len(data.questions) // TIMED]
        times = milliseconds([memgov.search, memgov.context, reranked], timed)
        for name, each in zip(
            ("a search", "a context", "a search with rerank"), times, strict=True
        ):
            row(f"{name} in English, in ms", each)


def mem0_database(home: HomeFolders) -> str:
    with psycopg.connect(servers.superuser_url(home, servers.DATABASE), autocommit=True) as server:
        server.execute("CREATE DATABASE mem0")
    return servers.superuser_url(home, "mem0")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=Path, default=Path(__file__).parent)
    parser.add_argument("--locomo", type=Path, help="locomo10.json, or a folder of JSON Lines")
    parser.add_argument("--prefeval", type=Path, help="a folder of JSON Lines; needs --locomo")
    parser.add_argument("--xquad", type=Path, help="a folder of JSON Lines")
    parser.add_argument("--no-mem0", action="store_true", help="then ignore its column")
    options = parser.parse_args()
    if options.prefeval and not options.locomo:
        parser.error("--prefeval needs --locomo, whose turns are the unrelated chat")
    with (
        django_on_fresh_servers() as home,
        nullcontext() if options.no_mem0 else running_mem0(mem0_database(home)) as mem0,
    ):
        print(f"| | memgov | mem0 {VERSION} |\n| --- | --- | --- |")
        benchmark = Benchmark(mem0)
        benchmark.everyday(options.requests)
        if options.prefeval:
            benchmark.prefeval(options.prefeval, locomo_data.load(options.locomo))
        if options.xquad:
            benchmark.xquad(options.xquad)
        if options.locomo:
            benchmark.locomo(locomo_data.load(options.locomo))


if __name__ == "__main__":
    main()
