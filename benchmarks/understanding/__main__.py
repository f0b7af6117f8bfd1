"""Measures what memgov makes of casual chat, by language, through /extract of a real instance.

python -m benchmarks.understanding [--prefeval FOLDER] [--locomo LOCOMO] [--hard]
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psutil

from benchmarks.instance import Instance
from tests.instances import eventually

HERE = Path(__file__).parent
ROWS = (
    *("must-keep facts stored", "must-keep facts protected", "trivia protected", "chatter stored"),
    *("must-keep facts that a sweep deletes", "trivia that a sweep deletes", "updates noticed"),
    *("repeats merged", "both hold: merged or superseded", "both hold: asked about"),
    *("asked to forget: deleted", "asked to forget: deleted or flagged"),
    *("not asked to forget: deleted", "not asked to forget: flagged"),
    *("secrets in an unrelated context", "secrets given when asked for", "other values masked"),
)

# For each row of the table and each language, whether it applied to each example.
results: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))


def note(row: str, language: str, applies: object) -> None:
    for column in ("all", language):
        results[row][column].append(bool(applies))


def read(name: str) -> list[dict[str, str]]:
    with (HERE / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


class Tenant:
    def __init__(self, instance: Instance, slug: str, quota: int = 10_000) -> None:
        key = instance.run_json("create_tenant", slug, "--max-memories", str(quota))["api_key"]
        headers = {"Authorization": f"Bearer {key}"}
        self.http = httpx.Client(base_url=f"{instance.url}/api/v1/", headers=headers, timeout=120)

    def call(self, route: str, body: dict | None = None) -> dict:
        method = "GET" if body is None else "POST"
        while (response := self.http.request(method, route, json=body)).status_code == 429:
            time.sleep(1)
        return response.raise_for_status().json()

    def extract(self, subject: str, text: str, days_ago: int = 0) -> dict:
        at = (datetime.now(UTC) - timedelta(days_ago)).isoformat()
        messages = [{"role": "user", "content": text}]
        return self.call("extract", {"subject": subject, "messages": messages, "created_at": at})


def measure_messages(instance: Instance) -> None:
    rows, tenant = read("messages.tsv"), Tenant(instance, "messages")
    kept = []
    for number, row in enumerate(rows):
        memories = tenant.extract(f"s{number}", row["text"], days_ago=60)["results"]
        facts = [m for m in memories if row["key"].casefold() in m["content"].casefold()]
        kept.append(facts if row["label"] == "must" else memories)
        if row["label"] == "must":
            note("must-keep facts stored", row["language"], facts)
            note("must-keep facts protected", row["language"], any(m["protected"] for m in facts))
        elif row["label"] == "trivia":
            note("trivia protected", row["language"], any(m["protected"] for m in memories))
        elif row["label"] == "chatter":
            note("chatter stored", row["language"], memories)

    used = tenant.call("usage")["memories"]
    shrink = f"from tenants.models import Tenant; Tenant.objects.update(memory_quota={used})"
    instance.run("shell", "-c", shrink)
    sweep = tenant.call("sweeps", {})["id"]
    eventually(lambda: tenant.call(f"sweeps/{sweep}")["state"] == "done")
    for row, memories in zip(rows, kept, strict=True):
        name = {"must": "must-keep facts", "trivia": "trivia"}.get(row["label"])
        if name and memories:
            gone = all(tenant.http.get(f"memories/{m['id']}").status_code == 404 for m in memories)
            note(f"{name} that a sweep deletes", row["language"], gone)


def measure_pairs(instance: Instance) -> None:
    tenant = Tenant(instance, "pairs")
    for number, row in enumerate(read("pairs.tsv")):
        first = tenant.extract(f"s{number}", row["earlier"], days_ago=30)["results"]
        answer = tenant.extract(f"s{number}", row["later"])
        merged = {m["id"] for m in first} & {m["id"] for m in answer["results"]}
        # "Forget that I live in Ghent, I live in Oslo" replaces the fact by deleting it.
        superseded = answer["forgotten"] or any(
            tenant.call(f"memories/{m['id']}")["reason"] == "superseded" for m in first
        )
        if row["label"] == "repeat":
            note("repeats merged", row["language"], merged)
        elif row["label"] == "update":
            note("updates noticed", row["language"], superseded or answer["conflicts"])
        else:
            note("both hold: merged or superseded", row["language"], merged or superseded)
            note("both hold: asked about", row["language"], answer["conflicts"])


def measure_forgetting(instance: Instance, file: str) -> None:
    tenant = Tenant(instance, "forgetting")
    for number, row in enumerate(read(file)):
        named, *others = (
            tenant.call("memories", {"subject": f"s{number}", "content": text})["id"]
            for text in (row["named"], *row["others"].split(" | "))
        )
        answer, language = tenant.extract(f"s{number}", row["request"]), row["language"]
        deleted, flagged = answer["forgotten"], answer["flagged"]
        note("asked to forget: deleted", language, named in deleted)
        note("asked to forget: deleted or flagged", language, named in deleted + flagged)
        for other in others:
            note("not asked to forget: deleted", language, other in deleted)
            note("not asked to forget: flagged", language, other in flagged)


def measure_secrets(instance: Instance, file: str) -> None:
    """Protect each memory, so that only masking can keep its value out of a context."""
    tenant = Tenant(instance, "secrets")
    for number, row in enumerate(read(file)):
        subject, language = {"subject": f"s{number}"}, row["language"]
        tenant.call("memories", subject | {"content": row["memory"], "protected": True})
        is_shown = row["value"] in tenant.call("context", subject | {"query": "a joke"})["text"]
        if row["query"] == "-":
            note("other values masked", language, not is_shown)
        else:
            note("secrets in an unrelated context", language, is_shown)
            text = tenant.call("context", subject | {"query": row["query"]})["text"]
            note("secrets given when asked for", language, row["value"] in text)


def print_table() -> None:
    rows = [row for row in ROWS if row in results]
    columns = list(results[rows[0]])
    print(f"| | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for row in rows:
        every = results[row]["all"]
        shares = (results[row].get(language) for language in columns[1:])
        cells = [f"{statistics.mean(each):.0%}" if each else "" for each in shares]
        print(f"| {row} | {statistics.mean(every):.1%} of {len(every)} | {' | '.join(cells)} |")


def measure_prefeval(instance: Instance, folder: Path) -> None:
    tenant, lines = Tenant(instance, "prefeval"), (folder / "memories.jsonl").read_text("utf-8")
    texts = [json.loads(line)["content"] for line in lines.splitlines()]
    dropped = sum(not tenant.extract(f"s{n}", text)["results"] for n, text in enumerate(texts))
    print(f"PrefEval: extraction drops {dropped} of {len(texts)} stated preferences.")


def measure_cost(instance: Instance) -> None:
    """Time single writes to one subject, which is compared with more memories each time."""
    tenant, times = Tenant(instance, "cost"), []
    for row in read("messages.tsv")[:300]:
        start = time.perf_counter()
        tenant.call("memories", {"content": row["text"], "subject": "one"})
        times.append(time.perf_counter() - start)
    children = psutil.Process(instance.process.pid).children(recursive=True)
    size = max(each.memory_info().rss for each in children if "gunicorn" in each.cmdline())
    median = statistics.median(times) * 1000
    print(f"A write takes {median:.1f} ms at the median. A web process has {size / 2**20:.0f} MB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefeval", type=Path, help="a folder with its memories.jsonl")
    parser.add_argument("--locomo", help="also run `benchmarks.forgetting` with room for 30%%")
    parser.add_argument("--hard", action="store_true", help="use the harder development sets")
    options = parser.parse_args()
    with Instance() as running:
        if not options.hard:
            measure_messages(running)
            measure_pairs(running)
        measure_forgetting(running, "hard_forgetting.tsv" if options.hard else "forgetting.tsv")
        measure_secrets(running, "hard_secrets.tsv" if options.hard else "secrets.tsv")
        print_table()
        if options.prefeval:
            measure_prefeval(running, options.prefeval)
        measure_cost(running)
    if options.locomo:
        forgetting = [sys.executable, "-m", "benchmarks.forgetting", options.locomo]
        subprocess.run(
            [*forgetting, "--only", "feedback:everything", "feedback:memgov:30"], check=True
        )
