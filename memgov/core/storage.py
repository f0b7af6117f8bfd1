"""The file store on a disk. It holds the ledger, so what was saved must survive a crash."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from django.conf import settings
from django.core.files.base import File
from django.core.files.storage import FileSystemStorage, default_storage

from memgov.core.errors import UnavailableError

TEMP_FOLDER = ".drafts"


def file_store() -> str:
    """Describe the file store's location, for messages."""
    if settings.MEMGOV_S3_BUCKET:
        return f"The bucket {settings.MEMGOV_S3_BUCKET}"
    return f"The folder {settings.MEMGOV_HOME / 'files'}"


@contextmanager
def store_errors_as_unavailable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"The file store cannot be used ({error.strerror}).") from error


@store_errors_as_unavailable()
def stored_names(folder: str) -> list[str]:
    try:
        return sorted(default_storage.listdir(folder)[1])
    except FileNotFoundError:
        return []


def media_folder(tenant_uid: object) -> str:
    """Return the folder of a tenant's pictures, recordings and documents."""
    return f"media/{tenant_uid}"


def _fsync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class DiskStorage(FileSystemStorage):
    """A storage that saves each file atomically and durably, as an object store does."""

    def _save(self, name: str, content: "File[Any]") -> str:
        root, target = Path(self.location), Path(self.path(name))
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in (root / TEMP_FOLDER, target.parent):
            folder.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=root / TEMP_FOLDER, delete=False) as temporary:
            try:
                temporary.writelines(content.chunks())
                temporary.flush()
                os.fsync(temporary.fileno())
                Path(temporary.name).replace(target)
            finally:
                Path(temporary.name).unlink(missing_ok=True)
        for folder in target.parents:
            if folder.is_relative_to(root):
                _fsync_folder(folder)
        return name
