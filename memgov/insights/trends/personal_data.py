from memgov.core.personal_data import declare_impersonal, register_rows
from memgov.insights.trends.models import DailyUsage, Frequency, FrequencyReading

register_rows("frequencies", Frequency)
declare_impersonal(DailyUsage, FrequencyReading)
