from collections import defaultdict
from functools import cached_property
from typing import Any

import django_tables2 as tables
from django.db.models import Count, Q, QuerySet
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter, FilterSet

from memgov.accounts.keys import in_force
from memgov.console.frame.components import NumberColumn, Table, TimeColumn
from memgov.console.frame.lists import Empty, ListPage
from memgov.console.frame.pieces import LinkColumn
from memgov.console.pages.consents import Consents
from memgov.memories.models import Agent
from memgov.memories.sharing.consents import all_consents
from memgov.memories.sharing.models import Consent
from memgov.memories.visibility import visible_to
from tenants.roles import Permission


class AgentFilters(FilterSet):
    name = CharFilter(lookup_expr="icontains", label=_("Name"))


class AgentTable(Table):
    name = LinkColumn(_("Agent"), "agent")
    memory_count = NumberColumn(_("Memories"), orderable=False)
    key_count = NumberColumn(_("Bound keys"), orderable=False)
    sources = tables.Column(_("Also reads from (subjects)"), orderable=False)
    created_at = TimeColumn(_("First seen"))


class Agents(ListPage):
    title = _("Agents")
    subtitle = _("A key that is bound to an agent reads its own memories and what it is granted.")
    permission = Permission.MANAGE_ACCESS
    table_class = AgentTable
    filterset_class = AgentFilters
    ordering = "name"
    empty = Empty(
        _("No agents yet"), _("An agent shows here once a memory or a key names it."), icon="robot"
    )

    def rows(self) -> QuerySet[Agent]:
        return Agent.objects.all()

    def decorate(self, rows: list[Any]) -> None:
        written = visible_to(self.actor).filter(agent__in=rows)
        memories = dict(written.values_list("agent").annotate(count=Count("*")))
        keys = dict(
            self.tenant.api_keys.filter(in_force()).values_list("agent").annotate(Count("pk"))
        )
        grants = all_consents().filter(to_agent__in=rows).order_by("from_agent__name")
        sources = defaultdict(list)
        for reader, writer, subjects in grants.values_list("to_agent", "from_agent__name").annotate(
            Count("pk")
        ):
            sources[reader].append(f"{writer} ({subjects:,})")
        for agent in rows:
            agent.memory_count, agent.key_count = memories.get(agent.pk, 0), keys.get(agent.name, 0)
            agent.sources = ", ".join(sources[agent.pk])


class AgentDetail(Consents):
    template_name = "console/administration/agent.html"
    subtitle = _("What it may read of other agents' memories, and they of its.")
    permission = Permission.MANAGE_ACCESS
    nav = "agents"
    empty = Empty(
        _("No grants"),
        _("A grant is a subject's consent. Record one on the subject's page."),
        icon="user-check",
    )

    @cached_property
    def agent(self) -> Agent:
        return get_object_or_404(Agent.objects.all(), pk=self.kwargs["pk"])

    def rows(self) -> QuerySet[Consent]:
        return all_consents().filter(Q(from_agent=self.agent) | Q(to_agent=self.agent))

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(title=self.agent.name, **context)
