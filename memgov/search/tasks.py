"""Registers the job that rebuilds the index."""

from memgov.core.jobs.runner import JobKind, register
from memgov.search.index.indexing import REBUILD_JOB
from memgov.search.rebuild import rebuild_step

# It waits for an embedding service that is down.
register(JobKind(REBUILD_JOB, rebuild_step, max_attempts=None))
