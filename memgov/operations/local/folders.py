"""The folders, secrets and lock of one home, and the system account that its servers run as."""

import base64
import fcntl
import os
import pwd
import re
import secrets
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from memgov.home import SetupError, read_record, write_record

SYSTEM_STATE = Path("/var/lib/memgov")
# A socket's path is limited to 103 bytes on macOS and 107 on Linux. It also goes into URLs and
# lists, so only plain characters are allowed.
SOCKET_FOLDER = re.compile(r"[\w./-]{1,85}", re.ASCII)


def server_account() -> pwd.struct_passwd | None:
    """Return the account that the servers run as, or None for the caller's own.

    PostgreSQL refuses to run as root, so under root the servers use an unprivileged account.
    """
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def servers_can_access(folder: Path) -> bool:
    """Return whether the servers may traverse every existing folder on the path."""
    return server_account() is None or all(
        step.stat().st_mode & stat.S_IXOTH for step in (folder, *folder.parents) if step.exists()
    )


def make_traversable(folder: Path) -> None:
    """Create the missing folders of a path so that the servers can traverse them.

    Existing folders are not changed.
    """
    previous = os.umask(0o066 if server_account() else 0o077)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    finally:
        os.umask(previous)


def chown_to_servers(path: Path) -> None:
    if account := server_account():
        os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)


def write_for_servers(path: Path, text: str) -> None:
    """Write a file that only the servers may read. A symlink at the path is not followed."""
    path.unlink(missing_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(text)
    chown_to_servers(path)


class HomeInUseError(SetupError):
    pass


@dataclass(frozen=True)
class HomeFolders:
    """The folders and server passwords of one home."""

    home: Path
    record: dict[str, str]  # servers.json: passwords, and the folders outside the home

    @classmethod
    def of(cls, home: Path) -> "HomeFolders":
        """Read the home's record, or write it on first use."""
        record = read_record(home / "servers.json")
        before = dict(record)
        for name in ("superuser", "owner", "application", "redis"):
            record.setdefault(f"{name}_password", secrets.token_hex(24))
        has_database = (home / "postgres").exists()
        if not has_database and not servers_can_access(home):
            record.setdefault("state", str(SYSTEM_STATE / secrets.token_hex(8)))
        if not SOCKET_FOLDER.fullmatch(str(Path(record.get("state", home)) / "run")):
            # Not TMPDIR, which may be just as long or as private.
            record.setdefault("sockets", f"/tmp/memgov-{secrets.token_hex(8)}")
        if record != before:
            write_record(home / "servers.json", record)
        return cls(home, record)

    @property
    def state(self) -> Path:
        """The folder for the servers' data: the home, unless their account cannot access it."""
        return Path(self.record.get("state", self.home))

    @property
    def database(self) -> Path:
        return self.state / "postgres"

    @property
    def sockets(self) -> Path:
        return Path(self.record.get("sockets", self.state / "run"))

    @property
    def logs(self) -> Path:
        return self.home / "logs"

    def password(self, name: str) -> str:
        return self.record[f"{name}_password"]

    def save(self, **values: str) -> None:
        """Save these values in servers.json."""
        self.record.update(values)
        write_record(self.home / "servers.json", self.record)

    def make_socket_folder(self) -> None:
        if not servers_can_access(self.state):
            raise SetupError(
                f"PostgreSQL does not run as root, and no other account can reach {self.state}. "
                "Move the home to where others may pass (chmod o+x on each folder above it)."
            )
        self.sockets.mkdir(mode=0o700, exist_ok=True)
        account = server_account()
        trusted = {os.geteuid(), account.pw_uid} if account else {os.geteuid()}
        if self.sockets.is_symlink() or self.sockets.stat().st_uid not in trusted:
            raise SetupError(
                f"{self.sockets} belongs to another user. Run memgov as that user, or remove it."
            )
        chown_to_servers(self.sockets)

    def configure(self, values: dict[str, str]) -> None:
        """Write config.json for commands to find. Secrets are made once; other entries stay."""
        stored = read_record(self.home / "config.json")
        for name in ("MEMGOV_SECRET_KEY", "MEMGOV_MASTER_KEY"):
            # An operator who supplies a key means to keep it off this disk.
            if not os.environ.get(name):
                stored.setdefault(name, base64.urlsafe_b64encode(os.urandom(32)).decode())
        write_record(self.home / "config.json", {**stored, **values})


@contextmanager
def lock_home(home: Path) -> Iterator[HomeFolders]:
    """Create the home if needed, and lock it against other instances."""
    with ExitStack() as locks:
        try:
            make_traversable(home)
            locks.enter_context(_locked(home))
            folders = HomeFolders.of(home)
            folders.logs.mkdir(mode=0o700, exist_ok=True)
            if folders.state != home:
                # A copy of this home would name the same database.
                make_traversable(folders.state)
                locks.enter_context(_locked(folders.state))
        except OSError as error:
            cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise SetupError(
                f"Cannot use {error.filename or home} for memgov's state: {cause}. "
                "Set MEMGOV_HOME to a folder that you can write."
            ) from error
        yield folders


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    # The kernel drops the lock with its process, so `kill -9` leaves no stale one.
    with os.fdopen(os.open(folder / "lock", os.O_RDWR | os.O_CREAT, 0o600), "r+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HomeInUseError(
                f"memgov is already running in {folder} (process {lock.read()}). "
                "Stop it first, or set MEMGOV_HOME to another folder."
            ) from None
        lock.truncate()
        lock.write(str(os.getpid()))
        lock.flush()
        yield
