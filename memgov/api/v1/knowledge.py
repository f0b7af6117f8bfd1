"""Routes for entities, promotion to knowledge, consolidation and repair."""

from collections.abc import Callable, Collection, Iterable
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.conflicts import mask_for
from memgov.api.v1.memories import MemoryListView
from memgov.api.v1.serializers import (
    ADMIN,
    READ,
    READ_OR_ADMIN,
    DecidedSerializer,
    DecisionsView,
    NoteSerializer,
    ResponseSerializer,
)
from memgov.api.views import ApiView, ListView
from memgov.core.errors import NotFoundError
from memgov.core.formats import iso
from memgov.core.inputs import CanonicalName, Choice, Id, Items, Name, StrictSerializer, Time
from memgov.core.jobs.models import JobState
from memgov.ingest.consolidate import start_consolidation
from memgov.ingest.drafts import MAX_BATCH, OPTIONAL
from memgov.ingest.repair.flags import decide_flags, open_flags
from memgov.ingest.repair.undo import Left, UndoTarget, plan_undo, undo_writes
from memgov.knowledge.filters import EntityFilter
from memgov.knowledge.graph import MAX_HOPS, card_of, facts_seen_by
from memgov.knowledge.models import Consolidation, Fact
from memgov.knowledge.promotion import decide_proposals, knowledge, proposals
from memgov.knowledge.repair.models import Flag, FlagReason
from memgov.memories.models import Memory
from memgov.memories.serialize import masker_for
from memgov.memories.visibility import with_names
from tenants.actors import Actor

REDACTED = "[redacted]"


class EntitySerializer(ResponseSerializer):
    id = serializers.UUIDField()
    name = serializers.CharField(help_text="`user` stands for the subject.")
    subject = serializers.CharField(allow_null=True)


class FactSerializer(ResponseSerializer):
    memory = serializers.UUIDField()
    attribute = serializers.CharField(allow_null=True)
    content = serializers.CharField()
    confidence = serializers.FloatField()
    created_at = Time()


class NeighbourSerializer(ResponseSerializer):
    id = serializers.UUIDField()
    name = serializers.CharField()
    hops = serializers.IntegerField()


class EdgeSerializer(ResponseSerializer):
    source = serializers.UUIDField()  # type: ignore[assignment]
    type = serializers.CharField()
    target = serializers.UUIDField()
    memory = serializers.UUIDField()


class CardSerializer(EntitySerializer):
    facts = FactSerializer(many=True, help_text="The latest first.")
    neighbours = NeighbourSerializer(many=True)
    relations = EdgeSerializer(many=True)
    truncated = serializers.BooleanField(help_text="There are more facts or relations than these.")


class CardQuerySerializer(ResponseSerializer):
    hops = serializers.IntegerField(min_value=1, max_value=MAX_HOPS, default=1)
    subject = CanonicalName(
        required=False, help_text="Answer 404 unless the card is this subject's."
    )


def _fragment_masker(actor: Actor, memories: Iterable[UUID]) -> Callable[[str, UUID], str]:
    """Return a function that masks a fragment of a memory, such as an entity's name.

    It checks the whole memory, because only the surrounding words may mark a fragment as a secret.
    """
    masker = masker_for(actor)
    if masker is None:
        return lambda piece, memory_id: piece
    texts = dict(Memory.objects.filter(pk__in=memories).values_list("pk", "content"))

    def mask(piece: str, memory_id: UUID) -> str:
        text = texts.get(memory_id, piece)
        before, after = text.casefold(), masker.text(text).casefold()
        lost = any(word in before and word not in after for word in piece.casefold().split())
        return REDACTED if lost else masker.text(piece)

    return mask


@extend_schema_view(get=extend_schema(summary="List entities"))
class Entities(ListView):
    scopes = {"GET": READ}
    item_serializer = EntitySerializer
    filterset_class = EntityFilter
    ordering = ("entity",)

    def rows(self) -> QuerySet[Fact]:
        return facts_seen_by(self.actor).select_related("memory__subject").distinct("entity")

    def serialize_page(self, page: list[Any]) -> Any:
        mask = _fragment_masker(self.actor, [fact.memory_id for fact in page])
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
        params = CardQuerySerializer().run_validation(request.query_params.dict())
        card = card_of(self.actor, id, hops=params["hops"])
        latest = card.facts[0][1]
        subject = latest.subject.name if latest.subject else None
        if subject and params.get("subject", subject) != subject:
            raise NotFoundError(f"There is no entity {id}.")
        sources = [*(m.pk for _, m in card.facts), *(each.memory_id for each in card.edges)]
        mask = _fragment_masker(self.actor, [*sources, *(n.memory_id for n in card.neighbours)])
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


@extend_schema_view(get=extend_schema(summary="List the memories that were approved as knowledge"))
class Knowledge(MemoryListView):
    scopes = {"GET": READ_OR_ADMIN}

    def rows(self) -> QuerySet[Memory]:
        return with_names(knowledge(self.actor))


@extend_schema_view(get=extend_schema(summary="List the memories that are proposed as knowledge"))
class Proposals(MemoryListView):
    scopes = {"GET": ADMIN}

    def rows(self) -> QuerySet[Memory]:
        return with_names(proposals(self.actor))


class ProposalDecisionSerializer(NoteSerializer):
    memories = Items(child=Id(), max_length=MAX_BATCH, allow_empty=False, source="ids")
    decision = Choice(["approve", "reject"], help_text="To reject knowledge withdraws it.")


@extend_schema_view(
    post=extend_schema(
        summary="Approve or reject proposals",
        request=ProposalDecisionSerializer,
        responses=DecidedSerializer,
    )
)
class ProposalDecisions(DecisionsView):
    decision_serializer = ProposalDecisionSerializer

    def decide(self, ids: set[UUID], decision: str, note: str) -> int:
        return decide_proposals(actor=self.actor, ids=ids, approve=decision == "approve", note=note)


class ConsolidationSerializer(ResponseSerializer):
    id = serializers.UUIDField(source="pk")
    state = serializers.ChoiceField(JobState.choices, source="job.state")
    summaries = serializers.IntegerField()
    archived = serializers.IntegerField()


class Consolidations(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Consolidate now", request=None, responses={202: ConsolidationSerializer}
    )
    def post(self, request: Request) -> Response:
        self.body(StrictSerializer)
        return Response(ConsolidationSerializer(start_consolidation(actor=self.actor)).data, 202)


class OneConsolidation(ApiView):
    scopes = {"GET": ADMIN}

    @extend_schema(summary="Read a consolidation", responses=ConsolidationSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        run = Consolidation.objects.select_related("job").filter(pk=id).first()
        if run is None:
            raise NotFoundError(f"There is no consolidation {id}.")
        return Response(ConsolidationSerializer(run).data)


class FlagSerializer(ResponseSerializer):
    id = serializers.UUIDField()
    memory = serializers.UUIDField(source="memory_id")
    sign = serializers.ChoiceField(FlagReason.choices)
    count = serializers.IntegerField(
        help_text="Accesses, complaints, memories of the writer, or requests to forget."
    )
    raised_at = Time()


@extend_schema_view(get=extend_schema(summary="List flagged memories, newest first"))
class Flags(ListView):
    scopes = {"GET": ADMIN}
    item_serializer = FlagSerializer
    ordering = ("-id",)

    def rows(self) -> QuerySet[Flag]:
        return open_flags(self.actor)


class FlagDecisionSerializer(NoteSerializer):
    flags = Items(child=Id(), max_length=MAX_BATCH, allow_empty=False, source="ids")
    decision = Choice(["quarantine", "dismiss"])


@extend_schema_view(
    post=extend_schema(
        summary="Quarantine flagged memories, or dismiss their flags",
        request=FlagDecisionSerializer,
        responses=DecidedSerializer,
    )
)
class FlagDecisions(DecisionsView):
    decision_serializer = FlagDecisionSerializer

    def decide(self, ids: set[UUID], decision: str, note: str) -> int:
        return decide_flags(
            actor=self.actor, ids=ids, quarantine=decision == "quarantine", note=note
        )


class SuspectSerializer(StrictSerializer):
    key = Id(help_text="The id of a key. Give this or `agent`.", **OPTIONAL)
    agent = CanonicalName(**OPTIONAL)
    since = Time(help_text="Inclusive, by the time of arrival.")
    until = Time(help_text="Exclusive.")


class UndoSerializer(SuspectSerializer, NoteSerializer):
    preview = Name(help_text="From the preview. If the plan has changed since, nothing is done.")


def _ids(help_text: str) -> Any:
    return serializers.ListField(child=serializers.UUIDField(), help_text=help_text)


class PlanSerializer(ResponseSerializer):
    preview = serializers.CharField(source="digest")
    quarantine = _ids("What it wrote.")
    roll_back = serializers.DictField(
        child=serializers.IntegerField(), help_text="What it edited, with the version to return to."
    )
    reinstate = _ids("What its statements and decisions had superseded.")
    restore = _ids("What it discarded, archived or quarantined.")
    protection = serializers.DictField(
        child=serializers.BooleanField(),
        help_text="What it protected or unprotected, with the value to return to.",
    )
    skipped = _ids("What is left as it is, in whole or in part.")
    skipped_because = serializers.DictField(
        child=serializers.ChoiceField(Left.choices), source="skipped"
    )


class UndoPreview(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Preview the undoing of what a key or agent wrote",
        request=SuspectSerializer,
        responses=PlanSerializer,
    )
    def post(self, request: Request) -> Response:
        target = UndoTarget(**self.body(SuspectSerializer))
        return Response(PlanSerializer(plan_undo(actor=self.actor, target=target)).data)


class Undo(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(
        summary="Undo what a key or agent wrote", request=UndoSerializer, responses=PlanSerializer
    )
    def post(self, request: Request) -> Response:
        given = self.body(UndoSerializer)
        previewed, note = given.pop("preview"), given.pop("note")
        done = undo_writes(
            actor=self.actor, target=UndoTarget(**given), previewed=previewed, note=note
        )
        return Response(PlanSerializer(done).data)
