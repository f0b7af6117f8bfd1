"""The periodic pruning, and the jobs that rotate keys and protect vectors."""

from celery.schedules import crontab

from memgov.core.jobs.runner import JobKind, for_each_tenant, register, repeat
from memgov.operations.bounds import prune_tenant
from memgov.operations.key_rotation import REKEY_JOB, rekey_step
from memgov.operations.vector_upgrade import VECTOR_JOB, protect_step
from tenants.models import NOT_CLOSED


def prune_tables() -> None:
    for_each_tenant(prune_tenant, NOT_CLOSED)


register(JobKind(REKEY_JOB, rekey_step, max_attempts=None))
register(JobKind(VECTOR_JOB, protect_step, max_attempts=None))
repeat(prune_tables, crontab(hour=4, minute=40))
