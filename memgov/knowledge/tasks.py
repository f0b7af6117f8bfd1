from memgov.core.jobs.runner import JobKind, register
from memgov.knowledge.llm_review import CONSULTATION_JOB, consultation_step

register(JobKind(CONSULTATION_JOB, consultation_step))
