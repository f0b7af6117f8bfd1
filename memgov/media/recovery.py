"""Copies files into a backup, and brings the file store in line with a restored database."""

import tarfile
from contextlib import suppress
from datetime import timedelta
from io import BytesIO
from typing import IO

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from memgov.media import store
from memgov.media.models import MediaFile
from memgov.media.reading import remove_file
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope


def _paths() -> set[str]:
    tenants = Tenant.objects.all()
    return {store.path_of(tenant, pk) for tenant in tenants for pk in store.stored_ids(tenant)}


def write_files(target: IO[bytes]) -> None:
    """Stream every file as a tar archive. Each stays encrypted under its own key."""
    with tarfile.open(fileobj=target, mode="w|") as archive:
        for path in sorted(_paths()):
            # It may have been removed just now.
            with suppress(FileNotFoundError), default_storage.open(path) as stored:
                data, member = stored.read(), tarfile.TarInfo(path)
                member.size = len(data)
                archive.addfile(member, BytesIO(data))


def remove_erased_files() -> None:
    """Remove again the erased files that a restore brought back. It follows the ledger's replay."""
    for tenant in Tenant.objects.exclude(status=Tenant.Status.CLOSED).select_related("plan"):
        if not (erased := store.erased_ids(tenant)):
            continue
        with tenant_scope(tenant):
            for file in MediaFile.objects.filter(pk__in=erased):
                with locked(tenant):
                    remove_file(Actor.system(tenant, "ledger"), file)


def restore_files(source: IO[bytes]) -> None:
    """Put back the files that the database has now, after its erasures, and delete all others."""
    tenants = list(Tenant.objects.all())
    wanted = _paths() - {store.path_of(t, pk) for t in tenants for pk in store.erased_ids(t)}
    if source.read(1):  # a backup of an earlier release has no archive
        source.seek(0)
        with tarfile.open(fileobj=source, mode="r|") as archive:
            for member in archive:
                is_missing = member.name in wanted and not default_storage.exists(member.name)
                if is_missing and (content := archive.extractfile(member)):
                    default_storage.save(member.name, ContentFile(content.read()))
    for tenant in tenants:
        store.delete_stray_files(tenant, grace=timedelta(0))
