"""Reports the status of the broker, the workers and the scheduler."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from celery.schedules import crontab
from django.conf import settings
from django.utils import timezone
from django.utils.module_loading import autodiscover_modules
from django.utils.timesince import timeuntil
from django.utils.translation import gettext as _
from kombu.exceptions import OperationalError as BrokerError
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from memgov.celery import app
from memgov.core.jobs.models import Pulse
from memgov.home import has_media_extra

QUEUES = ("default", "erasure", *(["media"] if has_media_extra() else []))
# A task may wait behind others for this long before it counts as late.
GRACE_PERIOD = timedelta(minutes=2)
PING_SECONDS = 1.0


@dataclass(frozen=True)
class Schedule:
    name: str
    queue: str
    interval: str
    last_run: datetime | None
    is_late: bool


def _time_left(when: timedelta | crontab, last_run: datetime) -> timedelta:
    if isinstance(when, crontab):
        return when.remaining_estimate(last_run)
    return last_run + when - timezone.now()


def _interval(when: timedelta | crontab) -> str:
    if isinstance(when, crontab):
        return _("By the clock")
    if when < timedelta(minutes=1):
        return _("%(count)s seconds") % {"count": when.seconds}
    now = timezone.now()
    return timeuntil(now + when, now)


def schedules() -> list[Schedule]:
    autodiscover_modules("tasks")
    heartbeats = dict(Pulse.objects.values_list("name", "at"))
    found = []
    for name, entry in sorted(app.conf.beat_schedule.items()):
        when, last_run = entry["schedule"], heartbeats.get(name)
        is_late = bool(last_run and _time_left(when, last_run) < -GRACE_PERIOD)
        queue = entry["options"]["queue"]
        found.append(
            Schedule(name.removeprefix("memgov."), queue, _interval(when), last_run, is_late)
        )
    return found


def scheduler_is_alive() -> bool:
    """Return whether a periodic task finished recently.

    That needs the scheduler, the broker and a worker.
    """
    return Pulse.objects.filter(at__gt=timezone.now() - GRACE_PERIOD).exists()


def queue_lengths() -> dict[str, int] | None:
    """Return the number of messages in each queue, or None if the broker is down."""
    options = {"socket_timeout": 1, "socket_connect_timeout": 1, "retry": Retry(NoBackoff(), 0)}
    try:
        with Redis.from_url(settings.REDIS_URL, **options) as broker:
            lengths = broker.pipeline()
            for queue in QUEUES:
                lengths.llen(queue)
            return dict(zip(QUEUES, lengths.execute(), strict=True))
    except RedisError:
        return None


def workers_by_queue() -> dict[str, list[str]]:
    """Ask the workers which queues they serve.

    This always waits for the timeout, because the number of workers is unknown.
    """
    try:
        answers = app.control.inspect(timeout=PING_SECONDS).active_queues() or {}
    except (BrokerError, RedisError):
        answers = {}
    return {
        queue: sorted(
            name for name, queues in answers.items() if queue in {q["name"] for q in queues}
        )
        for queue in QUEUES
    }
