"""The usual ways to evict. Each has the policy's grace, and keeps as many at every sweep."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from memgov.insights.replay import DAY, History, Times
from memgov.memories.policy.models import Policy


class Known(NamedTuple):
    """Of each memory, at one sweep."""

    created: Times
    importance: Times
    accesses: Times
    touched: Times
    recency: Times


# The lowest goes first; of equals, the oldest.
WORTH: dict[str, Callable[[Known], Times]] = {
    "fifo": lambda known: known.created,
    "lru": lambda known: known.touched,
    "lfu": lambda known: known.accesses,
    "importance": lambda known: known.importance,
    "frequency_recency_utility": lambda k: (1 + k.accesses) * k.recency * k.importance,
}


def replay_baselines(history: History, policy: Policy, kept: Sequence[int]) -> dict[str, Times]:
    """For each baseline, when each memory would have gone."""
    created, importance = history.memories["created"], history.memories["importance"]
    gone_at = {name: np.full(len(created), np.inf) for name in WORTH}
    counts, touched, oldest_first = np.zeros(len(created)), created.copy(), np.argsort(created)
    periods = np.split(history.accesses, np.searchsorted(history.accesses["at"], history.sweeps))
    for now, room, accesses in zip(history.sweeps, kept, periods, strict=False):
        counts += np.bincount(accesses["place"], minlength=len(created))
        np.maximum.at(touched, accesses["place"], accesses["at"])
        recency = np.exp(-policy.decay_lambda * np.maximum(0, now - touched) / DAY)
        known = Known(created, importance, counts, touched, recency)
        past_grace = created <= now - policy.grace_days * DAY
        for name, worth in WORTH.items():
            present = (created <= now) & (gone_at[name] > now)
            movable = oldest_first[(present & past_grace)[oldest_first]]
            lowest = movable[np.argsort(worth(known)[movable], kind="stable")]
            gone_at[name][lowest[: max(0, present.sum() - room)]] = now
    return gone_at
