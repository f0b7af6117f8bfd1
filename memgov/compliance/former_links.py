"""Erasing the earlier versions of a memory that an edit has since unlinked from a person."""

from collections.abc import Iterable

from django.db.models import Exists, OuterRef, Q, QuerySet

from memgov.compliance.belongings import Belongings
from memgov.compliance.models import Erasure, FormerLink, Place, TextMatch
from memgov.memories.models import State, Version
from memgov.memories.visibility import unconcealed


def readable_versions() -> QuerySet[Version]:
    """Query the earlier versions that no erasure has hidden."""
    hiding = FormerLink.objects.filter(
        memory=OuterRef("memory"), version__gte=OuterRef("number"), erasure__isnull=False
    )
    return Version.objects.filter(~Exists(hiding))


def _linked_texts(link: FormerLink) -> set[str]:
    versions = Version.objects.filter(memory=link.memory_id, number__lte=link.version)
    return {fields["content"] for fields in versions.values_list("fields", flat=True)}


def linked_versions(links: Iterable[FormerLink]) -> QuerySet[Version]:
    """Query the versions that had these links, and later ones with the same text (a rollback)."""
    ids: list[int] = []
    for link in links:
        texts = _linked_texts(link)
        versions = Version.objects.filter(memory=link.memory_id).values_list("pk", "fields")
        ids += [pk for pk, fields in versions if fields["content"] in texts]
    return Version.objects.filter(pk__in=ids)


def _still_has_linked_text(link: FormerLink) -> bool:
    return link.memory.version <= link.version or link.memory.content in _linked_texts(link)


def hide_linked_versions(erasure: Erasure, belongings: Belongings) -> None:
    """Hide the versions that had a link to the person.

    A memory whose current text may be from that time is offered to an officer as a match.
    """
    links = [link for link in belongings.former_links if link.erasure is None]
    doubtful = {link.memory_id for link in links if _still_has_linked_text(link)}
    offered = TextMatch.objects.filter(erasure=erasure).values("memory")
    memories = unconcealed().filter(pk__in=doubtful | belongings.derived_before_edit)
    TextMatch.objects.bulk_create(
        TextMatch(
            erasure=erasure,
            memory_id=pk,
            place=Place.BACKUP if state == State.DELETED else Place.MEMORY,
        )
        for pk, state in memories.exclude(pk__in=offered).values_list("pk", "state")
    )
    claimed = FormerLink.objects.filter(pk__in=[link.pk for link in links])
    claimed.update(erasure=erasure.pk, subject=None)


def hidden_links(erasure: Erasure, *, held: bool) -> QuerySet[FormerLink]:
    """Query the links whose versions this erasure has hidden, with a hold on them or without."""
    links = FormerLink.objects.filter(erasure=erasure.pk)
    on_hold = Q(memory__held=True) | Q(memory__subject__held=True)
    return links.filter(on_hold) if held else links.exclude(on_hold)
