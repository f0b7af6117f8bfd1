"""The kinds of job. An app registers its own in its `tasks.py`."""

from collections.abc import Callable
from dataclasses import dataclass

from django.utils.module_loading import autodiscover_modules

from memgov.core.jobs.models import Job


@dataclass(frozen=True)
class JobKind:
    name: str
    # Does a short piece of the work and says whether that was the last. Each call is one
    # transaction in the tenant's scope, so after a crash the job goes on from its last step.
    step: Callable[[Job], bool]
    on_failure: Callable[[Job], None] | None = None
    queue: str = "default"
    # None for work that must never be given up.
    max_attempts: int | None = 3


_kinds: dict[str, JobKind] = {}


def register(kind: JobKind) -> None:
    _kinds[kind.name] = kind


def load_kinds() -> None:
    autodiscover_modules("tasks")


def kinds_in(queue: str) -> list[str]:
    load_kinds()
    return [kind.name for kind in _kinds.values() if kind.queue == queue]


def kind_of(job: Job) -> JobKind:
    if job.kind not in _kinds:
        load_kinds()
    return _kinds[job.kind]
