from memgov.memories.registry import declare_impersonal
from memgov.trends.models import DailyUsage

declare_impersonal(DailyUsage)
