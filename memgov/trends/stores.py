from memgov.memories.registry import declare_impersonal, register_rows
from memgov.trends.models import DailyUsage, Frequency, FrequencyReading

register_rows("frequencies", Frequency)
declare_impersonal(DailyUsage, FrequencyReading)
