from datetime import timedelta

from memgov.closing.destroying import close_if_due
from memgov.jobs.periodic import for_each_tenant, repeat
from tenants.models import Tenant


def close_due_tenants() -> None:
    for_each_tenant(close_if_due, [Tenant.Status.CLOSING])


repeat(close_due_tenants, timedelta(minutes=10))
