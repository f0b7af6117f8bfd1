"""Registers files, previews and vectors. They go with the last of a file's memories."""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from memgov.core.personal_data import Ids, Store, among, delete_rows, register, register_rows
from memgov.media import store
from memgov.media.files import export_files
from memgov.media.models import MediaFile, MediaLink, Preview
from tenants.scope import current_tenant


def _files_left_empty(ids: Ids) -> QuerySet[MediaFile]:
    links = MediaLink.objects.filter(memory__in=among(ids))
    others = MediaLink.objects.filter(file=OuterRef("pk")).exclude(memory__in=among(ids))
    return MediaFile.objects.filter(~Exists(others), pk__in=links.values("file"))


def _previews(ids: Ids) -> QuerySet[Preview]:
    return Preview.objects.filter(file__in=_files_left_empty(ids))


def _vectors(ids: Ids) -> QuerySet[Preview]:
    return _previews(ids).filter(vector__isnull=False)


def _erase_bytes(ids: Ids) -> int:
    """Delete the files before the receipt is signed. `_remove_files` counts them."""
    files = list(_files_left_empty(ids).values_list("pk", flat=True))
    store.mark_erased(current_tenant(), files)
    store.delete(current_tenant(), files)
    return 0


def _remove_files(ids: Ids) -> int:
    if not (files := list(_files_left_empty(ids).values_list("pk", flat=True))):
        return 0
    # Only after the commit, since a purge may still be rolled back.
    tenant = current_tenant()
    transaction.on_commit(lambda: store.delete(tenant, files), robust=True)
    return delete_rows(MediaFile.objects.filter(pk__in=files))


def _no_rows(ids: Ids) -> QuerySet[MediaFile]:
    return MediaFile.objects.none()


register(Store("media_files", MediaFile, _no_rows, _erase_bytes, order=-23, purged=False))
register(
    Store("media_vectors", Preview, _vectors, lambda ids: _vectors(ids).update(vector=""), -22)
)
register(Store("media_thumbnails", Preview, _previews, order=-21))
register(
    Store("media_files", MediaFile, _files_left_empty, _remove_files, -20, export=export_files)
)
register_rows("media_transcripts", MediaLink)
