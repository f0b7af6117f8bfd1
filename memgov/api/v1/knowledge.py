"""Promotion to knowledge, and consolidation."""

from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.deciding import DecidedSerializer, DecisionsView
from memgov.api.v1.memories import MemoryListView
from memgov.api.v1.serializers import ADMIN, READ_OR_ADMIN, NoteSerializer, Shape
from memgov.api.views import ApiView
from memgov.core.errors import NotFoundError
from memgov.core.inputs import Choice, Id, Items, StrictSerializer
from memgov.core.jobs.models import JobState
from memgov.ingest.consolidate import start_consolidation
from memgov.ingest.drafts import MAX_BATCH
from memgov.knowledge.models import Consolidation
from memgov.knowledge.promotion import decide_proposals, knowledge, proposals
from memgov.memories.models import Memory
from memgov.memories.visibility import with_names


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


class ConsolidationSerializer(Shape):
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
