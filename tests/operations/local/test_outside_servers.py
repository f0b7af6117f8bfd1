"""DATABASE_URL and REDIS_URL. The servers of another temporary home act as the outside servers."""

import secrets

import psycopg
import pytest

from memgov.home import SetupError, read_record
from memgov.operations.local import roles, servers
from memgov.operations.local.folders import HomeFolders
from tests import instances
from tests.operations.local.support import call, child, contents, new_key, sweep_through_the_worker


@pytest.fixture(scope="module")
def outside():
    home = instances.make_home()
    with instances.running_servers(home, durable=False) as layout:
        yield layout
    instances.remove_home(home)


class Database:
    """An empty database, and its administrator."""

    def __init__(self, layout):
        self.name = f"db_{secrets.token_hex(4)}"
        self.superuser_url = servers.superuser_url(layout)
        self.execute(f"CREATE DATABASE {self.name}")
        self.superuser_url = servers.superuser_url(layout, self.name)

    def execute(self, statement):
        with psycopg.connect(self.superuser_url, autocommit=True) as connection:
            connection.execute(statement)

    def role(self, purpose, attributes="", *, owns=False):
        name = f"{self.name}_{purpose}"
        self.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'p@ss' {attributes}")
        if owns:
            self.execute(f"ALTER DATABASE {self.name} OWNER TO {name}")
        return f"postgresql://{name}:p%40ss@{self.superuser_url.partition('@')[2]}"


@pytest.fixture
def database(outside):
    return Database(outside)


@pytest.fixture
def layout(make_instance):
    return HomeFolders.of(make_instance().home)


def test_a_role_that_bypasses_row_security_never_serves(database, layout):
    with pytest.raises(SetupError, match="bypasses row security"):
        roles.adopt(database.role("wide", "BYPASSRLS", owns=True), "", layout)
    with pytest.raises(SetupError, match="bypasses row security"):
        roles.adopt(database.superuser_url, database.role("other"), layout)


def test_an_ordinary_roles_error_says_what_a_superuser_must_run(database, layout):
    url = database.role("plain")
    with pytest.raises(SetupError, match="CREATE EXTENSION vector"):
        roles.adopt(url, "", layout)
    database.execute("CREATE EXTENSION vector")
    with pytest.raises(SetupError, match="ALTER SCHEMA public OWNER TO"):
        roles.adopt(url, "", layout)


def test_a_server_without_pgvector_is_reported(database, layout):
    database.execute(
        f"ALTER DATABASE {database.name} SET extension_control_path = '/no/extensions'"
    )
    with pytest.raises(SetupError, match="does not have pgvector"):
        roles.adopt(database.superuser_url, "", layout)


def test_of_two_given_roles_the_application_may_use_what_the_owner_makes(database, layout):
    database.execute("CREATE EXTENSION vector")
    urls = roles.adopt(database.role("web"), database.role("boss", "BYPASSRLS", owns=True), layout)
    with psycopg.connect(urls.owner) as owner:
        owner.execute("CREATE TABLE made (id serial)")
    with psycopg.connect(urls.application) as application:
        assert application.execute("INSERT INTO made DEFAULT VALUES").rowcount == 1


def test_a_redis_that_refuses_is_named(outside):
    with pytest.raises(SetupError, match="Check REDIS_URL"):
        servers.adopt_redis(f"unix://:wrong@{outside.sockets}/redis.sock")


def serve_from(make_instance, outside, database_url):
    instance = make_instance(
        environment={"DATABASE_URL": database_url, "REDIS_URL": servers.redis_url(outside)}
    ).start()
    key = new_key(instance)
    call(instance, key, "memories", {"content": "Kept outside"})
    assert contents(instance, key) == ["Kept outside"]
    sweep_through_the_worker(instance, key)
    assert not {"postgres", "redis"} & set(read_record(instance.home / "processes.json"))
    return instance


@pytest.mark.slow
def test_a_superuser_only_sets_up_the_roles(make_instance, outside, database):
    instance = serve_from(make_instance, outside, database.superuser_url)
    password = outside.password("superuser")
    assert password not in str(child(instance, "web").environ()) + str(instance.configuration)
    # The command's own environment still names the superuser.
    who = "from django.db import connection; print(connection.settings_dict['USER'])"
    assert instance.run("shell", "--no-imports", "-c", who).stdout == f"{database.name}_app\n"


@pytest.mark.slow
def test_one_ordinary_role_both_migrates_and_serves(make_instance, outside, database):
    database.execute("CREATE EXTENSION vector")
    url = database.role("plain", owns=True)
    instance = serve_from(make_instance, outside, url)
    assert instance.configuration["MEMGOV_OWNER_DATABASE_URL"] == url
