from memgov.console.models import CacheEntry
from memgov.core.personal_data import declare_impersonal

declare_impersonal(CacheEntry)
