"""Registers the LLM review job."""

from memgov.core.jobs.runner import JobKind, register
from memgov.knowledge.llm_review import LLM_REVIEW_JOB, llm_review_step

register(JobKind(LLM_REVIEW_JOB, llm_review_step))
