from memgov.insights.models import Experiment, HealthReading, Simulation, Tuning
from memgov.memories.registry import declare_impersonal

declare_impersonal(Experiment, HealthReading, Simulation, Tuning)
