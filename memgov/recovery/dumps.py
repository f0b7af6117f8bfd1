"""Driving pg_dump, pg_restore and psql as the owner's role."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from memgov.embedded.database import client_program
from tenants.errors import UnavailableError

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


def _failure(program: str, said: bytes) -> UnavailableError:
    # The first error only: the lines after it can quote a row.
    lines = said.decode(errors="replace").splitlines() or ["it was stopped"]
    cause = next((line for line in lines if "error" in line.lower()), lines[0])
    if "row-level security" in cause:
        cause += ". The role in MEMGOV_OWNER_DATABASE_URL needs BYPASSRLS"
    return UnavailableError(f"{program} failed: {cause.rstrip('.')}. Nothing was changed.")


def dump(url: str, target: IO[bytes]) -> None:
    """One snapshot, so the instance may go on serving."""
    login, environment = _login(url)
    command = [str(client_program("pg_dump")), *login, "--format=custom", "--schema=public"]
    result = subprocess.run(command, env=environment, stdout=target, stderr=subprocess.PIPE)
    if result.returncode:
        raise _failure("pg_dump", result.stderr)


@contextmanager
def _script_command(source: IO[bytes]) -> Iterator[list[str | Path]]:
    """A pg_restore that prints the dump as SQL. Rights come from the owner's default privileges."""
    with TemporaryDirectory() as folder:
        copy, contents = Path(folder, "dump"), Path(folder, "contents")
        source.seek(0)
        with copy.open("wb") as file:
            shutil.copyfileobj(source, file)
        program = client_program("pg_restore")
        listed = subprocess.run([program, "--list", copy], capture_output=True)
        if listed.returncode:
            raise _failure("pg_restore", listed.stderr)
        # The schema itself stays, with pgvector and the default privileges in it.
        lines = listed.stdout.splitlines(keepends=True)
        contents.write_bytes(b"".join(line for line in lines if b" SCHEMA " not in line))
        yield [program, "--no-owner", "--no-privileges", "--file=-", f"--use-list={contents}", copy]


def replace_database(url: str, source: IO[bytes], *, then: bytes) -> None:
    """Drop everything, load the dump and run `then`, all in one transaction."""
    login, environment = _login(url)
    command = [str(client_program("psql")), *login, "--no-psqlrc", "--set=ON_ERROR_STOP=1"]
    with _script_command(source) as script, TemporaryFile() as errors:
        psql = subprocess.Popen(
            command,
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
            psql.stdin.flush()
            if loaded := not subprocess.run(script, stdout=psql.stdin, stderr=errors).returncode:
                psql.stdin.write(then + b";\nCOMMIT;\n")
        if psql.wait() or not loaded:
            errors.seek(0)
            raise _failure("Loading the backup", errors.read())
