"""Select the memories that held at a time, with the text that they had then."""

from collections.abc import Sequence
from copy import copy
from datetime import datetime
from uuid import UUID

from django.db.models import F, Q

from memgov.memories.models import Memory, Version


def stated_by(at: datetime) -> Q:
    """Return the filter for memories whose `valid_from` is at or before a time."""
    return Q(first_stated_at__lte=at) | Q(first_stated_at=None, created_at__lte=at)


def existed_at(at: datetime) -> Q:
    """Return the filter for memories that had been stated by a time, perhaps in other words."""
    return Q(first_stated_at__lte=at) | Q(created_at__lte=at)


def restated_within(start: datetime, end: datetime) -> Q:
    """Return the filter for memories that were stated in a period, apart from their creation.

    A source sends a memory with an external id again whether or not anybody said it again.
    """
    return Q(first_stated_at__gte=start, first_stated_at__lt=end) | Q(
        restated_at__gte=start, restated_at__lt=end, external_digest=None
    )


def not_ended_by(at: datetime) -> Q:
    """Return the filter that corresponds to `Memory.valid_until` being null or after a time."""
    return ~Q(superseded_at__lte=at) & ~Q(expiry_given=True, expires_at__lte=at, protected=False)


def as_they_were(memories: Sequence[Memory], at: datetime) -> dict[UUID, Memory]:
    """Return each memory as it read at a time. One whose text of then is not kept is left out.

    For a memory that was edited since, this is a copy, which must not be saved.
    """
    found = {memory.pk: memory for memory in memories if memory.valid_from <= at}
    edited = {memory.pk: memory for memory in memories if memory.pk not in found}
    ends = {pk: min(m.valid_from, m.superseded_at or m.valid_from) for pk, m in edited.items()}
    # A version with a link that was removed since may be about somebody whom a key may not see.
    versions = Version.objects.filter(memory__in=edited).exclude(
        memory__former_links__version__gte=F("number")
    )
    for version in versions.order_by("-number"):
        pk = version.memory_id
        if pk in found or version.valid_from is None:
            continue
        if version.valid_from > at:
            ends[pk] = min(ends[pk], version.valid_from)
        else:
            then = found[pk] = copy(edited[pk])
            then.content, then.version = version.fields["content"], version.number
            then.first_stated_at, then.superseded_at = version.valid_from, ends[pk]
            then.restated_at = version.valid_from
    return found
