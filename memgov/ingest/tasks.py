"""Background work for consolidation, uploaded imports, repair flags and stored responses."""

from datetime import timedelta

from memgov.core.jobs.due import for_due_tenants
from memgov.core.jobs.runner import JobKind, register, repeat
from memgov.ingest.consolidate import (
    CONSOLIDATION_JOB,
    consolidation_step,
    start_weekly_consolidation,
)
from memgov.ingest.idempotency import forget_old_responses
from memgov.ingest.repair.flags import raise_flags
from memgov.ingest.uploads.check import CHECK_JOB, check_failed, check_step
from memgov.ingest.uploads.job import IMPORT_JOB, forget_old_errors, import_failed, import_step
from tenants.models import Tenant


def forget_all_old_responses() -> None:
    for_due_tenants(forget_old_responses, after_reads=True)


def start_weekly_consolidations() -> None:
    for_due_tenants(start_weekly_consolidation)


def raise_all_flags() -> None:
    for_due_tenants(raise_flags, after_reads=True)


def forget_old_import_errors() -> None:
    for_due_tenants(forget_old_errors, (Tenant.Status.ACTIVE, Tenant.Status.SUSPENDED))


register(JobKind(CONSOLIDATION_JOB, consolidation_step))
register(JobKind(IMPORT_JOB, import_step, on_failure=import_failed))
register(JobKind(CHECK_JOB, check_step, on_failure=check_failed))
repeat(start_weekly_consolidations, timedelta(hours=1))
repeat(forget_all_old_responses, timedelta(hours=1))
repeat(raise_all_flags, timedelta(minutes=5))
repeat(forget_old_import_errors, timedelta(hours=1))
