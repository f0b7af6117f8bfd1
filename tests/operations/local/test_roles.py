import psycopg
import pytest
import redis
from django.conf import settings
from django.db import ProgrammingError, connection, connections
from kombu import Connection

from memgov.operations.local import servers as local_servers

pytestmark = pytest.mark.usefixtures("clean_database")


def one_row(database, query):
    with database.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchone()


def test_the_application_is_bound_by_row_security_and_owns_nothing():
    assert one_row(
        connection,
        "SELECT rolsuper, rolbypassrls, (SELECT count(*) FROM pg_class WHERE relowner = r.oid)"
        " FROM pg_roles r WHERE rolname = current_user",
    ) == (False, False, 0)


@pytest.mark.parametrize(
    "statement", ["CREATE TABLE mine ()", "TRUNCATE django_session", "SET ROLE memgov_owner"]
)
def test_the_application_cannot_bypass_row_security(statement):
    with pytest.raises(ProgrammingError, match="permission denied"), connection.cursor() as cursor:
        cursor.execute(statement)


def test_the_owner_can_scrub_without_being_a_superuser():
    owner = connections["owner"]
    file_of_table = "SELECT pg_relation_filenode('django_session')"
    before = one_row(owner, file_of_table)
    with owner.cursor() as cursor:
        for statement in ("VACUUM FULL django_session", "SELECT pg_switch_wal()", "CHECKPOINT"):
            cursor.execute(statement)
    assert one_row(owner, file_of_table) != before
    rights = "SELECT rolsuper, rolbypassrls FROM pg_roles WHERE rolname = current_user"
    assert one_row(owner, rights) == (False, True)


def test_the_owner_sees_the_transactions_of_others(superuser_connection):
    with superuser_connection.transaction():
        pid = superuser_connection.info.backend_pid
        started = f"SELECT xact_start IS NOT NULL FROM pg_stat_activity WHERE pid = {pid}"
        assert one_row(connections["owner"], started) == (True,)


def test_no_server_lets_anyone_in_without_a_password(servers, superuser_connection):
    methods = superuser_connection.execute("SELECT DISTINCT auth_method FROM pg_hba_file_rules")
    assert methods.fetchall() == [("scram-sha-256",)]
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(local_servers.superuser_url(servers), password="wrong")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url(f"unix://{servers.sockets}/redis.sock").ping()


def test_postgresql_logs_nothing_of_a_failed_statement(servers, superuser_connection):
    superuser_connection.execute("CREATE TEMP TABLE once (word text UNIQUE)")
    for statement in ("INSERT INTO once VALUES ('zebra'), ('zebra')", "SELECT 'zebra'::int"):
        with pytest.raises(psycopg.Error, match="zebra"):
            superuser_connection.execute(statement)
    log = (servers.logs / "postgres.log").read_text()
    assert "ready to accept connections" in log
    assert "zebra" not in log


def test_postgresql_neither_recycles_wal_nor_compiles_queries():
    query = "SELECT current_setting('wal_recycle'), current_setting('jit')"
    assert one_row(connection, query) == ("off", "off")


def test_redis_keeps_nothing_on_disk():
    client = redis.Redis.from_url(settings.REDIS_URL)
    assert client.config_get("save", "appendonly") == {"save": "", "appendonly": "no"}


def test_celery_reaches_redis_through_its_socket():
    with Connection(settings.CELERY_BROKER_URL) as broker, broker.SimpleQueue("probe") as queue:
        queue.put("hello")
        assert queue.get(timeout=5).payload == "hello"
