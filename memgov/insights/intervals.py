"""95% intervals with the subject as the unit: one subject's searches are not independent."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Z = 1.96
LEAST_SUBJECTS = 10


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def _wilson(share: float, count: float) -> tuple[float, float]:
    centre = share + Z**2 / (2 * count)
    spread = Z * math.sqrt(share * (1 - share) / count + (Z / (2 * count)) ** 2)
    return (centre - spread) / (1 + Z**2 / count), (centre + spread) / (1 + Z**2 / count)


def ratio(pairs: Sequence[tuple[int, int]], *, is_share: bool) -> Estimate | None:
    """Of the sums of each subject's two counts. None with too few subjects to tell.

    A share's interval is at least Wilson's, so that a thing which never happened is not ruled out.
    """
    counted = [pair for pair in pairs if pair[1]]
    if (size := len(counted)) < LEAST_SUBJECTS:
        return None
    above, below = np.array(counted, float).T
    value, total = float(above.sum() / below.sum()), float(below.sum())
    error = math.sqrt(size / (size - 1) * ((above - value * below) ** 2).sum()) / total
    # Student's t, to within 2% from ten subjects on.
    margin = (Z + (Z**3 + Z) / (4 * (size - 1))) * error
    if not is_share:
        return Estimate(value, max(0, value - margin), value + margin)
    low, high = _wilson(value, total)
    return Estimate(value, max(0, min(low, value - margin)), min(1, max(high, value + margin)))


def difference(first: Estimate, second: Estimate) -> Estimate:
    """The second less the first, by Newcombe's way of joining two intervals."""
    value = second.value - first.value
    return Estimate(
        value,
        value - math.hypot(second.value - second.low, first.high - first.value),
        value + math.hypot(second.high - second.value, first.value - first.low),
    )
