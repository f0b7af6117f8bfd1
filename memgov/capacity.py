"""How many cores and how much memory this process may use, within a container's limits."""

import math
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")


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


def memory_bytes() -> int:
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([installed, *_numbers("memory.max"), *_numbers("memory/memory.limit_in_bytes")])
