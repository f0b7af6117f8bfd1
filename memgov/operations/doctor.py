"""The checks of `memgov doctor`, and the function that runs them all.

A check returns a description of what it found, or raises an error that says what to do.
"""

import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from django.apps import apps
from django.conf import settings
from django.core import checks
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import DatabaseError, OperationalError, connection, connections
from django.utils import timezone

from memgov.audit.signing import public_keys, sign
from memgov.audit.verify import verify_jws
from memgov.core.errors import ServiceError
from memgov.core.jobs import status
from memgov.core.jobs.models import UNFINISHED, Job, JobState
from memgov.core.poolers import is_pooled
from memgov.core.storage import file_store, stored_names
from memgov.home import OWNER_URL, SetupError, require_settings
from memgov.operations import startup_checks
from memgov.operations.key_rotation import keys_under_fallbacks
from memgov.operations.recovery.backup import MARKERS
from memgov.search.embedding import embedder, ensure_model
from memgov.text import llm
from memgov.text.encoder import ENCODER, encoder
from tenants.ids import new_id
from tenants.isolation import TenantModel

MAX_CLOCK_SKEW_SECONDS = 5
WORKER_PINGS = 4
BUSY_CONNECTIONS = 0.8
MIN_FREE_BYTES = 2**30
STUCK_AFTER = timedelta(hours=1)
BACKUP_EVERY = timedelta(days=7)
# Otherwise erased rows or quoted values stay in the server's files.
PRIVACY_SETTINGS = {
    "wal_recycle": "off",
    "log_min_error_statement": "panic",
    "log_statement": "none",
}
DURABILITY_SETTINGS = {"fsync": "on", "full_page_writes": "on"}

_ISOLATED = """
SELECT relname FROM pg_class WHERE relrowsecurity AND relforcerowsecurity
    AND (SELECT count(*) FROM pg_policy WHERE polrelid = pg_class.oid) = 1
"""
_PGVECTOR = """
SELECT extversion, extnamespace::regnamespace::text, to_regtype('halfvec') IS NOT NULL
FROM pg_extension WHERE extname = 'vector'
"""
_OWNERS_RIGHTS = """
SELECT rolsuper OR rolbypassrls, pg_has_role('pg_checkpoint', 'USAGE'),
    pg_has_role('pg_read_all_stats', 'USAGE'), has_function_privilege('pg_switch_wal()', 'EXECUTE')
FROM pg_roles WHERE rolname = current_user
"""


class CheckWarningError(Exception):
    """A problem that does not stop memgov, but should be fixed."""


class CheckSkippedError(Exception):
    """There is nothing to check, because an optional part is not set up."""


def _rows(sql: str, alias: str = "default") -> list[Any]:
    with connections[alias].cursor() as cursor:
        cursor.execute(sql)
        return list(cursor.fetchall())


def essential_settings() -> str:
    require_settings()
    return "Both keys and both servers are named."


def web_security() -> str:
    if settings.MEMGOV_URL.startswith(("http://127.0.0.1:", "http://localhost:")):
        return f"{settings.MEMGOV_URL} serves this machine only."
    found = checks.run_checks(tags=[checks.Tags.security], include_deployment_checks=True)
    if found:
        raise CheckWarningError(
            f"`memgov check --deploy` reports {', '.join(str(each.id) for each in found)}. It "
            "wants an https MEMGOV_URL, MEMGOV_TRUSTED_PROXIES and a long MEMGOV_SECRET_KEY."
        )
    return f"{settings.MEMGOV_URL} is served over TLS only."


def database() -> str:
    try:
        connection.ensure_connection()
    except OperationalError as error:
        cause = str(error).partition("\n")[0]
        raise SetupError(f"Start `memgov up`, or check DATABASE_URL ({cause}).") from None
    [(server, role)] = _rows("SELECT current_setting('server_version'), current_user")
    startup_checks.require_migrations()
    return f"PostgreSQL {server}, as {role}, with every migration applied."


def row_security() -> str:
    tables = {m._meta.db_table for m in apps.get_models() if issubclass(m, TenantModel)}
    if exposed := sorted(tables - {name for (name,) in _rows(_ISOLATED)}):
        raise SetupError(f"Forced row security with its one policy is not on {', '.join(exposed)}.")
    return f"It is forced on all {len(tables)} tables of tenants, and binds this role."


def owner_role() -> str:
    if "owner" not in settings.DATABASES:
        raise CheckWarningError(f"{OWNER_URL} is not set here. The default worker needs it.")
    [held] = _rows(_OWNERS_RIGHTS, "owner")
    rights = ("BYPASSRLS", "pg_checkpoint", "pg_read_all_stats", "EXECUTE on pg_switch_wal()")
    if missing := [right for right, has in zip(rights, held, strict=True) if not has]:
        raise CheckWarningError(f"To back up and to scrub, grant it {', '.join(missing)}.")
    if is_pooled(connections["owner"].connection):
        raise CheckWarningError(
            f"{OWNER_URL} goes through a pooler. Backups and the scrub need a session of their "
            "own: give a direct address, or a pooler in session mode."
        )
    return "It may migrate, back up and scrub."


def pgvector() -> str:
    [(version, schema, is_found)] = _rows(_PGVECTOR)
    if not is_found:
        raise SetupError(
            f"This role does not find it in the schema {schema}. Run `memgov prepare`."
        )
    return f"Version {version}, in the schema {schema}."


def server_settings() -> str:
    actual = dict(_rows("SELECT name, setting FROM pg_settings"))
    wanted = PRIVACY_SETTINGS | DURABILITY_SETTINGS
    if other := [f"{name} = {value}" for name, value in wanted.items() if actual[name] != value]:
        raise CheckWarningError(f"Set {', '.join(other)} in PostgreSQL.")
    return "Writes are durable, and neither WAL nor log keeps erased content."


def connection_usage() -> str:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT sum(numbackends), current_setting('max_connections')::int FROM pg_stat_database"
        )
        used, maximum = cursor.fetchone()
    if used > BUSY_CONNECTIONS * maximum:
        raise CheckWarningError(f"{used} of {maximum} are in use. Raise max_connections.")
    return f"{used} of {maximum} are in use."


def clock() -> str:
    with connection.cursor() as cursor:
        cursor.execute("SELECT date_part('epoch', clock_timestamp())")
        skew = abs(cursor.fetchone()[0] - time.time())
    if skew > MAX_CLOCK_SKEW_SECONDS:
        raise CheckWarningError(f"It is {skew:.0f} seconds from the database's. Synchronise them.")
    return "It agrees with the database's."


def keys() -> str:
    waiting = keys_under_fallbacks()
    published = public_keys()
    verify_jws(sign({}, kind="test"), published, kind="test")
    if waiting:
        raise CheckWarningError(
            f"{waiting:,} are under a fallback. Run `memgov rotate_master_key`."
        )
    return f"The master key opens all. Signing keys published: {len(published['keys'])}."


def files() -> str:
    startup_checks.require_file_store()
    name = default_storage.save(f"doctor/{new_id()}", ContentFile(b"test"))
    try:
        with default_storage.open(name) as file:
            if file.read() != b"test":
                raise SetupError(f"{file_store()} does not return what was written.")
    finally:
        default_storage.delete(name)
    if not settings.MEMGOV_S3_BUCKET:
        free = shutil.disk_usage(default_storage.path("")).free
        if free < MIN_FREE_BYTES:
            raise CheckWarningError(f"{file_store()} has only {free / 1e6:,.0f} MB free.")
    return f"{file_store()} can be written and read."


def backups() -> str:
    names = stored_names(MARKERS)
    if not names:
        raise CheckWarningError("`memgov backup` has never run.")
    with default_storage.open(f"{MARKERS}/{names[-1]}") as marker:
        made_at = datetime.fromisoformat(marker.read().decode())
    last = f"`memgov backup` last ran at {made_at:%Y-%m-%d %H:%M} UTC."
    if timezone.now() - made_at > BACKUP_EVERY:
        raise CheckWarningError(last)
    return last


def embedding_model() -> str:
    name = ensure_model()
    return f"{name} gives {embedder(name).embed(['A test.']).shape[1]} dimensions."


def text_encoder() -> str:
    return f"{ENCODER.repository} gives {len(encoder().encode('A test.').vector)} dimensions."


def language_model() -> str:
    """Check that the model extracts one plain fact. It is sent no tenant's text."""
    url, name = settings.MEMGOV_LLM_URL, settings.MEMGOV_LLM_MODEL
    if not url and not name:
        raise CheckSkippedError("Not set.")
    if not url or not name:
        raise CheckWarningError("It is not used. Set both MEMGOV_LLM_URL and MEMGOV_LLM_MODEL.")
    try:
        facts = llm.extract_facts({0: {"role": "user", "content": "I live in Lisbon."}})
    except llm.ModelUnavailableError as error:
        raise SetupError(
            f"{name} does not answer ({error}). Check MEMGOV_LLM_URL, MEMGOV_LLM_MODEL, "
            "MEMGOV_LLM_KEY and MEMGOV_LLM_TIMEOUT."
        ) from None
    if not any("lisbon" in content.lower() for _, content, _ in facts or ()):
        raise CheckWarningError(f"{name} answers, but missed a plain fact. Use a larger model.")
    return f"{name} answers, and extracts a plain fact."


def broker() -> str:
    startup_checks.require_plain_redis()
    lengths = status.queue_lengths()
    if lengths is None:
        raise SetupError("Redis does not answer, so jobs wait. Check REDIS_URL.")
    return "Waiting: " + ", ".join(f"{count:,} in {name}" for name, count in lengths.items()) + "."


def workers() -> str:
    """Check that each queue has a worker.

    Ping several times, because a worker on a busy machine can miss the one-second timeout.
    """
    responding: dict[str, set[str]] = {queue: set() for queue in status.QUEUES}
    for _ in range(WORKER_PINGS):
        for queue, names in status.workers_by_queue().items():
            responding[queue].update(names)
        if all(responding.values()):
            return (
                ", ".join(f"{len(names)} for {queue}" for queue, names in responding.items()) + "."
            )
    unserved = [queue for queue, names in responding.items() if not names]
    raise SetupError(f"No worker answers for the queue {' or '.join(unserved)}.")


def scheduler() -> str:
    if not status.scheduler_is_alive():
        raise SetupError("No scheduled task has finished in two minutes. Is beat running?")
    if late := [schedule.name for schedule in status.schedules() if schedule.is_late]:
        raise CheckWarningError(f"Late: {', '.join(late)}.")
    return "Scheduled tasks run on time."


def jobs() -> str:
    now, unfinished = timezone.now(), Job.objects.filter(state__in=UNFINISHED)
    stuck = unfinished.filter(created_at__lt=now - STUCK_AFTER).count()
    failed = Job.objects.filter(state=JobState.FAILED, finished_at__gt=now - timedelta(1)).count()
    if stuck or failed:
        raise CheckWarningError(
            f"{stuck:,} are older than an hour, and {failed:,} failed in the last day. "
            "See the workers' logs."
        )
    return f"{unfinished.count():,} under way; none failed in the last day."


Status = Literal["ok", "warning", "failed", "skipped"]

# Each entry has a name, a check, and the name of the check that it depends on.
CHECKS: list[tuple[str, Callable[[], str], str | None]] = [
    ("settings", essential_settings, None),
    ("web", web_security, "settings"),
    ("database", database, "settings"),
    ("pgvector", pgvector, "database"),
    ("row security", row_security, "database"),
    ("owner role", owner_role, "database"),
    ("server settings", server_settings, "database"),
    ("connections", connection_usage, "database"),
    ("clock", clock, "database"),
    ("keys", keys, "database"),
    ("files", files, "keys"),
    ("backups", backups, "files"),
    ("embedding model", embedding_model, "settings"),
    ("text encoder", text_encoder, "settings"),
    ("language model", language_model, "settings"),
    ("broker", broker, "settings"),
    ("workers", workers, "broker"),
    ("scheduler", scheduler, "database"),
    ("jobs", jobs, "database"),
]


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Status
    detail: str


def _run(check: Callable[[], str]) -> tuple[Status, str]:
    try:
        return "ok", check()
    except CheckSkippedError as reason:
        return "skipped", str(reason)
    except CheckWarningError as warning:
        return "warning", str(warning)
    except (SetupError, ServiceError, DatabaseError, OSError) as error:
        return "failed", str(error).partition("\n")[0]


def run_checks() -> list[Finding]:
    """Run every check.

    One is skipped if its part is not set up, or if one that it needs failed or was skipped.
    """
    found: dict[str, Finding] = {}
    for name, check, needs in CHECKS:
        if needs and found[needs].verdict in {"failed", "skipped"}:
            found[name] = Finding(name, "skipped", f"It needs: {needs}.")
        else:
            found[name] = Finding(name, *_run(check))
    return list(found.values())
