"""Registers the stored interests for erasure."""

from django.db.models import QuerySet

from memgov.core.personal_data import Ids, Store, among, register, register_subject_rows
from memgov.knowledge.profiles.models import CurrentInterests
from memgov.memories.models import Memory


def _inferred_from(ids: Ids) -> QuerySet[CurrentInterests]:
    subjects = Memory.objects.filter(pk__in=among(ids)).values("subject")
    return CurrentInterests.objects.filter(subject__in=subjects, interests__isnull=False)


def _clear(ids: Ids) -> int:
    return _inferred_from(ids).update(interests=[], size=0)


register(Store("interests", CurrentInterests, _inferred_from, _clear))
register_subject_rows("profiles", CurrentInterests)
