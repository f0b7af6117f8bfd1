from memgov.core.personal_data import declare_impersonal
from memgov.insights.models import HealthReading, Simulation, Tuning

declare_impersonal(HealthReading, Simulation, Tuning)
