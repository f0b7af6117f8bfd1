"""Driving pg_dump, pg_restore and psql as the owner's role."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from memgov.core.errors import UnavailableError
from memgov.operations.local.offline_database import client_program
from memgov.operations.local.programs import program

HEADER_LINES = 30

# memgov's tables and functions. pgvector's belong to their extension, and stay. All are named
# before any is dropped: a partition that went with its table no longer has a name.
_DROP_ALL = """
DO $$ DECLARE statement text; BEGIN
    FOREACH statement IN ARRAY ARRAY(
        SELECT format('DROP %s IF EXISTS %s CASCADE', kind, name) FROM (
            SELECT 'TABLE', oid::regclass::text, oid, tableoid, relnamespace, relowner
            FROM pg_class WHERE relkind IN ('r', 'p')
            UNION ALL
            SELECT 'ROUTINE', oid::regprocedure::text, oid, tableoid, pronamespace, proowner
            FROM pg_proc
        ) object (kind, name, id, catalog, namespace, owner)
        WHERE namespace = 'public'::regnamespace AND pg_has_role(owner, 'USAGE') AND NOT EXISTS (
            SELECT FROM pg_depend WHERE (classid, objid, deptype) = (catalog, id, 'e')
        )
    ) LOOP EXECUTE statement; END LOOP;
END $$;
"""


def _login(url: str) -> tuple[list[str], dict[str, str]]:
    """Arguments and an environment, since any user can read a command line."""
    parts = conninfo_to_dict(url)
    password = {"PGPASSWORD": str(parts.pop("password"))} if "password" in parts else {}
    return ["--no-password", f"--dbname={make_conninfo('', **parts)}"], {**os.environ, **password}


def _failure(step: str, said: bytes) -> UnavailableError:
    # The first error only: the lines after it can quote a row.
    lines = said.decode(errors="replace").splitlines() or ["it was stopped"]
    cause = next((line for line in lines if "error" in line.lower()), lines[0])
    if "row-level security" in cause:
        cause += ". The role in MEMGOV_OWNER_DATABASE_URL needs BYPASSRLS"
    return UnavailableError(f"{step} failed: {cause.rstrip('.')}. Nothing was changed.")


def dump_database(url: str, target: IO[bytes]) -> None:
    """One snapshot, so the instance may go on serving."""
    login, environment = _login(url)
    command = [str(client_program("pg_dump")), *login, "--format=custom", "--schema=public"]
    result = subprocess.run(command, env=environment, stdout=target, stderr=subprocess.PIPE)
    if result.returncode:
        raise _failure("pg_dump", result.stderr)


@contextmanager
def _script_command(source: IO[bytes]) -> Iterator[list[str]]:
    """A pg_restore that prints the dump as SQL. Rights come from the owner's default privileges."""
    with TemporaryDirectory() as folder:
        copy, contents = Path(folder, "dump"), Path(folder, "contents")
        source.seek(0)
        with copy.open("wb") as file:
            shutil.copyfileobj(source, file)
        pg_restore = client_program("pg_restore")
        listed = subprocess.run([pg_restore, "--list", copy], capture_output=True)
        if listed.returncode:
            # The system's may be older than the pg_dump that made the backup.
            pg_restore = program("pg_restore")
            listed = subprocess.run([pg_restore, "--list", copy], capture_output=True)
        if listed.returncode:
            raise _failure("pg_restore", listed.stderr)
        # The schema itself stays, with pgvector and the default privileges in it.
        lines = listed.stdout.splitlines(keepends=True)
        contents.write_bytes(b"".join(line for line in lines if b" SCHEMA " not in line))
        options = ["--no-owner", "--no-privileges", "--file=-", f"--use-list={contents}"]
        yield [str(pg_restore), *options, str(copy)]


def _copy_script(command: list[str], target: IO[bytes], errors: IO[bytes]) -> bool:
    """Pipe pg_restore's SQL to `target`, and say whether it is complete."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as pg_restore:
        assert pg_restore.stdout
        # pg_restore 17 and later begin with a setting that PostgreSQL 15 and 16 do not have.
        header = islice(pg_restore.stdout, HEADER_LINES)
        target.writelines(line for line in header if line != b"SET transaction_timeout = 0;\n")
        shutil.copyfileobj(pg_restore.stdout, target)
    return not pg_restore.returncode


def replace_database(url: str, source: IO[bytes], *, then: bytes) -> None:
    """Drop everything, load the dump and run `then`, all in one transaction."""
    login, environment = _login(url)
    with _script_command(source) as script, TemporaryFile() as errors:
        # From the same release as pg_restore, whose script may use its newest commands.
        psql = subprocess.Popen(
            [Path(script[0]).with_name("psql"), *login, "--no-psqlrc", "--set=ON_ERROR_STOP=1"],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        assert psql.stdin
        loaded = False
        # Not --single-transaction, which would commit a script that ends early.
        with suppress(BrokenPipeError), psql:
            psql.stdin.write(f"BEGIN; SET client_min_messages = error; {_DROP_ALL}".encode())
            if loaded := _copy_script(script, psql.stdin, errors):
                psql.stdin.write(then + b";\nCOMMIT;\n")
        if psql.wait() or not loaded:
            errors.seek(0)
            raise _failure("Loading the backup", errors.read())
