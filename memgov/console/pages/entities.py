"""Pages that list entities, and show an entity's card and graph."""

import math
from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from typing import Any, NamedTuple
from uuid import UUID

import django_tables2 as tables
from django.db.models import Count, Max, Q, QuerySet
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django_filters import CharFilter, FilterSet

from memgov.console.frame.components import NumberColumn, SubjectColumn, Table, TimeColumn
from memgov.console.frame.lists import EmptyState, ListPage
from memgov.console.frame.views import TenantPage
from memgov.console.pages.entity_names import MAX_SEARCHED, label_of, named_like, own_names
from memgov.core.personal_data import among
from memgov.knowledge.conflicts import disputed_among
from memgov.knowledge.facts import name_label
from memgov.knowledge.graph import Card, Edge, card_of, facts_seen_by
from memgov.knowledge.models import Fact
from memgov.memories.filters import SubjectFilter
from memgov.memories.models import Memory
from tenants.roles import Permission

# The graph's layout: one ring for each hop, with each entity near the one that it links to.
WIDTH, HEIGHT = 960, 620
INNER, OUTER = (230, 155), (390, 265)
# More nodes on a ring would be unreadable. The table below the graph lists them all.
MAX_INNER, MAX_OUTER = 8, 20
# Where a line's label is, from the inner end. Lines are further apart away from the centre.
LABEL_AT = 0.6
RADIUS = 14


class Node(NamedTuple):
    id: UUID
    name: str
    hops: int
    x: int
    y: int

    @property
    def is_upper(self) -> bool:
        """Return whether its name goes above it, away from its lines."""
        return self.y < HEIGHT / 2


class Line(NamedTuple):
    x1: int
    y1: int
    x2: int
    y2: int
    label: str
    label_x: int
    label_y: int
    # It is disputed or expired.
    is_doubted: bool = False


def _node(entity: UUID, name: str, hops: int, ring: tuple[int, int], turn: float) -> Node:
    (across, down), angle = ring, 2 * math.pi * turn + 0.3
    x, y = WIDTH / 2 + across * math.cos(angle), HEIGHT / 2 + down * math.sin(angle)
    return Node(entity, name, hops, round(x), round(y))


def _line(start: Node, end: Node, label: str) -> Line:
    """Return a line that stops short of the end's circle, so that the arrowhead is visible."""
    dx, dy = end.x - start.x, end.y - start.y
    share = 1 - RADIUS / max(RADIUS, math.hypot(dx, dy))
    tip = (round(start.x + dx * share), round(start.y + dy * share))
    along = LABEL_AT if start.hops <= end.hops else 1 - LABEL_AT
    return Line(
        start.x, start.y, *tip, label, round(start.x + dx * along), round(start.y + dy * along)
    )


def draw(card: Card, doubted: Container[Edge]) -> tuple[list[Node], list[Line]]:
    """Lay out a card's graph, and return its nodes and lines.

    With many neighbours, they get the outer ring and their own neighbours are left out.
    """
    inner = [each for each in card.neighbours if each.hops == 1][:MAX_OUTER]
    linked = {pair for e in card.edges for pair in ((e.source, e.target), (e.target, e.source))}
    outer = defaultdict(list)
    further = (
        [each for each in card.neighbours if each.hops == 2] if len(inner) <= MAX_INNER else []
    )
    for each in further[:MAX_OUTER]:
        outer[next((n.id for n in inner if (n.id, each.id) in linked), None)].append(each)
    slots, taken = sum(len(outer[each.id]) or 1 for each in inner), 0
    nodes, ring = [_node(card.id, card.name, 0, (0, 0), 0)], INNER if further else OUTER
    for each in inner:
        span = len(outer[each.id]) or 1
        nodes.append(_node(each.id, each.name, 1, ring, (taken + (span - 1) / 2) / slots))
        for place, far in enumerate(outer[each.id], taken):
            nodes.append(_node(far.id, far.name, 2, OUTER, place / slots))
        taken += span
    placed, between = {node.id: node for node in nodes}, defaultdict(list)
    for edge in card.edges:
        if edge.source in placed and edge.target in placed:
            between[edge.source, edge.target].append(edge)
    return nodes, [
        _line(placed[a], placed[b], ", ".join(label_of(edge.type) for edge in edges))._replace(
            is_doubted=any(edge in doubted for edge in edges)
        )
        for (a, b), edges in between.items()
    ]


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


class Filters(FilterSet):
    # The page applies it, since it needs the actor.
    name = CharFilter(label=_("Name, or a part of it"), method=lambda facts, *_given: facts)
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

    def filtered(self) -> tuple[QuerySet[Fact], Any]:
        facts, form = super().filtered()
        if not (text := form.cleaned_data.get("name")):
            return facts, form
        if facts.count() > MAX_SEARCHED:
            self.warn(
                _("A part of a name is looked for among the latest %(count)s entities.")
                % {"count": f"{MAX_SEARCHED:,}"}
            )
        similar = among(named_like(self.actor, facts, text))
        return facts.filter(Q(entity__in=similar) | Q(label=name_label(text))), form

    def decorate(self, rows: list[Any]) -> None:
        names = own_names(self.actor, [fact.memory for fact in rows])
        about = facts_seen_by(self.actor).filter(entity__in=[fact.entity for fact in rows])
        counts = dict(about.values_list("entity").annotate(Count("memory", distinct=True)))
        for fact in rows:
            fact.memories = counts.get(fact.entity, 0)
            fact.name = names.get(fact.entity, fact.name)


class EntityCard(TenantPage):
    template_name = "console/knowledge/card.html"
    permission = Permission.VIEW_CONTENT
    nav = "entities"
    # Not the entity's name, which would stay in the browser's history after an erasure.
    title = _("Entity")
    hops = 1

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        card = card_of(self.actor, self.kwargs["pk"], hops=self.hops)
        own = own_names(self.actor, [card.facts[0][1]])
        neighbours = [each._replace(name=own.get(each.id, each.name)) for each in card.neighbours]
        card = replace(card, name=own.get(card.id, card.name), neighbours=neighbours)
        names = {card.id: card.name, **{each.id: each.name for each in card.neighbours}}
        marks = self._marks({m.pk for _name, m in card.facts} | {e.memory_id for e in card.edges})
        return super().get_context_data(
            card=card,
            subject=card.facts[0][1].subject,
            facts=[(label_of(name), memory, marks[memory.pk]) for name, memory in card.facts],
            relations=[
                (e, names[e.source], label_of(e.type), names[e.target], marks[e.memory_id])
                for e in card.edges
            ],
        )

    def _marks(self, ids: set[UUID]) -> dict[UUID, list[tuple[Any, str]]]:
        """Return the label and the tone of each reason to doubt each memory."""
        marks, now = defaultdict(list), timezone.now()
        for pk in disputed_among(self.actor, ids):
            marks[pk].append((_("Disputed"), "yellow"))
        expired = Memory.objects.filter(pk__in=ids, expires_at__lte=now, protected=False)
        for pk in expired.values_list("pk", flat=True):
            marks[pk].append((_("Expired"), "orange"))
        return marks


class Graph(EntityCard):
    template_name = "console/knowledge/graph.html"
    hops = 2

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        context = super().get_context_data()
        doubted = {edge for edge, *_names, marks in context["relations"] if marks}
        nodes, lines = draw(context["card"], doubted)
        left_out = len(context["card"].neighbours) + 1 - len(nodes)
        drawing = {"nodes": nodes, "lines": lines, "box": f"0 0 {WIDTH} {HEIGHT}"}
        return {**context, **drawing, "left_out": left_out, "has_doubts": bool(doubted)}
