from memgov.core.jobs.kinds import JobKind, register
from memgov.core.jobs.periodic import for_each_tenant, repeat
from memgov.insights.health import READ_EVERY, note_health
from memgov.insights.simulations import SIMULATION_JOB, simulation_step
from memgov.insights.tuning import TUNING_JOB, tuning_step


def note_all_health() -> None:
    for_each_tenant(note_health)


register(JobKind(SIMULATION_JOB, simulation_step))
register(JobKind(TUNING_JOB, tuning_step))
repeat(note_all_health, READ_EVERY)
