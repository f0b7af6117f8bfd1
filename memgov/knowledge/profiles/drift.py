"""Finds the days on which a subject's memories turned to other topics.

It compares a week with the eight before it. The change must be larger than nearly any that the
same days give in a random order, so each subject is judged against their own noise. Days are
shuffled whole, because the memories of one chat are not independent.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from memgov.search.embedding import Vectors
from memgov.search.index.arrays import Array

RECENT_DAYS = 7
EARLIER_DAYS = 56
# Counted in days that have memories.
MIN_RECENT = 2
MIN_EARLIER = 7
MAX_P_VALUE = 0.0004
# Most days are ruled out by a few shuffles.
SHUFFLES = (20, 300, 6000)
MAX_AS_LARGE = MAX_P_VALUE * SHUFFLES[-1]
# However steady a subject is, a smaller turn than this is no change of topic.
MAX_SIMILARITY = 0.9
# One change is reported once.
QUIET_DAYS = 21


class Reading(NamedTuple):
    day: int
    # The cosine of the recent mean and the earlier one. None if either has no memories.
    similarity: float | None
    drifted: bool


def windows(day: int) -> list[int]:
    """Return the day before the earlier period, its last day, and the recent period's last day."""
    return [day - RECENT_DAYS - EARLIER_DAYS, day - RECENT_DAYS, day]


def _is_significant(products: Array, recent: int) -> bool:
    """Run a permutation test on the last `recent` days, given every two days' inner product."""
    centred = products - products.mean(axis=0) - products.mean(axis=1)[:, None] + products.mean()
    # Without a day's product with itself, one unusual day cannot pass for a change.
    np.fill_diagonal(centred, 0)
    observed, is_recent = centred[-recent:, -recent:].sum(), np.arange(len(centred)) < recent
    chance = np.random.default_rng(0)
    for count in SHUFFLES:
        chosen = chance.permuted(np.tile(is_recent.astype(np.float32), (count, 1)), axis=1)
        if (np.vecdot(chosen @ centred, chosen) >= observed - 1e-5).sum() > MAX_AS_LARGE:
            return False
    return True


def readings(vectors: Vectors, days: Array, first: int, last: int) -> Iterator[Reading]:
    """Yield a reading for each day from `first` to `last`. `days` numbers each vector's day."""
    since = first - QUIET_DAYS - RECENT_DAYS - EARLIER_DAYS
    active, counts = np.unique_counts(days[days > since])
    means = np.array([vectors[days == day].mean(axis=0) for day in active], ndmin=2)
    # Scaled alike, or a day with one memory would count for more than a day with many.
    units = means / np.linalg.norm(means, axis=1, keepdims=True).clip(min=1e-9)
    products, quiet_until = units @ units.T, -np.inf
    for day in range(first - QUIET_DAYS, last + 1):
        start, middle, end = active.searchsorted(windows(day), side="right").tolist()
        similarity, drifted = None, False
        if start < middle < end:
            earlier = counts[start:middle] @ means[start:middle]
            recent = counts[middle:end] @ means[middle:end]
            lengths = np.linalg.norm(earlier) * np.linalg.norm(recent)
            similarity = round(float(earlier @ recent / max(lengths, 1e-9)), 4)
            drifted = (
                day > quiet_until
                and similarity < MAX_SIMILARITY
                and end - middle >= MIN_RECENT
                and middle - start >= MIN_EARLIER
                and _is_significant(products[start:end, start:end], end - middle)
            )
        if drifted:
            quiet_until = day + QUIET_DAYS
        if day >= first:
            yield Reading(day, similarity, drifted)
