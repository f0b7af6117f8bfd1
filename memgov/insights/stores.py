from memgov.insights.models import HealthReading, Simulation, Tuning
from memgov.memories.registry import declare_impersonal

declare_impersonal(HealthReading, Simulation, Tuning)
