from memgov.jobs.kinds import JobKind, register
from memgov.knowledge.consulting import CONSULTATION_JOB, consultation_step

register(JobKind(CONSULTATION_JOB, consultation_step))
