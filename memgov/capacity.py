"""The cores and the memory that this process may use, and what comes first on busy cores."""

import math
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TypeVar

CGROUP = Path("/sys/fs/cgroup")
# Any higher, and a flood of searches would hold a write for seconds.
NICENESS = 7

Result = TypeVar("Result")

_gives_way = ContextVar("gives_way", default=False)


def _numbers(*names: str) -> list[int]:
    """Return the numbers in these cgroup files, or none if there is no limit."""
    with suppress(OSError, ValueError):
        found = [int(word) for name in names for word in (CGROUP / name).read_text().split()]
        return found if min(found) > 0 else []
    return []


@cache
def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = _numbers("cpu.max") or _numbers("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min(allowed or 1, math.ceil(quota[0] / quota[1])) if quota else allowed or 1


def lower_priority(niceness: int) -> None:
    """Let this thread give way to others when the cores are busy. It cannot be undone."""
    if sys.platform == "linux":  # elsewhere, niceness is the whole process's
        os.nice(niceness)


@cache
def _low_priority_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), initializer=lower_priority, initargs=(NICENESS,))


# Threads do not survive a fork.
os.register_at_fork(after_in_child=_low_priority_threads.cache_clear)


@contextmanager
def giving_way() -> Iterator[None]:
    """Run this block's models at a lower priority, so that searches come first on busy cores."""
    token = _gives_way.set(True)
    try:
        yield
    finally:
        _gives_way.reset(token)


def run_model(run: Callable[..., Result], *arguments: object) -> Result:
    """Make a call that releases the GIL, at a lower priority inside `giving_way`.

    A thread of low priority must do little else, or all others would wait while it holds the GIL.
    """
    if _gives_way.get():
        return _low_priority_threads().submit(run, *arguments).result()
    return run(*arguments)


def memory_bytes() -> int:
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([installed, *_numbers("memory.max"), *_numbers("memory/memory.limit_in_bytes")])
