"""Where each entity of a card stands in its picture: on rings, each near the one it hangs from."""

import math
from collections import defaultdict
from typing import NamedTuple
from uuid import UUID

from memgov.knowledge.graph import Card

WIDTH, HEIGHT = 960, 560
RINGS = {0: (0, 0), 1: (210, 130), 2: (390, 240)}
# More than this on a ring cannot be read. The table below the picture has them all.
MOST_ON_A_RING = {1: 12, 2: 24}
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
    """It stops short of the end's circle, to leave the arrow in sight."""
    dx, dy = end.x - start.x, end.y - start.y
    share = 1 - RADIUS / max(RADIUS, math.hypot(dx, dy))
    tip = (round(start.x + dx * share), round(start.y + dy * share))
    return Line(start.x, start.y, *tip, label, start.x + dx // 2, start.y + dy // 2)


def draw(card: Card) -> tuple[list[Node], list[Line]]:
    inner = [each for each in card.neighbours if each.hops == 1][: MOST_ON_A_RING[1]]
    linked = {pair for e in card.edges for pair in ((e.source, e.target), (e.target, e.source))}
    outer = defaultdict(list)
    for each in [n for n in card.neighbours if n.hops == 2][: MOST_ON_A_RING[2]]:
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
