"""Registers files, previews and vectors.

A file holds all that its memories say. So an erasure of any of them destroys it, while a purge
leaves it until the last.
"""

from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from memgov.core.personal_data import Ids, Store, among, delete_rows, register
from memgov.media import store
from memgov.media.files import export_files
from memgov.media.models import MediaFile, MediaLink, Preview
from tenants.scope import current_tenant


def _links(ids: Ids) -> QuerySet[MediaLink]:
    return MediaLink.objects.filter(memory__in=among(ids))


def _files(ids: Ids) -> QuerySet[MediaFile]:
    return MediaFile.objects.filter(pk__in=_links(ids).values("file"))


def _previews(ids: Ids) -> QuerySet[Preview]:
    return Preview.objects.filter(file__in=_links(ids).values("file"))


def _vectors(ids: Ids) -> QuerySet[Preview]:
    return _previews(ids).filter(vector__isnull=False)


def _erase_files(ids: Ids) -> int:
    """Delete the files before the receipt is signed. Their other memories stay, as plain text."""
    if not (files := list(_files(ids).values_list("pk", flat=True))):
        return 0
    store.mark_erased(current_tenant(), files)
    store.delete(current_tenant(), files)
    delete_rows(MediaLink.objects.filter(file__in=files).exclude(memory__in=among(ids)))
    return delete_rows(MediaFile.objects.filter(pk__in=files))


def _remove_links(ids: Ids) -> int:
    """Delete the links, and each file that has no other."""
    others = MediaLink.objects.filter(file=OuterRef("pk")).exclude(memory__in=among(ids))
    if files := list(_files(ids).filter(~Exists(others)).values_list("pk", flat=True)):
        delete_rows(Preview.objects.filter(file__in=files))
        delete_rows(MediaFile.objects.filter(pk__in=files))
        # Only after the commit, since a purge may still be rolled back.
        tenant = current_tenant()
        transaction.on_commit(lambda: store.delete(tenant, files), robust=True)
    return delete_rows(_links(ids))


def _in_held_files() -> list[UUID]:
    held = MediaLink.objects.filter(Q(memory__held=True) | Q(memory__subject__held=True))
    links = MediaLink.objects.filter(file__in=held.values("file"))
    return list(links.values_list("memory", flat=True))


def _clear_vectors(ids: Ids) -> int:
    return _vectors(ids).update(vector="", clip_vector="")


register(Store("media_vectors", Preview, _vectors, _clear_vectors, order=-22, purged=False))
register(Store("media_thumbnails", Preview, _previews, order=-21, purged=False))
register(
    Store(
        "media_files",
        MediaFile,
        _files,
        _erase_files,
        order=-20,
        purged=False,
        export=export_files,
        also_held=_in_held_files,
    )
)
register(Store("media_transcripts", MediaLink, _links, _remove_links, order=-19))
