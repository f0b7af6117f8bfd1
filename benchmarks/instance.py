"""What a benchmark runs against: Django in its own process, or a real `memgov up`.

with django_on_fresh_servers():
    from memgov.memories.models import Memory  # models can be imported only now

with Instance() as instance:
    key = instance.run_json("create_tenant", "bench")["api_key"]
    httpx.get(f"{instance.url}/api/v1/usage", headers={"Authorization": f"Bearer {key}"})
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import django
from django.core.management import call_command
from django.db import connections

from memgov.operations.local.folders import HomeFolders
from tests import instances
from tests.instances import Instance

__all__ = ["Instance", "attach_django", "django_on_fresh_servers", "django_without_servers"]


@contextmanager
def django_on_fresh_servers() -> Iterator[HomeFolders]:
    """Set Django up on an empty database with production's durability. Once for each process."""
    home = instances.enter_new_home()
    os.environ["DJANGO_SETTINGS_MODULE"] = "memgov.settings"
    try:
        with instances.running_servers(home, durable=True) as layout:
            django.setup()
            call_command("prepare")
            yield layout
            connections.close_all()
    finally:
        instances.remove_home(home)


@contextmanager
def django_without_servers() -> Iterator[None]:
    """Set Django up in an empty home, for a process that only imports memgov's modules."""
    home = instances.enter_new_home()
    os.environ["DJANGO_SETTINGS_MODULE"] = "memgov.settings"
    try:
        django.setup()
        yield
    finally:
        instances.remove_home(home)


def attach_django(instance: Instance) -> None:
    """Set Django up in this process on a running instance's database."""
    for name in instances.INSTANCE_SETTINGS:
        os.environ.pop(name, None)
    os.environ.update(MEMGOV_HOME=str(instance.home), DJANGO_SETTINGS_MODULE="memgov.settings")
    django.setup()
