from datetime import timedelta

from memgov.core.jobs.kinds import JobKind, register
from memgov.core.jobs.periodic import for_each_tenant, repeat
from memgov.ingest.uploads.job import IMPORT_JOB
from memgov.ingest.uploads.running import forget_old_errors, import_failed, import_step
from tenants.models import Tenant


def forget_old_import_errors() -> None:
    for_each_tenant(forget_old_errors, (Tenant.Status.ACTIVE, Tenant.Status.SUSPENDED))


register(JobKind(IMPORT_JOB, import_step, on_failure=import_failed))
repeat(forget_old_import_errors, timedelta(hours=1))
