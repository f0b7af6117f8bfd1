import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from memgov.audit.chain import timestamp
from memgov.audit.checkpoints import write_checkpoint
from memgov.core.errors import ConflictError, InvalidError
from memgov.home import OWNER_URL, configuration, home_path
from memgov.operations.local.folders import HomeInUseError
from memgov.operations.local.offline_database import database_only
from memgov.operations.recovery import archive, backup
from tenants.ids import new_id
from tenants.keyring import LEDGER, check_master_key
from tenants.models import InstanceKey, Tenant

MARKERS = "backups"


def marker_of(manifest: archive.Manifest) -> str:
    """Stored beside the ledger. Where it is missing, the ledger is older than the backup."""
    return f"{MARKERS}/{manifest.id}"


def require_home() -> None:
    if not configuration().get("DATABASE_URL"):
        raise InvalidError(
            f"{home_path()} has never been up. Run `memgov up` there once, or set DATABASE_URL."
        )


@contextmanager
def running_database() -> Iterator[str]:
    """The owner's URL, of a running instance or of a stopped home's database, run meanwhile."""
    with ExitStack() as stack:
        try:
            url = stack.enter_context(database_only()).owner
        except HomeInUseError:
            url = configuration().get(OWNER_URL) or configuration()["DATABASE_URL"]
        yield url


def back_up(path: Path) -> archive.Manifest:
    """The file appears whole or not at all, and only its owner can read it."""
    require_home()
    if path.exists():
        raise ConflictError(f"{path} exists already. Name a new file.")
    if not path.parent.is_dir():
        raise InvalidError(f"There is no folder {path.parent}.")
    with (
        running_database() as url,
        TemporaryDirectory(dir=path.parent) as folder,
        Path(folder, "dump").open("w+b") as dump,
        Path(folder, "draft").open("wb") as draft,
    ):
        check_master_key()
        for tenant in Tenant.objects.all():
            write_checkpoint(tenant)
        made_at = timestamp(timezone.now())
        backup.dump_database(url, dump)
        applied = MigrationRecorder(connection).applied_migrations()
        manifest = archive.Manifest(
            id=str(new_id()),
            made_at=made_at,
            installation=bytes(InstanceKey.objects.get(purpose=LEDGER).wrapped_key).hex(),
            migrations=sorted(map(".".join, applied)),
            sha256=archive.digest_of(dump),
        )
        archive.pack(draft, manifest, dump)
        draft.flush()
        os.fsync(draft.fileno())
        default_storage.save(marker_of(manifest), ContentFile(made_at.encode()))
        os.fchmod(draft.fileno(), 0o600)
        Path(draft.name).rename(path)
    return manifest
