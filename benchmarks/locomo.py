"""What each ranking signal adds on LoCoMo, and whether weights hold on conversations left out.

python -m benchmarks.locomo PATH_TO_LOCOMO
"""

import argparse
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import locomo_data
from benchmarks.instance import django_on_fresh_servers
from benchmarks.locomo_data import Dataset, Record

WITHOUT = {
    "nothing": {},
    "words": {"WORDS": 0, "MEANING_SHIFT": 0},
    "meaning": {"MEANING": 0, "MEANING_SHIFT": 0},
    "neighbours": {"NEIGHBOUR": 0, "ANSWER": 0, "TWO_TURNS_AWAY": 0},
    "conversation": {"CONVERSATION": 0},
    "speaker": {"NAMED_SPEAKER": 1},
    "date": {"NAMED_PERIOD": 1},
    "value": {"VALUE": 0},
    "floor": {"floor": lambda size, parsed: 0},
}
GRID = [
    {"WORDS": words, "MEANING": 1 - words, "NEIGHBOUR": near, "ANSWER": 1.5 * near}
    | {"NAMED_SPEAKER": named, "NAMED_PERIOD": named}
    for words, near, named in product((0.5, 0.7, 0.85), (0.3, 0.5, 0.65), (1.25, 1.5, 2))
]


class WeightedSearch:
    """Runs the searches under other weights. Each query is embedded once."""

    def __init__(self, dataset: Dataset) -> None:
        from benchmarks.search_memgov import QUOTA, preload
        from memgov.accounts.tenants import create_tenant
        from memgov.memories.models import Memory
        from tenants.actors import Actor
        from tenants.keyring import check_master_key
        from tenants.scope import tenant_scope

        check_master_key()
        self._actor = Actor.system(create_tenant(slug="locomo", max_memories=QUOTA), "benchmark")
        preload(self._actor, dataset.memories, rated=True)
        with tenant_scope(self._actor.tenant):
            self._names = dict(Memory.objects.values_list("pk", "external_id"))
        self._questions, self._read = dataset.questions, {}

    def recalls(self, weights: dict[str, Any]) -> Any:
        from memgov.search import pipeline, ranking
        from memgov.search.query import SearchQuery, parse_query

        def read_once(text: str, *context: Any) -> Any:
            if text not in self._read:
                self._read[text] = parse_query(text, *context)
            return self._read[text]

        def found(question: Record) -> list[str]:
            query = SearchQuery(text=question["query"], subject=question["subject"])
            result = pipeline.search(actor=self._actor, query=query, expand=None, record=False)
            return [self._names[memory.pk] for memory in result.memories]

        with patch.dict(vars(ranking), weights), patch.object(pipeline, "parse_query", read_once):
            return np.array([locomo_data.recall(each, found(each)) for each in self._questions])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="locomo10.json, or a folder of JSON Lines")
    dataset = locomo_data.load(parser.parse_args().data)
    with django_on_fresh_servers():
        searcher = WeightedSearch(dataset)
        for signal, weights in WITHOUT.items():
            print(f"recall@10 without {signal}: {searcher.recalls(weights).mean():.3f}", flush=True)
        grid = np.array([searcher.recalls(weights) for weights in GRID])
    low, high = grid.mean(axis=1).min(), grid.mean(axis=1).max()
    print(f"over {len(GRID)} settings of the weights: {low:.3f} to {high:.3f}")
    subjects = np.array([question["subject"] for question in dataset.questions])
    left_out = [
        grid[grid[:, subjects != subject].mean(axis=1).argmax(), subjects == subject]
        for subject in np.unique(subjects)
    ]
    print(f"each conversation under the best for the others: {np.concatenate(left_out).mean():.3f}")


if __name__ == "__main__":
    main()
