"""Declares that the cache table holds no subject's data."""

from memgov.console.models import CacheEntry
from memgov.core.personal_data import declare_impersonal

declare_impersonal(CacheEntry)
