"""The Celery application."""

import os

from celery import Celery
from celery.signals import task_postrun, task_prerun
from django.db import DEFAULT_DB_ALIAS, connections

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "memgov.settings")

app = Celery("memgov")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.add_defaults(
    lambda: {
        # A request that starts a job must not wait for a broker that is down or hangs.
        "broker_transport_options": {
            "socket_timeout": 2,
            "socket_connect_timeout": 1,
            "max_retries": 0,
        },
        # Workers and beat retry the broker indefinitely.
        "broker_connection_max_retries": None,
        # A new connection for each task would add a third to the sweep of a small tenant.
        "CELERY_DB_REUSE_MAX": 1000,
    }
)
app.autodiscover_tasks()


@task_prerun.connect
@task_postrun.connect
def _close_stale_connections(**_: object) -> None:
    """Close unusable connections, as Django does between requests.

    The owner's connection is always closed, because maintenance tasks change its settings.
    """
    for connection in connections.all(initialized_only=True):
        if connection.alias == DEFAULT_DB_ALIAS:
            connection.close_if_unusable_or_obsolete()
        else:
            connection.close()
