"""Registers the tables of insights and trends for erasure."""

from memgov.core.personal_data import declare_impersonal, register_rows
from memgov.insights.models import HealthReading, Simulation, Tuning
from memgov.insights.trends.models import DailyUsage, Frequency, FrequencyReading

declare_impersonal(HealthReading, Simulation, Tuning)


register_rows("frequencies", Frequency)
declare_impersonal(DailyUsage, FrequencyReading)
