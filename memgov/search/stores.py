from functools import partial

from memgov.memories.registry import Store, among, register
from memgov.search import indexing
from memgov.search.models import CompactEntry, Entry, Sketch
from memgov.search.tiers import Tier


def _register(name: str, model: type[Sketch], tier: Tier) -> None:
    remove = partial(indexing.remove, tier)
    register(Store(name, model, lambda ids: model.objects.filter(memory__in=among(ids)), remove))


# An entry also holds the hashes of the words.
_register("vectors", Entry, Tier.FULL)
_register("compact_index_entries", CompactEntry, Tier.COMPACT)
