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
from benchmarks.locomo_data import Dataset

WITHOUT = {
    "nothing": {},
    "words": {"WORDS": 0},
    "meaning": {"MEANING": 0},
    "neighbours": {"NEIGHBOUR": 0, "ANSWER": 0},
    "speaker": {"NAMED_SPEAKER": 1},
    "date": {"NAMED_PERIOD": 1},
    "value": {"VALUE": 0},
    "floor": {"floor": lambda size: 0},
}
GRID = [
    {"WORDS": words, "MEANING": 1 - words, "NEIGHBOUR": near, "ANSWER": 1.5 * near}
    | {"NAMED_SPEAKER": named, "NAMED_PERIOD": named}
    for words, near, named in product((0.5, 0.7, 0.85), (0.3, 0.5, 0.65), (1.25, 1.5, 2))
]


class Trial:
    """Runs each search once, and ranks its candidates again under other weights."""

    def __init__(self, dataset: Dataset) -> None:
        from benchmarks.search_memgov import QUOTA, preload
        from memgov.accounts.tenancy import create_tenant
        from memgov.memories.models import Memory
        from memgov.search import ranking, retrieval
        from memgov.search.query import SearchQuery
        from memgov.search.recall import search
        from tenants.actors import Actor
        from tenants.keyring import check_master_key
        from tenants.scope import tenant_scope

        check_master_key()
        actor = Actor.system(create_tenant(slug="locomo", max_memories=QUOTA), "benchmark")
        preload(actor, dataset.memories, rated=True)
        with tenant_scope(actor.tenant):
            self._names = dict(Memory.objects.values_list("pk", "external_id"))
        self._ranking, self._questions, self._calls = ranking, dataset.questions, []
        for question in dataset.questions:
            with patch.object(retrieval, "rank", wraps=ranking.rank) as rank:
                query = SearchQuery(text=question["query"], subject=question["subject"])
                search(actor=actor, query=query, record=False)
            self._calls.append(rank.call_args)

    def recalls(self, weights: dict[str, Any]) -> Any:
        with patch.dict(vars(self._ranking), weights):
            results = [self._ranking.rank(*call.args, **call.kwargs) for call in self._calls]
        found = ([self._names[item.candidate.id] for item in ranked] for ranked in results)
        return np.array(list(map(locomo_data.recall, self._questions, found)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="locomo10.json, or a folder of JSON Lines")
    dataset = locomo_data.load(parser.parse_args().data)
    with django_on_fresh_servers():
        trial = Trial(dataset)
    for signal, weights in WITHOUT.items():
        print(f"recall@10 without {signal}: {trial.recalls(weights).mean():.3f}", flush=True)
    grid = np.array([trial.recalls(weights) for weights in GRID])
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
