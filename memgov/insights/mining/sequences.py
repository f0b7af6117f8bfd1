"""Counts how often one event follows another, and tells that from chance.

Each person weighs 1: the share of their A's that a B follows within the window. A pair must beat
two expectations. The first shuffles each person's own events over their own times, so that busy
people and shared tastes make no pattern. The second is how many of all people have a B in the same
days, so that a season makes none.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MIN_SUBJECTS = 20
# Among many people, even a rare sequel is no accident. But it is no advice either.
MIN_CONFIDENCE = 0.1
MIN_LIFT = 1.1
# The chance, at most, that a run over events in random order finds any pattern at all.
FALSE_ALARM = 0.01
DAY = 86_400.0
# How many pairs of events are compared at once, which bounds the memory.
MAX_PAIRS = 1_000_000

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
# One person's kinds of event, numbered from 0, and their times in seconds from 0, oldest first.
History = tuple[list[int], list[float]]


@dataclass(frozen=True)
class Finding:
    subjects: int
    confidence: float
    lift: float


def _log_chance(observed: Floats, expected: Floats, people: Floats) -> Floats:
    """Bound the logarithm of the chance of so high a sum of independent shares.

    This is Hoeffding's inequality, which holds for any number of people.
    """
    edge = 1e-12
    share = np.clip(observed / people, edge, 1 - edge)
    usual = np.clip(expected / people, edge, 1 - edge)
    divergence = share * np.log(share / usual) + (1 - share) * np.log((1 - share) / (1 - usual))
    return np.where(share > usual, -people * divergence, 0.0)


def _chance_of_any(size: int) -> Floats:
    """Tabulate [b, m]: the chance that m of the `size - 1` other events include any of b."""
    others, marked = size - 1 - np.arange(size - 1), np.arange(size + 1)[:, None]
    none = np.cumprod(np.maximum(others - marked, 0) / others, axis=1)
    return np.hstack([np.zeros((size + 1, 1)), 1 - none])


class Tally:
    """Sums over people. Its size depends on the kinds of event and the days, not on the events."""

    def __init__(self, kinds: int, days: int, window_days: int) -> None:
        self._kinds, self._window_days = kinds, window_days
        self.people = self.events = 0
        # For each pair: the people who have both, and those for whom the second follows the first.
        self._both, self._followed = np.zeros((2, kinds * kinds))
        self._observed, self._if_shuffled = np.zeros((2, kinds * kinds))
        # By kind and day: its events' weight, and the change in how many people have it ahead.
        self._weights, self._ahead = np.zeros((2, kinds, days + 1))

    def add(self, histories: Iterable[History]) -> None:
        by_size = defaultdict(list)
        for history in histories:
            by_size[len(history[0])].append(history)
        for size, same in by_size.items():
            step = max(1, MAX_PAIRS // size**2)
            for start in range(0, len(same), step):
                kinds, times = zip(*same[start : start + step], strict=True)
                self._add(np.array(kinds), np.array(times))

    def _add(self, kinds: Integers, times: Floats) -> None:
        """Count histories of one length. The axes are person, first event and second event."""
        self.people, self.events = self.people + len(kinds), self.events + kinds.size
        size, at = kinds.shape[1], times[:, :, None]
        is_same = kinds[:, :, None] == kinds[:, None, :]
        repeats = is_same.sum(axis=2)
        # The time of the person's previous event of the same kind.
        previous = np.where(np.triu(is_same, 1), at, -np.inf).max(axis=1)
        is_first = np.isinf(previous)
        follows = (times[:, None, :] > at) & (times[:, None, :] <= at + self._window_days * DAY)
        pairs = kinds[:, :, None] * self._kinds + kinds[:, None, :]

        person, first, second = np.nonzero(follows & (previous[:, None, :] <= at))
        hits = pairs[person, first, second]
        np.add.at(self._observed, hits, 1 / repeats[person, first])
        distinct = np.sort(person * self._both.size + hits)
        np.add.at(
            self._followed, distinct[np.diff(distinct, prepend=-1) > 0] % self._both.size, 1.0
        )

        usual = _chance_of_any(size)[repeats[:, None, :], follows.sum(axis=2)[:, :, None]].mean(1)
        person, first, second = np.nonzero(is_first[:, :, None] & is_first[:, None, :])
        np.add.at(self._both, pairs[person, first, second], 1.0)
        np.add.at(self._if_shuffled, pairs[person, first, second], usual[person, second])

        days = (times // DAY).astype(np.int64)
        after_previous = (np.where(is_first, -DAY, previous) // DAY).astype(np.int64) + 1
        np.add.at(self._weights, (kinds, days), 1 / repeats)
        np.add.at(self._ahead, (kinds, np.maximum(days - self._window_days, after_previous)), 1.0)
        np.add.at(self._ahead, (kinds, days + 1), -1.0)

    def _if_anybody(self, first: Integers, second: Integers) -> Floats:
        """Return the sums to expect if other people had had the second event's days."""
        sums = self._weights @ np.cumsum(self._ahead, axis=1).T
        expected: Floats = sums[first, second] / self.people
        return expected

    def findings(
        self, most: int, also: Iterable[tuple[int, int]] = ()
    ) -> dict[tuple[int, int], Finding]:
        """Return the `most` surest patterns, and those of `also` that still have enough people."""
        tested = np.flatnonzero(self._both >= MIN_SUBJECTS)
        tested = tested[tested // self._kinds != tested % self._kinds]
        pairs = tested[self._followed[tested] >= MIN_SUBJECTS]
        if not pairs.size:
            return {}
        first, second = np.divmod(pairs, self._kinds)
        observed, having = self._observed[pairs], self._both[first * (self._kinds + 1)]
        expected = self._if_anybody(first, second)
        by_order = _log_chance(observed, self._if_shuffled[pairs], self._both[pairs])
        # Bonferroni's correction. The second test only removes patterns, so it needs none.
        is_sure = (
            (by_order <= np.log(FALSE_ALARM / tested.size))
            & (_log_chance(observed, expected, having) <= np.log(FALSE_ALARM))
            & (observed >= MIN_LIFT * expected)
            & (self._followed[pairs] >= MIN_CONFIDENCE * having)
        )
        surest = np.flatnonzero(is_sure)[np.argsort(by_order[is_sure], kind="stable")][:most]
        kept = np.flatnonzero(np.isin(pairs, [a * self._kinds + b for a, b in also]))
        return {
            (int(first[at]), int(second[at])): Finding(
                subjects=int(self._followed[pairs[at]]),
                confidence=round(float(self._followed[pairs[at]] / having[at]), 4),
                lift=round(float(observed[at] / expected[at]), 2),
            )
            for at in (*surest, *kept)
        }
