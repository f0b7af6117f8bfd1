"""Registers the jobs that read memories and that have a language model review them."""

from memgov.core.jobs.runner import JobKind, register
from memgov.knowledge.llm_review import LLM_REVIEW_JOB, llm_review_step
from memgov.knowledge.unread import READING_JOB, reading_step

register(JobKind(READING_JOB, reading_step))
register(JobKind(LLM_REVIEW_JOB, llm_review_step))
