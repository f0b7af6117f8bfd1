"""Pages that list entities, and show an entity's card and graph."""

import math
from collections import defaultdict
from typing import Any, NamedTuple
from uuid import UUID

import django_tables2 as tables
from django.db.models import Count, Max, QuerySet
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter

from memgov.console.frame.components import NumberColumn, SubjectColumn, Table, TimeColumn
from memgov.console.frame.lists import EmptyState, ListPage
from memgov.console.frame.views import TenantPage
from memgov.knowledge.filters import EntityFilter
from memgov.knowledge.graph import Card, card_of, facts_seen_by
from memgov.knowledge.models import Fact
from memgov.memories.filters import SubjectFilter
from tenants.roles import Permission

# The graph's layout: one ring for each hop, with each entity near the one that it links to.
WIDTH, HEIGHT = 960, 560
RINGS = {0: (0, 0), 1: (210, 130), 2: (390, 240)}
# More nodes on a ring would be unreadable. The table below the graph lists them all.
MAX_NODES_PER_RING = {1: 12, 2: 24}
RADIUS = 14


class Node(NamedTuple):
    id: UUID
    name: str
    hops: int
    x: int
    y: int


class Line(NamedTuple):
    x1: int
    y1: int
    x2: int
    y2: int
    label: str
    label_x: int
    label_y: int


def _node(entity: UUID, name: str, hops: int, turn: float) -> Node:
    (across, down), angle = RINGS[hops], 2 * math.pi * turn + 0.3
    x, y = WIDTH / 2 + across * math.cos(angle), HEIGHT / 2 + down * math.sin(angle)
    return Node(entity, name, hops, round(x), round(y))


def _line(start: Node, end: Node, label: str) -> Line:
    """Return a line that stops short of the end's circle, so that the arrowhead is visible."""
    dx, dy = end.x - start.x, end.y - start.y
    share = 1 - RADIUS / max(RADIUS, math.hypot(dx, dy))
    tip = (round(start.x + dx * share), round(start.y + dy * share))
    return Line(start.x, start.y, *tip, label, start.x + dx // 2, start.y + dy // 2)


def draw(card: Card) -> tuple[list[Node], list[Line]]:
    """Lay out a card's graph, and return its nodes and lines."""
    inner = [each for each in card.neighbours if each.hops == 1][: MAX_NODES_PER_RING[1]]
    linked = {pair for e in card.edges for pair in ((e.source, e.target), (e.target, e.source))}
    outer = defaultdict(list)
    for each in [n for n in card.neighbours if n.hops == 2][: MAX_NODES_PER_RING[2]]:
        outer[next((n.id for n in inner if (n.id, each.id) in linked), None)].append(each)
    slots, taken = sum(len(outer[each.id]) or 1 for each in inner), 0
    nodes = [_node(card.id, card.name, 0, 0)]
    for each in inner:
        span = len(outer[each.id]) or 1
        nodes.append(_node(each.id, each.name, 1, (taken + (span - 1) / 2) / slots))
        nodes += [_node(n.id, n.name, 2, (taken + i) / slots) for i, n in enumerate(outer[each.id])]
        taken += span
    placed, types = {node.id: node for node in nodes}, defaultdict(list)
    for edge in card.edges:
        if edge.source in placed and edge.target in placed:
            types[edge.source, edge.target].append(edge.type)
    return nodes, [_line(placed[a], placed[b], ", ".join(each)) for (a, b), each in types.items()]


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
    empty = EmptyState(
        _("No entity yet"),
        _("One shows here when a memory names it, in its fields or in a plain statement."),
        icon="affiliate",
    )

    def rows(self) -> QuerySet[Fact]:
        """Return one row for each entity: its latest fact."""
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
    # Not the entity's name, which would stay in the browser's history after an erasure.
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
