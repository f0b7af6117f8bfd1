from collections.abc import Sequence
from typing import Any

import django_tables2 as tables
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _
from django_filters import FilterSet

from memgov.console.frame.components import (
    ActorColumn,
    MemoryColumn,
    NumberColumn,
    SubjectColumn,
    Table,
    TimeColumn,
    ValueColumn,
)
from memgov.console.frame.lists import Action, Empty
from memgov.console.pages.deciding import Inbox
from memgov.knowledge.promotion import decide_proposals, knowledge, proposals
from memgov.memories.filters import SubjectFilter
from memgov.memories.models import Memory
from tenants.roles import Permission


class ProposalTable(Table):
    id = tables.Column(_("Id"), visible=False, orderable=False)
    memory = MemoryColumn()
    subject = SubjectColumn()
    confidence = ValueColumn(_("Confidence"))
    reference_count = NumberColumn(_("References"))


class KnowledgeTable(ProposalTable):
    decided_by = ActorColumn(_("Approved by"), accessor="promotion__decided_by")
    decided_at = TimeColumn(_("Approved"), accessor="promotion__decided_at")


class ProposalFilters(FilterSet):
    subject = SubjectFilter(label=_("Subject"), strip=False)


class Proposals(Inbox):
    template_name = "console/knowledge/proposals.html"
    title = _("Knowledge")
    subtitle = _(
        "Facts that proved themselves. Once approved, one is in every context of its subject."
    )
    table_class: type[Table] = ProposalTable
    filterset_class = ProposalFilters
    ordering = "-reference_count"
    actions: Sequence[Action] = (
        Action("approve", _("Approve"), icon="check", permission=Permission.REVIEW),
        Action("reject", _("Reject"), icon="x", permission=Permission.REVIEW),
    )
    empty = Empty(
        _("Nothing is proposed"),
        _("A memory is proposed when its confidence and references meet the policy."),
        icon="bulb",
    )

    def rows(self) -> QuerySet[Memory]:
        return proposals(self.actor).select_related("subject")

    def decide(self, action: str, ids: list[Any], note: str) -> int:
        return decide_proposals(actor=self.actor, ids=ids, approve=action == "approve", note=note)


class Approved(Proposals):
    nav = "proposals"
    title = _("Approved knowledge")
    subtitle = _("Protected, and in every context of its subject. An edit needs another approval.")
    table_class = KnowledgeTable
    actions = (Action("reject", _("Withdraw"), icon="x", permission=Permission.REVIEW),)
    empty = Empty(_("Nothing is approved yet"), icon="bulb")

    def rows(self) -> QuerySet[Memory]:
        return knowledge(self.actor).select_related("subject", "promotion")
