"""PostgreSQL refuses to run as root, so root lends the servers an unprivileged account."""

import os
import pwd
import stat
from pathlib import Path


def server_account() -> pwd.struct_passwd | None:
    """The account that the servers run under, or None if that is the caller's own."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")


def servers_can_reach(folder: Path) -> bool:
    """Whether the servers may enter every folder on the way that exists so far."""
    return server_account() is None or all(
        step.stat().st_mode & stat.S_IXOTH for step in (folder, *folder.parents) if step.exists()
    )


def make_passable(folder: Path) -> None:
    """Make what is missing of a path that the servers cross. Existing folders stay as they are."""
    previous = os.umask(0o066 if server_account() else 0o077)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    finally:
        os.umask(previous)


def hand_to_servers(path: Path) -> None:
    if account := server_account():
        os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)


def write_for_servers(path: Path, text: str) -> None:
    """Write a file that only the servers may read, never through a link left in its place."""
    path.unlink(missing_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(text)
    hand_to_servers(path)
