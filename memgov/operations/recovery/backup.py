"""Dumps the database to a backup file, which is a tar with a manifest, and loads one."""

import hashlib
import hmac
import io
import json
import os
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from memgov.audit.chain import canonical, timestamp
from memgov.audit.checkpoints import write_checkpoint
from memgov.core.errors import ConflictError, InvalidError, UnavailableError
from memgov.home import OWNER_URL, configuration, home_path
from memgov.operations.local.folders import HomeInUseError
from memgov.operations.local.offline_database import client_program, database_only
from memgov.operations.local.servers import program
from tenants.ids import new_id
from tenants.keyring import LEDGER, check_master_key, unwrap
from tenants.models import InstanceKey, Tenant

# A backup is a plain tar of `manifest.json` and pg_dump's `database.dump`.
MANIFEST, DUMP = "manifest.json", "database.dump"
FORMAT = 1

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
MARKERS = "backups"


@dataclass(frozen=True)
class Manifest:
    id: str
    made_at: str
    # The ledger's key, wrapped and in hex. It identifies the installation and tests the master key.
    installation: str
    migrations: list[str]
    sha256: str
    format: int = FORMAT

    @property
    def seal(self) -> str:
        """An HMAC of the manifest, which only the master key's holder can compute.

        It is needed because a restore runs the dump's SQL.
        """
        key = hmac.digest(unwrap(bytes.fromhex(self.installation)), b"backup", "sha256")
        return hmac.digest(key, canonical(asdict(self)).encode(), "sha256").hex()


def digest_of(file: Any) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()


def pack(target: IO[bytes], manifest: Manifest, dump: IO[bytes]) -> None:
    """Write the manifest and the dump into a tar file."""
    sealed = io.BytesIO(json.dumps({**asdict(manifest), "seal": manifest.seal}, indent=2).encode())
    with tarfile.open(fileobj=target, mode="w") as tar:
        for name, content in ((MANIFEST, sealed), (DUMP, dump)):
            member = tarfile.TarInfo(name)
            member.size, member.mode = content.seek(0, io.SEEK_END), 0o600
            content.seek(0)
            tar.addfile(member, content)


def _member(tar: tarfile.TarFile, name: str) -> IO[bytes]:
    if (file := tar.extractfile(name)) is None:
        raise KeyError(name)
    return file


@contextmanager
def opened(path: Path) -> Iterator[tuple[Manifest, IO[bytes]]]:
    """Open a backup, verify it against the master key, and yield its manifest and dump."""
    damaged = InvalidError(f"{path} is damaged, or is no backup of memgov's. Nothing was changed.")
    with path.open("rb") as file:
        try:
            tar = tarfile.TarFile(fileobj=file)
            fields = dict(json.load(_member(tar, MANIFEST)))
            seal, dump = fields.pop("seal"), _member(tar, DUMP)
            manifest = Manifest(**fields)
            intact = hmac.compare_digest(seal, manifest.seal) and digest_of(dump) == manifest.sha256
        except (tarfile.TarError, KeyError, TypeError, ValueError):
            raise damaged from None
        except UnavailableError:
            raise InvalidError(
                "MEMGOV_MASTER_KEY is not the key that this backup was made under. "
                "Add that one to MEMGOV_FALLBACK_MASTER_KEYS. Nothing was changed."
            ) from None
        if not intact:
            raise damaged
        yield manifest, dump


def _login(url: str) -> tuple[list[str], dict[str, str]]:
    """Return connection arguments, and an environment with the password.

    Any user can read a command line, so the password is not an argument.
    """
    parts = conninfo_to_dict(url)
    password = {"PGPASSWORD": str(parts.pop("password"))} if "password" in parts else {}
    return ["--no-password", f"--dbname={make_conninfo('', **parts)}"], {**os.environ, **password}


def _failure(step: str, output: bytes) -> UnavailableError:
    # The first error only: the lines after it can quote a row.
    lines = output.decode(errors="replace").splitlines() or ["it was stopped"]
    cause = next((line for line in lines if "error" in line.lower()), lines[0])
    if "row-level security" in cause:
        cause += ". The role in MEMGOV_OWNER_DATABASE_URL needs BYPASSRLS"
    return UnavailableError(f"{step} failed: {cause.rstrip('.')}. Nothing was changed.")


def dump_database(url: str, target: IO[bytes]) -> None:
    """Dump the database from one snapshot, so that the instance can keep serving."""
    login, environment = _login(url)
    command = [str(client_program("pg_dump")), *login, "--format=custom", "--schema=public"]
    result = subprocess.run(command, env=environment, stdout=target, stderr=subprocess.PIPE)
    if result.returncode:
        raise _failure("pg_dump", result.stderr)


@contextmanager
def _script_command(source: IO[bytes]) -> Iterator[list[str]]:
    """Yield a pg_restore command that prints the dump as SQL.

    It omits grants, which come from the owner's default privileges.
    """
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
    """Pipe pg_restore's SQL to `target`, and return whether it is complete."""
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


def marker_of(manifest: Manifest) -> str:
    """Return the name of the file that marks this backup in the file store.

    If it is missing, the ledger is older than the backup.
    """
    return f"{MARKERS}/{manifest.id}"


def require_home() -> None:
    if not configuration().get("DATABASE_URL"):
        raise InvalidError(
            f"{home_path()} has never been up. Run `memgov up` there once, or set DATABASE_URL."
        )


@contextmanager
def running_database() -> Iterator[str]:
    """Yield the owner's database URL. If the home is stopped, run its database meanwhile."""
    with ExitStack() as stack:
        try:
            url = stack.enter_context(database_only()).owner
        except HomeInUseError:
            url = configuration().get(OWNER_URL) or configuration()["DATABASE_URL"]
        yield url


def back_up(path: Path) -> Manifest:
    """Write a backup to `path` atomically. Only the file's owner can read it."""
    require_home()
    if path.exists():
        raise ConflictError(f"{path} exists already. Name a new file.")
    if not path.parent.is_dir():
        raise InvalidError(f"There is no folder {path.parent}.")
    with (
        running_database() as url,
        TemporaryDirectory(dir=path.parent) as folder,
        Path(folder, "dump").open("w+b") as dump,
        Path(folder, "draft").open("wb") as temporary,
    ):
        check_master_key()
        for tenant in Tenant.objects.all():
            write_checkpoint(tenant)
        made_at = timestamp(timezone.now())
        dump_database(url, dump)
        applied = MigrationRecorder(connection).applied_migrations()
        manifest = Manifest(
            id=str(new_id()),
            made_at=made_at,
            installation=bytes(InstanceKey.objects.get(purpose=LEDGER).wrapped_key).hex(),
            migrations=sorted(map(".".join, applied)),
            sha256=digest_of(dump),
        )
        pack(temporary, manifest, dump)
        temporary.flush()
        os.fsync(temporary.fileno())
        default_storage.save(marker_of(manifest), ContentFile(made_at.encode()))
        os.fchmod(temporary.fileno(), 0o600)
        Path(temporary.name).rename(path)
    return manifest
