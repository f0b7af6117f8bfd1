from collections.abc import Callable

from memgov.memories.registry import Ids, Store, among, register
from memgov.search import indexing
from memgov.search.models import CompactEntry, Entry, IndexRow, Posting


def _register(name: str, model: type[IndexRow], remove: Callable[[Ids], int]) -> None:
    register(Store(name, model, lambda ids: model.objects.filter(memory__in=among(ids)), remove))


_register("vectors", Entry, indexing.remove_entries)
_register("index_entries", Posting, indexing.remove_postings)
_register("compact_index_entries", CompactEntry, indexing.remove_compact_entries)
