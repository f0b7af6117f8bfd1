"""The shelves that this process keeps between searches.

Each search checks them against the database, so none is ever stale. A shelf holds no text, but its
vectors and hashes are personal data, and so one that is not being searched is soon dropped.
"""

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from memgov.search.models import Space
from memgov.search.shelf import Label, Shelf
from memgov.search.stocking import follow_shelf, read_shelf
from memgov.search.tiers import Tier
from tenants import binary
from tenants.scope import current_tenant

MOST_BYTES = 64_000_000
IDLE_SECONDS = 300.0
# What a shelf's arrays take when they are empty, so that many small ones count too.
OVERHEAD_BYTES = 3000

_STAMPS = """
SELECT owner, stamp FROM search_corpus
WHERE tenant_id = %(tenant)s AND owner = ANY(%(owners)b::bigint[]) ORDER BY owner
"""

Name = tuple[UUID, Label]


class _Kept(NamedTuple):
    shelf: Shelf
    stamp: int
    used_at: float


class Shelves:
    def __init__(self) -> None:
        # The least recently used comes first.
        self._kept: OrderedDict[Name, _Kept] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        # Threads that need one large shelf wait for each other, rather than each reading a copy.
        self._reading = [threading.Lock() for _ in range(64)]

    def __len__(self) -> int:
        return len(self._kept)

    def open(self, name: Name, stamp: int) -> Shelf:
        with self._reading[hash(name) % len(self._reading)]:
            kept = self._kept.get(name)
            if kept and kept.stamp == stamp:
                shelf = kept.shelf
            elif kept:
                shelf = follow_shelf(name[1], kept.shelf, kept.stamp, stamp)
            else:
                shelf = read_shelf(name[1], None)
            with self._lock:
                self._drop(name)
                self._kept[name] = _Kept(shelf, stamp, time.monotonic())
                self._bytes += shelf.bytes + OVERHEAD_BYTES
                # The newest stays, however large it is.
                while self._bytes > MOST_BYTES and len(self._kept) > 1:
                    self._drop(next(iter(self._kept)))
                if self._timer is None:
                    self._wake_in(IDLE_SECONDS)
            return shelf

    def _drop(self, name: Name) -> None:
        if kept := self._kept.pop(name, None):
            self._bytes -= kept.shelf.bytes + OVERHEAD_BYTES

    def _wake_in(self, seconds: float) -> None:
        self._timer = threading.Timer(seconds, self._drop_idle)
        self._timer.daemon = True
        self._timer.start()

    def _drop_idle(self) -> None:
        with self._lock:
            self._timer = None
            while self._kept:
                name, kept = next(iter(self._kept.items()))
                if (left := kept.used_at + IDLE_SECONDS - time.monotonic()) > 0:
                    self._wake_in(left)
                    return
                self._drop(name)


_shelves = Shelves()


def _start_afresh() -> None:
    global _shelves
    _shelves = Shelves()


# The timer does not survive a fork.
os.register_at_fork(after_in_child=_start_afresh)


def open_shelves(owners: Sequence[int], space: Space, tiers: Sequence[Tier]) -> dict[Label, Shelf]:
    """Those that are not empty."""
    shelves = {}
    for owner, stamp in binary.fetch(_STAMPS, {"owners": list(owners)}):
        for tier in tiers:
            label = Label(owner, tier, space.pk, space.dimensions)
            if shelf := _shelves.open((current_tenant().uid, label), stamp):
                shelves[label] = shelf
    return shelves
