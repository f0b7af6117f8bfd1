"""Installs PostgreSQL, pgvector and Redis once, into a cache that all homes share."""

import asyncio
import fcntl
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from memgov.home import SetupError, cache_path
from memgov.operations.local.accounts import servers_can_reach

CHANNEL = "conda-forge"
VERSIONS = {"postgresql": "18.6", "pgvector": "0.8.1", "redis-server": "8.8.0"}
SYSTEM_CACHE = Path("/var/cache/memgov")


def program(name: str) -> Path:
    """The path of `postgres`, `pg_dump`, `redis-server` or the like, downloaded if need be."""
    return installed(VERSIONS) / "bin" / name


def installed(versions: Mapping[str, str]) -> Path:
    """Return the folder that has these versions of these packages, and download them if need be."""
    cache = cache_path() if servers_can_reach(cache_path()) else SYSTEM_CACHE
    prefix = cache / ("servers-" + "-".join(versions.values()))
    try:
        if not (prefix / "complete").exists():
            _install_once(prefix, versions)
    except OSError as error:
        raise SetupError(
            f"Cannot install the servers in {cache}: {error.strerror}. "
            "Set MEMGOV_CACHE to a folder that you can write."
        ) from error
    return prefix


def _install_once(prefix: Path, versions: Mapping[str, str]) -> None:
    previous = os.umask(0o022)  # the servers' account must be able to run what root installs
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "servers.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                _report("Waiting for another memgov to download PostgreSQL and Redis ...")
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not (prefix / "complete").exists():
                # A prefix cannot be moved, so an interrupted install is redone in place.
                shutil.rmtree(prefix, ignore_errors=True)
                with TemporaryDirectory(dir=prefix.parent) as downloads:
                    asyncio.run(_download(prefix, versions, Path(downloads)))
                (prefix / "complete").touch()
    finally:
        os.umask(previous)


async def _download(prefix: Path, versions: Mapping[str, str], downloads: Path) -> None:
    import rattler  # slow to load, and needed only on the first start

    wanted = ", ".join(f"{name} {version}" for name, version in versions.items())
    _report(f"Downloading {wanted} (first start only) ...")
    try:
        packages = await rattler.solve(
            [CHANNEL],
            [f"{name}=={version}" for name, version in versions.items()],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(package.size or 0 for package in packages) / 1e6
        _report(f"Installing {len(packages)} packages ({megabytes:.0f} MB) in {prefix} ...")
        await rattler.install(packages, prefix, cache_dir=downloads / "packages")
    except Exception as error:  # rattler's errors have no common base
        cause = str(error).partition("\n")[0]
        raise SetupError(
            f"Cannot download PostgreSQL and Redis from the {CHANNEL} channel ({cause}). "
            "Check the network, or set DATABASE_URL and REDIS_URL to servers of your own."
        ) from error


def _report(progress: str) -> None:
    sys.stderr.write(progress + "\n")
