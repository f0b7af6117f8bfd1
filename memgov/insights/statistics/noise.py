"""Makes counts differentially private with OpenDP, which also checks each privacy loss."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

# The chance, for each answer, that a group shows which only one person is in.
DELTA = 1e-6
# However much is spent, no smaller group is named.
MIN_THRESHOLD = 10
# The chance that a count is off by more than the margin.
ALPHA = 0.05


def _opendp() -> Any:
    # Imported here, because it takes half a second and few processes need it.
    import opendp.prelude as dp

    dp.enable_features("contrib")
    return dp


@dataclass(frozen=True)
class Noisy:
    counts: dict[str, int]
    margin: int
    threshold: int | None = None


def _margin(scale: float) -> int:
    return math.ceil(float(_opendp().discrete_laplacian_scale_to_accuracy(scale, ALPHA)))


@lru_cache(maxsize=64)
def _laplace(epsilon: float, max_groups: int) -> tuple[Any, float]:
    """Return the measurement for a list of counts, and its scale."""
    dp = _opendp()
    space = dp.vector_domain(dp.atom_domain(T=int)), dp.l1_distance(T=int)
    scale = dp.binary_search_param(
        lambda scale: dp.m.make_laplace(*space, scale=scale), d_in=max_groups, d_out=epsilon
    )
    return dp.m.make_laplace(*space, scale=scale), scale


@lru_cache(maxsize=64)
def _thresholded(epsilon: float, max_groups: int) -> tuple[Any, float, int]:
    """Return the measurement for counts by name, with its scale and its threshold."""
    dp, scale = _opendp(), _laplace(epsilon, max_groups)[1]
    domain = dp.map_domain(dp.atom_domain(T=str), dp.atom_domain(T=int))
    metric = dp.l01inf_distance(dp.absolute_distance(T=int))

    def measurement(threshold: int) -> Any:
        return dp.m.make_laplace_threshold(domain, metric, scale=scale, threshold=threshold)

    def is_private(threshold: int) -> bool:
        # One person changes at most `max_groups` counts, each by 1.
        spent, delta = measurement(threshold).map((max_groups, max_groups, 1))
        return bool(spent <= epsilon and delta <= DELTA)

    threshold = MIN_THRESHOLD
    if not is_private(threshold):
        bounds = (threshold, threshold + math.ceil(30 * scale))
        threshold = dp.binary_search(is_private, bounds=bounds, T=int)
    return measurement(threshold), scale, threshold


def release(
    counts: Mapping[str, int], epsilon: float, max_groups: int, fixed: Sequence[str] | None = None
) -> Noisy:
    """Add noise to counts in which each person is in at most `max_groups` groups.

    Every `fixed` group is returned. Without them the names come from the data, so only those above
    a threshold are, in an order that depends on the noisy counts alone.
    """
    if fixed is not None:
        measurement, scale = _laplace(epsilon, max_groups)
        noisy = measurement([counts.get(group, 0) for group in fixed])
        return Noisy({g: max(0, n) for g, n in zip(fixed, noisy, strict=True)}, _margin(scale))
    measurement, scale, threshold = _thresholded(epsilon, max_groups)
    shown = sorted(measurement(dict(counts)).items(), key=lambda pair: (-pair[1], pair[0]))
    return Noisy(dict(shown), _margin(scale), threshold)
