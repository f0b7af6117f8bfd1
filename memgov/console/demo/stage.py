"""One demo tenant while its story is played: its people, its dice and its clock."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import time_machine
from django.utils import timezone

from memgov.console.demo.content import Script
from memgov.core.jobs.models import UNFINISHED
from memgov.core.jobs.runner import run_job
from tenants.actors import Actor
from tenants.models import Tenant


@contextmanager
def at(moment: datetime) -> Iterator[None]:
    """The services read the clock themselves, so the past is made by setting this process's."""
    with time_machine.travel(moment.timestamp()):
        yield


@dataclass
class Stage:
    script: Script
    tenant: Tenant
    owner: Actor
    reviewer: Actor
    officer: Actor
    agent: Actor
    api_key: str
    chance: random.Random = field(default_factory=lambda: random.Random(7))

    def ago(self, days: float) -> datetime:
        return timezone.now() - timedelta(days)

    def run_jobs(self) -> None:
        """Do what a worker would: `memgov up` loads the demo before it starts one."""
        while waiting := list(self.tenant.jobs.filter(state__in=UNFINISHED).order_by("created_at")):
            for job in waiting:
                run_job(job.pk)
                job.refresh_from_db()
                if job.error:
                    raise RuntimeError(f"The demo's {job.kind} job failed with {job.error}.")
        self.tenant.refresh_from_db()
