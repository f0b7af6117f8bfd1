"""The file store in an S3-compatible bucket. It needs the extra `s3`."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.core.files.base import ContentFile
from storages.backends.s3 import S3Storage

# An erasure writes its ledger entry under the tenant's lock, so a dead server must fail soon.
CLIENT_CONFIG = Config(
    connect_timeout=3,
    read_timeout=10,
    retries={"mode": "standard", "total_max_attempts": 2},
    # Not every compatible server knows the newer checksums.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code")
        raise OSError(errno.EIO, f"the bucket's server answered {code}") from error
    except (BotoCoreError, Boto3Error) as error:
        raise OSError(errno.EIO, f"no use of the bucket: {type(error).__name__}") from error


class BucketStorage(S3Storage):  # type: ignore[misc]
    """An S3 storage that raises OSError, as the disk storage does."""

    def __init__(self, **options: Any) -> None:
        # A self-hosted server seldom has a host name for each bucket.
        addressing = Config(s3={"addressing_style": "path" if options["endpoint_url"] else "auto"})
        super().__init__(**options, client_config=CLIENT_CONFIG.merge(addressing))
        self.transfer_config.use_threads = False

    def _open(self, name: str, mode: str = "rb") -> "ContentFile[bytes]":
        with _as_os_error(), super()._open(name, mode) as file:
            return ContentFile(file.read(), name)

    def _save(self, name: str, content: Any) -> Any:
        with _as_os_error():
            return super()._save(name, content)

    def delete(self, name: str) -> None:
        with _as_os_error():
            super().delete(name)

    def exists(self, name: str) -> Any:
        with _as_os_error():
            return super().exists(name)

    def listdir(self, name: str) -> Any:
        with _as_os_error():
            return super().listdir(name)
