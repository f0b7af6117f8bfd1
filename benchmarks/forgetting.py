"""What forgetting costs in recall@10 on LoCoMo. benchmarks/README.md gives the method.

    python -m benchmarks.forgetting PATH [--seeds 0] [--only feedback:memgov:30 zipf] [--save FILE]

Each run is printed as it ends. With --save, a command that was stopped goes on where it was.
"""

import argparse
import gc
import json
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import psycopg
from django.db import connection

from benchmarks import locomo_data
from benchmarks.instance import django_on_fresh_servers
from memgov.operations.local import servers


class Run(NamedTuple):
    part: str
    strategy: str
    percent: int = 100

    def __str__(self):
        return ":".join(map(str, self))


ON_DISK = [Run("feedback", "everything"), *(Run("feedback", "memgov", n) for n in (58, 30))]
RUNS = [
    *ON_DISK,
    Run("feedback", "lru", 30),
    Run("silent", "memgov", 30),
    Run("silent", "importance", 30),
    Run("silent", "gamma0", 30),
    Run("zipf", "everything"),
    Run("zipf", "memgov", 30),
    Run("zipf", "lru", 30),
    Run("feedback", "tuned", 30),
    Run("zipf", "tuned", 30),
    Run("feedback", "lru", 58),
    Run("silent", "memgov", 58),
    Run("silent", "importance", 58),
]

WITHOUT_FREQUENCY = {"alpha": 0.7, "beta": 0.3, "gamma": 0}

_BYTES = """
SELECT sum(pg_total_relation_size(oid)) FILTER (WHERE relname NOT LIKE 'audit%')::bigint,
    sum(pg_total_relation_size(oid))::bigint
FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
"""


class Benchmark:
    def __init__(self, layout, dataset, seeds, file):
        from benchmarks import forgetting_story

        forgetting_story.cache_text_analysis()
        self.stories, self.simulation = (
            forgetting_story.stories(dataset),
            forgetting_story.Simulation,
        )
        self.layout, self.seeds, self.file, self.simulations = layout, seeds, file, {}
        self.saved = json.loads(file.read_text()) if file and file.exists() else {}

    def _once(self, name, measure):
        key = f"{name}, seeds {self.seeds}"
        if key not in self.saved:
            self.saved[key] = measure()
            if self.file:
                self.file.write_text(json.dumps(self.saved, indent=1))
        return self.saved[key]

    def _simulate(self, run, story, changes=None):
        key = (run, story.subject)
        if key not in self.simulations:
            strategy = "memgov" if run.strategy in ("tuned", "gamma0") else run.strategy
            simulation = self.simulation(
                story, strategy, run.percent / 100, run.part != "silent", changes or {}
            )
            self.simulations[key] = simulation.run(self.seeds, repeats=run.part == "zipf")
        return self.simulations[key]

    def _proposal(self, part, story):
        """Tune on another pair's history, so that the tuning has seen none of these questions."""
        other = self.stories[self.stories.index(story) - 1]
        proposal = self._once(
            f"{part}, proposed from {other.subject}",
            lambda: self._simulate(Run(part, "everything"), other).tune(),
        )
        print(f"  proposed from {other.subject}: {proposal or 'no change'}", flush=True)
        return proposal

    def _outcome(self, run, story):
        changes = self._proposal(run.part, story) if run.strategy == "tuned" else None
        if run.strategy == "gamma0":
            changes = WITHOUT_FREQUENCY
        if changes == {}:
            run = run._replace(strategy="memgov")

        def measure():
            simulation = self._simulate(run, story, changes)
            return {
                "found": [sum(simulation.recalls[seed]) for seed in self.seeds],
                "kept": simulation.kept(),
            }

        return self._once(f"{run}, {story.subject}", measure)

    def _bytes(self):
        with psycopg.connect(servers.superuser_url(self.layout), autocommit=True) as database:
            database.execute("VACUUM (FULL, ANALYZE)")
            return database.execute(_BYTES).fetchone()

    def _growth(self, run):
        """Return the growth in megabytes per seed, including indexes and unpurged backups."""
        before = self._bytes()
        for story in self.stories:
            self._simulate(run, story)
        sizes = zip(self._bytes(), before, strict=True)
        return [(now - then) / 10**6 / len(self.seeds) for now, then in sizes]

    def report(self, run):
        disk = ""
        if run in ON_DISK:
            stores, whole = self._once(f"{run}, on disk", lambda: self._growth(run))
            disk = f"; {stores:.1f} MB on disk, {whole:.1f} with the audit trail"
        outcomes = [self._outcome(run, story) for story in self.stories]
        asked = sum(len(story.questions) for story in self.stories)
        found = zip(*(outcome["found"] for outcome in outcomes), strict=True)
        recalls = [sum(of_seed) / asked for of_seed in found]
        kept = sum(each["kept"] for each in outcomes) / sum(story.size for story in self.stories)
        spread = f"seeds {min(recalls):.4f} to {max(recalls):.4f}"
        print(f"{run!s:25}{mean(recalls):.4f} ({spread}), kept {kept:.1%}{disk}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="locomo10.json, or a folder of JSON Lines")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument(
        "--only", nargs="+", default=[""], help="runs whose names hold one of these"
    )
    parser.add_argument("--save", type=Path, help="results so far; delete it when the code changes")
    options = parser.parse_args()
    runs = [run for run in RUNS if any(wanted in str(run) for wanted in options.only)]
    if not runs:
        parser.error(f"--only matches none of: {' '.join(map(str, RUNS))}")
    dataset = locomo_data.load(options.path)
    with django_on_fresh_servers() as layout:
        connection.cursor().execute("SET synchronous_commit = off")
        benchmark = Benchmark(layout, dataset, options.seeds, options.save)
        gc.freeze()
        for run in runs:
            benchmark.report(run)


if __name__ == "__main__":
    main()
