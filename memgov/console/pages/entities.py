from typing import Any

import django_tables2 as tables
from django.db.models import Count, Max, QuerySet
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter

from memgov.console.frame.components import NumberColumn, SubjectColumn, Table, TimeColumn
from memgov.console.frame.lists import Empty, ListPage
from memgov.console.frame.views import TenantPage
from memgov.console.pages.drawing import HEIGHT, WIDTH, draw
from memgov.knowledge.filters import EntityFilter
from memgov.knowledge.graph import card_of, facts_seen_by
from memgov.knowledge.models import Fact
from memgov.memories.filters import SubjectFilter
from tenants.roles import Permission


class EntityTable(Table):
    name = tables.Column(_("Entity"), orderable=False, attrs={"td": {"class": "headline"}})
    subject = SubjectColumn(accessor="memory__subject")
    memories = NumberColumn(_("Memories"), orderable=False)
    stated_at = TimeColumn(_("Last stated"))

    def render_name(self, value: str, record: Fact) -> str:
        name = self.view.disclosure.text(value)
        return format_html('<a href="{}">{}</a>', self.view.url("entity", record.entity), name)

    def value_name(self, value: str) -> str:
        return str(self.view.disclosure.text(value))


class Filters(EntityFilter):
    name = CharFilter(label=_("Whole name"), method="by_name")
    subject = SubjectFilter("memory__subject", label=_("Subject"), strip=False)


class Entities(ListPage):
    title = _("Entities")
    subtitle = _("The people, places and things that memories name. Each subject has its own.")
    permission = Permission.VIEW_CONTENT
    table_class = EntityTable
    filterset_class = Filters
    ordering = "-stated_at"
    empty = Empty(
        _("No entity yet"),
        _("One shows here when a memory names it, in its fields or in a plain statement."),
        icon="affiliate",
    )

    def rows(self) -> QuerySet[Fact]:
        """The last fact about an entity stands for it."""
        last = facts_seen_by(self.actor).values("entity").annotate(last=Max("pk")).values("last")
        return Fact.objects.filter(pk__in=last).select_related("memory__subject")

    def decorate(self, rows: list[Any]) -> None:
        about = facts_seen_by(self.actor).filter(entity__in=[fact.entity for fact in rows])
        counts = dict(about.values_list("entity").annotate(Count("memory", distinct=True)))
        for fact in rows:
            fact.memories = counts.get(fact.entity, 0)


class EntityCard(TenantPage):
    template_name = "console/knowledge/card.html"
    permission = Permission.VIEW_CONTENT
    nav = "entities"
    # Not its name, which would stay in the browser's history after an erasure.
    title = _("Entity")
    hops = 1

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        card = card_of(self.actor, self.kwargs["pk"], hops=self.hops)
        names = {card.id: card.name, **{each.id: each.name for each in card.neighbours}}
        return super().get_context_data(
            card=card,
            subject=card.facts[0][1].subject,
            relations=[(edge, names[edge.source], names[edge.target]) for edge in card.edges],
        )


class Graph(EntityCard):
    template_name = "console/knowledge/graph.html"
    hops = 2

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        context = super().get_context_data()
        nodes, lines = draw(context["card"])
        return {**context, "nodes": nodes, "lines": lines, "box": f"0 0 {WIDTH} {HEIGHT}"}
