"""A backup's file: a plain tar of `manifest.json` and pg_dump's `database.dump`."""

import hashlib
import hmac
import io
import json
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

from memgov.audit.chain import canonical
from memgov.core.errors import InvalidError, UnavailableError
from tenants.keyring import unwrap

MANIFEST, DUMP = "manifest.json", "database.dump"
FORMAT = 1


@dataclass(frozen=True)
class Manifest:
    id: str
    made_at: str
    # The ledger's key, wrapped and in hex. It tells the installation and tests the master key.
    installation: str
    migrations: list[str]
    sha256: str
    format: int = FORMAT

    @property
    def seal(self) -> str:
        """Only the master key's holder can make it. A restore runs the dump's SQL."""
        key = hmac.digest(unwrap(bytes.fromhex(self.installation)), b"backup", "sha256")
        return hmac.digest(key, canonical(asdict(self)).encode(), "sha256").hex()


def digest_of(file: Any) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()


def pack(target: IO[bytes], manifest: Manifest, dump: IO[bytes]) -> None:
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
    """The manifest and the dump, once both are known to be whole and this master key's."""
    damaged = InvalidError(f"{path} is damaged, or is no backup of memgov's. Nothing was changed.")
    with path.open("rb") as file:
        try:
            tar = tarfile.TarFile(fileobj=file)
            fields = dict(json.load(_member(tar, MANIFEST)))
            seal, dump = fields.pop("seal"), _member(tar, DUMP)
            manifest = Manifest(**fields)
            whole = hmac.compare_digest(seal, manifest.seal) and digest_of(dump) == manifest.sha256
        except (tarfile.TarError, KeyError, TypeError, ValueError):
            raise damaged from None
        except UnavailableError:
            raise InvalidError(
                "MEMGOV_MASTER_KEY is not the key that this backup was made under. "
                "Add that one to MEMGOV_FALLBACK_MASTER_KEYS. Nothing was changed."
            ) from None
        if not whole:
            raise damaged
        yield manifest, dump
