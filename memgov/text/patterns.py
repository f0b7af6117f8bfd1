"""The patterns of a tenant. A time-out bounds matching; only this bounds compiling."""

import math
from functools import lru_cache

import regex

MAX_SIZE = 20_000

# Comments and the verbose flag could hide a count from `_size`; calls repeat without one.
_UNMEASURABLE = regex.compile(r"\(\?(?:#|[\w-]*x|R|[+-]?\d|&|P[>&])")
_COUNT = regex.compile(r"(\)?)(?:\{(\d+)|\+)")


def _size(pattern: str) -> int:
    """At least what it unrolls to: `regex` copies what is repeated as often as it must occur."""
    counts = [(group, int(least or 1)) for group, least in _COUNT.findall(pattern)]
    flat = len(pattern) + sum(least for group, least in counts if not group)
    return flat * math.prod(least + 1 for group, least in counts if group)


@lru_cache(maxsize=256)
def compile_pattern(pattern: str) -> regex.Pattern[str]:
    if _UNMEASURABLE.search(pattern):
        raise regex.error("comments, the verbose flag and recursion are not supported")
    if _size(pattern) > MAX_SIZE:
        raise regex.error("it repeats too much")
    try:
        return regex.compile(pattern, cache_pattern=False)
    except (ValueError, KeyError, RecursionError):
        raise regex.error("its flags or its nesting are not supported") from None
