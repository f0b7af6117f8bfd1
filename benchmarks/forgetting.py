"""What forgetting costs in recall@10 on LoCoMo. docs/lab.md gives the method.

    python -m benchmarks.forgetting PATH [--seeds 0 1 2 3 4] [--parts feedback silent zipf disk]

Each run is printed as it ends, and the means follow. A run of five pairs of speakers takes about
a minute, and a seed has 14. Commands with different seeds or parts can run side by side.
"""

import argparse
import gc
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import psycopg
from django.db import connection

from benchmarks import locomo_data
from benchmarks.instance import django_on_fresh_servers
from memgov.embedded import postgres


class Run(NamedTuple):
    keeper: str
    share: float = 1.0


PARTS = {
    "feedback": [
        Run("everything"),
        Run("memgov", 0.58),
        Run("memgov", 0.3),
        Run("lru", 0.3),
        Run("lru", 0.58),
        Run("tuned", 0.3),
    ],
    "silent": [Run(keeper, share) for share in (0.3, 0.58) for keeper in ("memgov", "importance")],
    "zipf": [Run("everything"), Run("memgov", 0.3), Run("lru", 0.3), Run("tuned", 0.3)],
}

_BYTES = """
SELECT sum(pg_total_relation_size(oid)) FILTER (WHERE relname NOT LIKE 'audit%'),
    sum(pg_total_relation_size(oid))
FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
"""


class Benchmark:
    def __init__(self, layout, dataset):
        from benchmarks import forgetting_story

        forgetting_story.embed_each_text_once()
        self.stories, self.life = forgetting_story.stories(dataset), forgetting_story.Life
        self.layout, self.lived = layout, {}

    def live(self, part, run, seed, place):
        key = (part, run, seed, place % len(self.stories))
        if key not in self.lived:
            story, keeper, changes = self.stories[place], run.keeper, {}
            if keeper == "tuned":
                # On another pair's history, so that the tuning has seen none of these questions.
                keeper, changes = (
                    "memgov",
                    self.live(part, Run("everything"), seed, place - 1).tune(),
                )
                print(f"  proposed for {story.subject}: {changes or 'no change'}", flush=True)
                if not changes:
                    return self.live(part, Run(keeper, run.share), seed, place)
            life = self.life(story, keeper, run.share, part != "silent", changes)
            self.lived[key] = life.live(story.asking(seed, repeats=part == "zipf"))
        return self.lived[key]

    def measure(self, part, run, seed):
        """Recall@10, and the share of the turns that is kept at the end."""
        lives = [self.live(part, run, seed, place) for place in range(len(self.stories))]
        kept = sum(life.tenant.memory_count for life in lives) / sum(x.story.size for x in lives)
        return mean(recall for life in lives for recall in life.recalls), kept

    def _bytes(self):
        with psycopg.connect(postgres.superuser_url(self.layout), autocommit=True) as database:
            database.execute("VACUUM (FULL, ANALYZE)")
            return database.execute(_BYTES).fetchone()

    def measure_disk(self, seed):
        """How much the files grow, indexes and backups that are not yet purged included."""
        before = self._bytes()
        for run in PARTS["feedback"][:3]:
            self.measure("feedback", run, seed)
            after = self._bytes()
            stores, whole = ((now - then) / 10**6 for now, then in zip(after, before, strict=True))
            print(
                f"{label('disk', run)} {stores:.1f} MB, {whole:.1f} with the audit trail",
                flush=True,
            )
            before = after


def label(part, run):
    return f"{part:9}{run.keeper:11}room {run.share:4.0%} "


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="locomo10.json, or a folder of JSON Lines")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--parts", nargs="+", choices=[*PARTS, "disk"], default=[*PARTS, "disk"])
    parser.add_argument("--keepers", nargs="+", help="only these, such as: memgov lru")
    options, results = parser.parse_args(), defaultdict(list)
    runs = [(part, run) for part in options.parts for run in PARTS.get(part, ())]
    with django_on_fresh_servers() as layout:
        connection.cursor().execute("SET synchronous_commit = off")
        benchmark = Benchmark(layout, locomo_data.load(options.path))
        gc.freeze()
        if "disk" in options.parts:
            benchmark.measure_disk(options.seeds[0])
        for seed in options.seeds:
            for part, run in runs:
                if not options.keepers or run.keeper in options.keepers:
                    recall, kept = benchmark.measure(part, run, seed)
                    results[part, run].append((recall, kept))
                    print(
                        f"{label(part, run)} seed {seed}: {recall:.4f}, kept {kept:.1%}", flush=True
                    )
    for (part, run), measured in results.items():
        recalls, kept = zip(*measured, strict=True)
        print(f"{label(part, run)} mean: {mean(recalls):.4f}, kept {mean(kept):.1%}")


if __name__ == "__main__":
    main()
