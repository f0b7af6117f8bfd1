"""Filters for erasure requests and holds."""

from typing import Any

from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter, ChoiceFilter, FilterSet

from memgov.compliance.models import Outcome, Regime, Stage
from memgov.core.inputs import FlagFilter, TimeFilter
from tenants.keyring import subject_digest
from tenants.scope import current_tenant


def _of_subject(rows: QuerySet[Any], field: str, name: str) -> QuerySet[Any]:
    digest = subject_digest(current_tenant(), name)
    return rows.filter(Q(digests__contains=[digest]) | Q(**{field: digest}))


class ErasureFilter(FilterSet):
    subject = CharFilter("subject_digest", label=_("Subject"), method=_of_subject, strip=False)
    open = FlagFilter("closed_at", "isnull", label=_("Open"))
    stage = ChoiceFilter(label=_("Stage"), choices=Stage.choices)
    outcome = ChoiceFilter(label=_("Outcome"), choices=Outcome.choices)
    regime = ChoiceFilter(label=_("Regime"), choices=Regime.choices)
    due_before = TimeFilter("due_at", "lt", label=_("Due before"))


class HoldFilter(FilterSet):
    subject = CharFilter("subject__digest", label=_("Subject"), method=_of_subject, strip=False)
    in_force = FlagFilter("released_at", "isnull", label=_("In force"))
