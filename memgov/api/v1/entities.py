from collections.abc import Callable, Collection, Iterable
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.lists import ListView
from memgov.api.v1.conflicts import mask_for
from memgov.api.v1.serializers import READ, Shape
from memgov.api.views import ApiView
from memgov.core.errors import NotFoundError
from memgov.core.formats import iso
from memgov.core.inputs import Name, Time
from memgov.knowledge.filters import EntityFilter
from memgov.knowledge.graph import MOST_HOPS, card_of, facts_seen_by
from memgov.knowledge.models import Fact
from memgov.memories.models import Memory
from memgov.memories.output import masker_for
from tenants.actors import Actor

HIDDEN = "[redacted]"


class EntitySerializer(Shape):
    id = serializers.UUIDField()
    name = serializers.CharField(help_text="`user` stands for the subject.")
    subject = serializers.CharField(allow_null=True)


class FactSerializer(Shape):
    memory = serializers.UUIDField()
    attribute = serializers.CharField(allow_null=True)
    content = serializers.CharField()
    confidence = serializers.FloatField()
    created_at = Time()


class NeighbourSerializer(Shape):
    id = serializers.UUIDField()
    name = serializers.CharField()
    hops = serializers.IntegerField()


class EdgeSerializer(Shape):
    source = serializers.UUIDField()  # type: ignore[assignment]
    type = serializers.CharField()
    target = serializers.UUIDField()
    memory = serializers.UUIDField()


class CardSerializer(EntitySerializer):
    facts = FactSerializer(many=True, help_text="The latest first.")
    neighbours = NeighbourSerializer(many=True)
    relations = EdgeSerializer(many=True)
    truncated = serializers.BooleanField(help_text="There are more facts or relations than these.")


class CardQuerySerializer(Shape):
    hops = serializers.IntegerField(min_value=1, max_value=MOST_HOPS, default=1)
    subject = Name(required=False, help_text="Answer 404 unless the card is this subject's.")


def _mask_within(actor: Actor, memories: Iterable[UUID]) -> Callable[[str, UUID], str]:
    """Masks a piece of a memory, which only the words around it may show to be a secret."""
    masker = masker_for(actor)
    if masker is None:
        return lambda piece, memory_id: piece
    texts = dict(Memory.objects.filter(pk__in=memories).values_list("pk", "content"))

    def mask(piece: str, memory_id: UUID) -> str:
        text = texts.get(memory_id, piece)
        before, after = text.casefold(), masker.text(text).casefold()
        lost = any(word in before and word not in after for word in piece.casefold().split())
        return HIDDEN if lost else masker.text(piece)

    return mask


@extend_schema_view(get=extend_schema(summary="List entities"))
class Entities(ListView):
    scopes = {"GET": READ}
    item_serializer = EntitySerializer
    filterset_class = EntityFilter
    ordering = ("entity",)

    def rows(self) -> QuerySet[Fact]:
        return facts_seen_by(self.actor).select_related("memory__subject").distinct("entity")

    def show(self, page: list[Any]) -> Any:
        mask = _mask_within(self.actor, [fact.memory_id for fact in page])
        return [
            {
                "id": str(fact.entity),
                "name": mask(fact.name, fact.memory_id),
                "subject": fact.memory.subject and mask(fact.memory.subject.name, fact.memory_id),
            }
            for fact in page
        ]


class OneEntity(ApiView):
    scopes = {"GET": READ}

    def query_names(self) -> Collection[str]:
        return ("hops", "subject")

    @extend_schema(
        summary="Read an entity's card and its neighbours",
        parameters=[CardQuerySerializer],
        responses=CardSerializer,
    )
    def get(self, request: Request, id: UUID) -> Response:
        """Reading a card is no access."""
        asked = CardQuerySerializer().run_validation(request.query_params.dict())
        card = card_of(self.actor, id, hops=asked["hops"])
        latest = card.facts[0][1]
        subject = latest.subject.name if latest.subject else None
        if subject and asked.get("subject", subject) != subject:
            raise NotFoundError(f"There is no entity {id}.")
        sources = [*(m.pk for _, m in card.facts), *(each.memory_id for each in card.edges)]
        mask = _mask_within(self.actor, [*sources, *(n.memory_id for n in card.neighbours)])
        whole = mask_for(self.actor)
        facts = [
            {
                "memory": str(memory.pk),
                "attribute": mask(attribute, memory.pk) or None,
                "content": whole(memory.content),
                "confidence": round(memory.confidence, 6),
                "created_at": iso(memory.created_at),
            }
            for attribute, memory in card.facts
        ]
        neighbours = [
            {"id": str(each.id), "name": mask(each.name, each.memory_id), "hops": each.hops}
            for each in card.neighbours
        ]
        relations = [
            {"source": str(a), "type": mask(kind, pk), "target": str(b), "memory": str(pk)}
            for a, kind, b, pk in card.edges
        ]
        return Response(
            {
                "id": str(id),
                "name": mask(card.name, latest.pk),
                "subject": subject and whole(subject),
                "facts": facts,
                "neighbours": neighbours,
                "relations": relations,
                "truncated": card.truncated,
            }
        )
