"""Register the index's tables, so that purges and erasures clear them."""

from functools import partial

from memgov.core.personal_data import Store, among, register
from memgov.search.index import indexing
from memgov.search.models import CompactEntry, Entry, IndexEntry, Tier


def _register(name: str, model: type[IndexEntry], tier: Tier) -> None:
    remove = partial(indexing.remove, tier)
    register(Store(name, model, lambda ids: model.objects.filter(memory__in=among(ids)), remove))


# An entry also holds the hashes of the words.
_register("vectors", Entry, Tier.FULL)
_register("compact_index_entries", CompactEntry, Tier.COMPACT)
