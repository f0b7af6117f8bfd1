"""Background work that reads files, and deletes stray ones."""

from datetime import timedelta
from functools import partial

from memgov.core.jobs.due import for_due_tenants
from memgov.core.jobs.runner import JobKind, register, repeat, repeat_as_of, rescue_stalled_jobs
from memgov.home import has_media_extra
from memgov.media.reading import MAX_ATTEMPTS, QUEUE, READING_JOB, reading_failed, reading_step
from memgov.media.store import delete_stray_files
from tenants.models import NOT_CLOSED


def delete_all_stray_files() -> None:
    for_due_tenants(delete_stray_files, NOT_CLOSED)


register(JobKind(READING_JOB, reading_step, reading_failed, QUEUE, MAX_ATTEMPTS))
repeat(delete_all_stray_files, timedelta(hours=1))
# Without the extra, no worker takes from this queue.
if has_media_extra():
    rescue = partial(rescue_stalled_jobs, queue=QUEUE)
    repeat_as_of("rescue_stalled_files", rescue, timedelta(seconds=10), QUEUE)
