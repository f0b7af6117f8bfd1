from memgov.console.models import CacheEntry
from memgov.memories.registry import declare_impersonal

declare_impersonal(CacheEntry)
