"""Cache owners' indexes in this process between searches.

Each search checks their versions in the database, so none is ever stale. An index holds no text,
but its vectors and hashes are personal data, so an idle one is soon evicted.
"""

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID
from weakref import WeakValueDictionary

from django.conf import settings
from prometheus_client import Counter

from memgov.core import binary_sql
from memgov.search.index.arrays import CacheKey, Index
from memgov.search.index.loader import load_index, update_index
from memgov.search.models import EmbeddingModel, Tier
from tenants.scope import current_tenant

MAX_BYTES = settings.MEMGOV_INDEX_CACHE_MB * 1_000_000
IDLE_SECONDS = 300.0
# The size of an empty index, so that many small ones count too.
OVERHEAD_BYTES = 3000

_VERSIONS = """
SELECT owner, stamp FROM search_corpus
WHERE tenant_id = %(tenant)s AND owner = ANY(%(owners)b::bigint[]) ORDER BY owner
"""

LOOKUPS = Counter(
    "memgov_index_cache_lookups",
    "Indexes that searches needed: cached (hit), brought up to date (update) or loaded (miss).",
    ["result"],
    registry=None,
)

TenantKey = tuple[UUID, CacheKey]


@dataclass(frozen=True)
class _Cached:
    index: Index
    version: int
    used_at: float


class IndexCache:
    """A least-recently-used cache, bounded in bytes and in idle time."""

    def __init__(self) -> None:
        # The least recently used comes first.
        self._entries: OrderedDict[TenantKey, _Cached] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        # Threads that need the same index wait for each other, instead of each loading a copy.
        self._load_locks = WeakValueDictionary[TenantKey, threading.Lock]()

    def __len__(self) -> int:
        return len(self._entries)

    def open(self, name: TenantKey, version: int) -> Index:
        """Return the index at this version, loading what the cache lacks."""
        with self._lock:
            loading = self._load_locks.setdefault(name, threading.Lock())
        with loading:
            cached = self._entries.get(name)
            if cached and cached.version == version:
                result, index = "hit", cached.index
            elif cached:
                result = "update"
                index = update_index(name[1], cached.index, cached.version, version)
            else:
                result, index = "miss", load_index(name[1], None)
            LOOKUPS.labels(result).inc()
            with self._lock:
                self._evict(name)
                self._entries[name] = _Cached(index, version, time.monotonic())
                self._bytes += index.bytes + OVERHEAD_BYTES
                # The newest stays, however large it is.
                while self._bytes > MAX_BYTES and len(self._entries) > 1:
                    self._evict(next(iter(self._entries)))
                if self._timer is None:
                    self._schedule_eviction(IDLE_SECONDS)
            return index

    def _evict(self, name: TenantKey) -> None:
        if cached := self._entries.pop(name, None):
            self._bytes -= cached.index.bytes + OVERHEAD_BYTES

    def _schedule_eviction(self, seconds: float) -> None:
        self._timer = threading.Timer(seconds, self._evict_idle)
        self._timer.daemon = True
        self._timer.start()

    def _evict_idle(self) -> None:
        with self._lock:
            self._timer = None
            while self._entries:
                name, cached = next(iter(self._entries.items()))
                if (left := cached.used_at + IDLE_SECONDS - time.monotonic()) > 0:
                    self._schedule_eviction(left)
                    return
                self._evict(name)


_cache = IndexCache()


def _reset_cache() -> None:
    global _cache
    _cache = IndexCache()


# The timer does not survive a fork.
os.register_at_fork(after_in_child=_reset_cache)


def load_indexes(
    owners: Sequence[int], model: EmbeddingModel, tiers: Sequence[Tier]
) -> dict[CacheKey, Index]:
    """Return the owners' current indexes, leaving out the empty ones."""
    return indexes_at(dict(binary_sql.fetch(_VERSIONS, {"owners": list(owners)})), model, tiers)


def indexes_at(
    versions: Mapping[int, int], model: EmbeddingModel, tiers: Sequence[Tier]
) -> dict[CacheKey, Index]:
    """Do as `load_indexes` does, for a caller that has just read each owner's version."""
    indexes = {}
    for owner, version in sorted(versions.items()):
        for tier in tiers:
            cache_key = CacheKey(owner, tier, model.pk, model.dimensions)
            if index := _cache.open((current_tenant().uid, cache_key), version):
                indexes[cache_key] = index
    return indexes
