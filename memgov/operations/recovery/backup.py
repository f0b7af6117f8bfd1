"""Dumps the database to an encrypted backup file, and loads one."""

import hashlib
import hmac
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
from typing import IO, Any, cast

from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from memgov.audit.chain import canonical, timestamp
from memgov.audit.checkpoints import write_checkpoint
from memgov.compliance.table_rewrite import without_rewrites
from memgov.core.errors import ConflictError, InvalidError, UnavailableError
from memgov.home import OWNER_URL, configuration, home_path
from memgov.media.recovery import write_files
from memgov.operations.local.folders import HomeInUseError
from memgov.operations.local.offline_database import client_program, database_only
from memgov.operations.local.servers import program
from tenants.ids import new_id
from tenants.keyring import LEDGER, check_master_key, new_wrapped_key, unwrap
from tenants.models import InstanceKey, Tenant

# A backup is MAGIC, its own key wrapped by the master key, and one Cobblestone-256 message: the
# manifest as a line of JSON, pg_dump's archive, a tar of the tenants' files, and the tar's length.
MAGIC = b"memgov backup 2\n"
WRAPPED_KEY_BYTES = 40
FORMAT = 2
# Format 1 is a plain tar of these.
MANIFEST, DUMP = "manifest.json", "database.dump"
BLOCK_BYTES = 2**20
LENGTH_BYTES = 8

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
    format: int = FORMAT


class _Encrypting:
    """Writes a backup file. `finish` marks its end, without which it counts as damaged."""

    def __init__(self, target: IO[bytes]) -> None:
        wrapped = new_wrapped_key()
        self._target, self._cipher = target, Cobblestone256Encryptor(unwrap(wrapped), MAGIC)
        self.written = 0
        target.write(MAGIC + wrapped)

    def write(self, plain: bytes) -> None:
        self._target.write(self._cipher.update(plain))
        self.written += len(plain)

    def finish(self) -> None:
        self._target.write(self._cipher.finalize())


def _decrypted(file: IO[bytes]) -> Iterator[bytes]:
    if len(wrapped := file.read(WRAPPED_KEY_BYTES)) < WRAPPED_KEY_BYTES:
        raise ValueError("It ends early.")
    cipher = Cobblestone256Decryptor(unwrap(wrapped), MAGIC)
    while block := file.read(BLOCK_BYTES):
        yield cipher.update(block)
    yield cipher.finalize()


def _read_encrypted(file: IO[bytes], dump: IO[bytes], files: IO[bytes]) -> Manifest:
    """Read the rest of a backup after MAGIC, and write its archives to `dump` and `files`."""
    blocks, start = _decrypted(file), b""
    for block in blocks:
        if b"\n" in (start := start + block):
            break
    manifest, _, rest = start.partition(b"\n")
    dump.write(rest)
    dump.writelines(blocks)
    end = dump.seek(-LENGTH_BYTES, os.SEEK_END)
    start_of_files = dump.seek(end - int.from_bytes(dump.read()))
    shutil.copyfileobj(dump, files)
    files.seek(0)
    dump.truncate(start_of_files)
    return Manifest(**json.loads(manifest))


def _member(tar: tarfile.TarFile, name: str) -> IO[bytes]:
    if (file := tar.extractfile(name)) is None:
        raise KeyError(name)
    return file


def _read_tar(file: IO[bytes], dump: IO[bytes]) -> Manifest:
    """Read a backup of format 1, whose manifest has the archive's hash and is sealed by an HMAC."""
    file.seek(0)
    tar = tarfile.TarFile(fileobj=file)
    fields = dict(json.load(_member(tar, MANIFEST)))
    seal, digest = fields.pop("seal"), hashlib.sha256()
    key = hmac.digest(unwrap(bytes.fromhex(fields["installation"])), b"backup", "sha256")
    expected = hmac.digest(key, canonical(fields).encode(), "sha256").hex()
    archive = _member(tar, DUMP)
    while block := archive.read(BLOCK_BYTES):
        digest.update(block)
        dump.write(block)
    if not hmac.compare_digest(seal, expected) or fields.pop("sha256") != digest.hexdigest():
        raise ValueError("It was changed.")
    return Manifest(**fields)


@contextmanager
def opened(path: Path) -> Iterator[tuple[Manifest, IO[bytes], IO[bytes]]]:
    """Verify a whole backup against the master key, and yield its manifest, dump and files.

    That comes first because a restore runs the dump's SQL.
    """
    with path.open("rb") as file, TemporaryFile() as dump, TemporaryFile() as files:
        try:
            is_encrypted = file.read(len(MAGIC)) == MAGIC
            manifest = _read_encrypted(file, dump, files) if is_encrypted else _read_tar(file, dump)
        except (InvalidTag, tarfile.TarError, KeyError, TypeError, ValueError):
            raise InvalidError(
                f"{path} is damaged, or is no backup of memgov's. Nothing was changed."
            ) from None
        except UnavailableError:
            raise InvalidError(
                "MEMGOV_MASTER_KEY is not the key that this backup was made under. "
                "Add that one to MEMGOV_FALLBACK_MASTER_KEYS. Nothing was changed."
            ) from None
        yield manifest, dump, files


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


def dump_database(url: str, target: "IO[bytes] | _Encrypting") -> None:
    """Dump the database from one snapshot, so that the instance can keep serving."""
    login, environment = _login(url)
    command = [str(client_program("pg_dump")), *login, "--format=custom", "--schema=public"]
    with TemporaryFile() as errors:
        options: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": errors}
        with subprocess.Popen(command, env=environment, **options) as pg_dump:
            assert pg_dump.stdout
            while block := pg_dump.stdout.read(BLOCK_BYTES):
                target.write(block)
        if pg_dump.returncode:
            errors.seek(0)
            raise _failure("pg_dump", errors.read())


def _rewound(file: IO[bytes]) -> int:
    """Return the file's descriptor, for a child process to read it from its start."""
    file.flush()
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    return file.fileno()


@contextmanager
def _script_command(source: IO[bytes]) -> Iterator[list[str]]:
    """Yield a pg_restore command that prints the dump, from its standard input, as SQL.

    It omits grants, which come from the owner's default privileges.
    """
    with TemporaryDirectory() as folder:
        contents = Path(folder, "contents")
        pg_restore = client_program("pg_restore")
        listed = subprocess.run([pg_restore, "--list"], stdin=_rewound(source), capture_output=True)
        if listed.returncode:
            # The system's may be older than the pg_dump that made the backup.
            pg_restore = program("pg_restore")
            listed = subprocess.run(
                [pg_restore, "--list"], stdin=_rewound(source), capture_output=True
            )
        if listed.returncode:
            raise _failure("pg_restore", listed.stderr)
        # The schema itself stays, with pgvector and the default privileges in it.
        lines = listed.stdout.splitlines(keepends=True)
        contents.write_bytes(b"".join(line for line in lines if b" SCHEMA " not in line))
        options = ["--no-owner", "--no-privileges", "--file=-", f"--use-list={contents}"]
        yield [str(pg_restore), *options]


def _copy_script(
    command: list[str], source: IO[bytes], target: IO[bytes], errors: IO[bytes]
) -> bool:
    """Pipe pg_restore's SQL to `target`, and return whether it is complete."""
    with subprocess.Popen(
        command, stdin=_rewound(source), stdout=subprocess.PIPE, stderr=errors
    ) as pg_restore:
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
            if loaded := _copy_script(script, source, psql.stdin, errors):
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
        without_rewrites(),
        Path(folder, "draft").open("wb") as temporary,
    ):
        check_master_key()
        for tenant in Tenant.objects.all():
            write_checkpoint(tenant)
        made_at = timestamp(timezone.now())
        applied = MigrationRecorder(connection).applied_migrations()
        manifest = Manifest(
            id=str(new_id()),
            made_at=made_at,
            installation=bytes(InstanceKey.objects.get(purpose=LEDGER).wrapped_key).hex(),
            migrations=sorted(map(".".join, applied)),
        )
        encrypting = _Encrypting(temporary)
        encrypting.write(json.dumps(asdict(manifest)).encode() + b"\n")
        dump_database(url, encrypting)
        # After the dump, so that every file that it has a key for is there.
        start_of_files = encrypting.written
        write_files(cast(IO[bytes], encrypting))
        encrypting.write((encrypting.written - start_of_files).to_bytes(LENGTH_BYTES))
        encrypting.finish()
        temporary.flush()
        os.fsync(temporary.fileno())
        default_storage.save(marker_of(manifest), ContentFile(made_at.encode()))
        os.fchmod(temporary.fileno(), 0o600)
        Path(temporary.name).rename(path)
    return manifest
