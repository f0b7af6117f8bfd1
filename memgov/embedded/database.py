"""The database of a stopped home, for work that nothing may be served during."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg
from django.db import connections

from memgov.embedded import postgres, roles
from memgov.embedded.layout import claim
from memgov.embedded.processes import Children
from memgov.embedded.programs import program
from memgov.home import OWNER_URL, configuration, home_path, read_record


@contextmanager
def database_only() -> Iterator[roles.Urls]:
    """Run the home's PostgreSQL and nothing else, and keep `memgov up` out meanwhile.

    Raises HomeInUseError if the instance is up. An outside server is used as it is. Django's
    connections work inside, provided that the home has been up before.
    """
    with claim(home_path()) as layout, Children(layout) as children:
        try:
            if _is_embedded():
                yield postgres.start(layout, children)
            else:
                given = configuration()
                url = given["DATABASE_URL"]
                yield roles.Urls(application=url, owner=given.get(OWNER_URL) or url)
        finally:
            connections.close_all()


def client_program(name: str) -> Path:
    """`pg_dump`, `pg_restore` or `psql`. For an outside server, the system's if new enough."""
    if not _is_embedded() and (installed := shutil.which(name)) and _knows_the_server(installed):
        return Path(installed)
    return program(name)


def _knows_the_server(installed: str) -> bool:
    said = subprocess.run([installed, "--version"], capture_output=True, text=True).stdout
    major = re.search(r"\(PostgreSQL\) (\d+)", said)
    with psycopg.connect(configuration()["DATABASE_URL"]) as server:
        return major is not None and int(major[1]) >= server.info.server_version // 10_000


def _is_embedded() -> bool:
    last_used = read_record(home_path() / "servers.json").get("last_used")
    return not os.environ.get("DATABASE_URL") and last_used != "outside"
