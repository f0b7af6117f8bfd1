"""Routes for erasure requests, their receipts, and legal holds."""

from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.serializers import MAX_NOTE, MemorySerializer, NoteSerializer, ResponseSerializer
from memgov.api.views import ApiView, ListView
from memgov.compliance import requests
from memgov.compliance.erase import FREE_TEXT_FIELDS
from memgov.compliance.export import MEDIA_TYPE, export_hold
from memgov.compliance.filters import ErasureFilter, HoldFilter
from memgov.compliance.holds import get_hold, hold_warnings, place_hold, release_hold
from memgov.compliance.identity import require_unbound
from memgov.compliance.models import (
    Erasure,
    Hold,
    Level,
    Outcome,
    Place,
    Regime,
    Stage,
    TextMatch,
    Verdict,
)
from memgov.compliance.receipts import receipt_document, receipt_of
from memgov.compliance.text_matches import decide_matches, matches_of
from memgov.compliance.tombstones import lift_external_id
from memgov.core.inputs import CanonicalName, Choice, Id, Items, Name, StrictSerializer, Text, Time
from memgov.core.jobs.models import JobState
from memgov.ingest.drafts import OPTIONAL, PastTime
from memgov.memories.serialize import masked
from tenants.models import Tenant
from tenants.roles import Scope

ERASE = (Scope.ERASE,)
ERASE_OR_AUDIT = (Scope.ERASE, Scope.AUDIT)
MAX_IDS = 10_000
MAX_ALIASES = 100


class ComplianceView(ApiView):
    """The duty to answer a request does not pause while a tenant is suspended or closing."""

    tenant_statuses = (Tenant.Status.ACTIVE, Tenant.Status.SUSPENDED, Tenant.Status.CLOSING)

    def body_to_store(self, body: Any) -> Any:
        """Blank the free text, which may name the subject and must not outlive the erasure."""
        return {name: "" if name in FREE_TEXT_FIELDS else value for name, value in body.items()}


class TargetSerializer(StrictSerializer):
    """Either `subject` or `memories`."""

    subject = CanonicalName(**OPTIONAL)
    memories = Items(child=Id(), max_length=MAX_IDS, **OPTIONAL)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in attrs.items() if value is not None}


class ErasureTargetSerializer(TargetSerializer):
    aliases = Items(
        child=CanonicalName(),
        max_length=MAX_ALIASES,
        help_text="The subject's other names.",
        **OPTIONAL,
    )


class ErasureRequestSerializer(ErasureTargetSerializer):
    regime = Choice(Regime.choices, help_text="Sets the deadline. `user` if left out.", **OPTIONAL)
    received_at = PastTime(help_text="The deadline runs from here; now if left out.", **OPTIONAL)
    reference = Text(max_length=MAX_NOTE, allow_blank=True, help_text="Your case.", **OPTIONAL)
    start = serializers.BooleanField(
        default=True, help_text="With false it is only recorded, to be started or refused later."
    )


class ReasonSerializer(StrictSerializer):
    reason = Text(max_length=MAX_NOTE)


class Counts(serializers.DictField):
    child = serializers.IntegerField()


class Blankable(serializers.ChoiceField):
    def to_representation(self, value: Any) -> Any:
        return value or None


class ErasureSerializer(ResponseSerializer):
    id = serializers.UUIDField()
    state = serializers.ChoiceField(JobState.choices)
    stage = serializers.ChoiceField(Stage.choices)
    outcome = Blankable(Outcome.choices, allow_null=True)
    regime = serializers.ChoiceField(Regime.choices)
    reference = serializers.CharField(allow_blank=True)
    subject_hash = serializers.CharField(source="subject_digest", allow_blank=True)
    requested_by = serializers.CharField(help_text="Who recorded it.")
    started_by = serializers.CharField(allow_blank=True, help_text="Who carried it out.")
    created_at = Time()
    received_at = Time()
    due_at = Time()
    overdue = serializers.BooleanField()
    confirm_by = Time(allow_null=True, help_text="Under CCPA, the deadline to confirm its arrival.")
    confirmed_at = Time(allow_null=True)
    confirmation_overdue = serializers.BooleanField()
    extended_at = Time(allow_null=True)
    extension_reason = serializers.CharField(allow_blank=True)
    refusal_reason = serializers.CharField(allow_blank=True)
    hidden_at = Time(allow_null=True)
    removed_at = Time(allow_null=True)
    closed_at = Time(allow_null=True)
    found = serializers.IntegerField(help_text="How many memories it reached.")
    removed = Counts(help_text="By store.")
    retained = Counts(help_text="By cause.")
    level = serializers.ChoiceField(Level.choices)


class ErasurePreviewSerializer(ResponseSerializer):
    names = serializers.ListField(child=serializers.CharField())
    memories = serializers.IntegerField()
    linked = serializers.IntegerField(help_text="Of those, reached by a mention or a derivation.")
    held = serializers.IntegerField(help_text="Of those, kept by a legal hold.")
    formerly_linked = serializers.IntegerField(
        help_text="Other memories that an edit unlinked from these. Their earlier versions go."
    )
    by_state = Counts()
    stores = Counts()


class ReceiptSerializer(ResponseSerializer):
    receipt = serializers.DictField(help_text="The payload of `jws`.")
    jws = serializers.CharField(help_text="Verify it with /.well-known/jwks.json.")


class TextMatchSerializer(ResponseSerializer):
    id = serializers.UUIDField()
    memory = serializers.UUIDField(source="memory_id")
    place = serializers.ChoiceField(Place.choices)
    decision = Blankable(Verdict.choices, allow_null=True)
    decided_by = serializers.CharField(allow_blank=True)
    decided_at = Time(allow_null=True)


class MatchDecisionSerializer(NoteSerializer):
    matches = Items(child=Id(), max_length=MAX_IDS, allow_empty=False)
    decision = Choice(Verdict.choices)


class LiftSerializer(NoteSerializer):
    external_id = Name()


class LiftedSerializer(ResponseSerializer):
    lifted = serializers.BooleanField()


def erasure_response(erasure: Erasure, status: int = 200) -> Response:
    return Response(ErasureSerializer(erasure).data, status)


@extend_schema_view(get=extend_schema(summary="List erasure requests, newest first"))
class Erasures(ComplianceView, ListView):
    scopes = {"GET": ERASE_OR_AUDIT, "POST": ERASE}
    item_serializer = ErasureSerializer
    filterset_class = ErasureFilter
    ordering = ("-created_at", "-id")

    def rows(self) -> QuerySet[Erasure]:
        return requests.erasures_of(self.actor)

    @extend_schema(
        summary="Erase a subject or some memories",
        request=ErasureRequestSerializer,
        responses={202: ErasureSerializer},
    )
    def post(self, request: Request) -> Response:
        """They are gone from every read when this returns. Poll until `state` is `done`."""
        body = self.body(ErasureRequestSerializer)
        return erasure_response(requests.request_erasure(actor=self.actor, **body), 202)


class ErasurePreview(ComplianceView):
    scopes = {"POST": ERASE}

    @extend_schema(
        summary="Count what an erasure would reach",
        request=ErasureTargetSerializer,
        responses=ErasurePreviewSerializer,
    )
    def post(self, request: Request) -> Response:
        body = self.body(ErasureTargetSerializer)
        return Response(asdict(requests.preview_erasure(actor=self.actor, **body)))

    def body_to_store(self, body: Any) -> Any:
        return {**body, "names": []}


class OneErasure(ComplianceView):
    scopes = {"GET": ERASE_OR_AUDIT}

    @extend_schema(summary="Follow an erasure", responses=ErasureSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return erasure_response(requests.get_erasure(self.actor, id))


class StartErasure(ComplianceView):
    scopes = {"POST": ERASE}

    @extend_schema(
        summary="Carry out a recorded request", request=None, responses={202: ErasureSerializer}
    )
    def post(self, request: Request, id: UUID) -> Response:
        self.body(StrictSerializer)
        return erasure_response(requests.start_erasure(actor=self.actor, erasure_id=id), 202)


class ConfirmErasure(ComplianceView):
    scopes = {"POST": ERASE}

    @extend_schema(
        summary="Record that the subject was told of the request's arrival",
        request=None,
        responses=ErasureSerializer,
    )
    def post(self, request: Request, id: UUID) -> Response:
        self.body(StrictSerializer)
        return erasure_response(requests.confirm_request(actor=self.actor, erasure_id=id))


class RefuseErasure(ComplianceView):
    scopes = {"POST": ERASE}

    @extend_schema(
        summary="Refuse a recorded request", request=ReasonSerializer, responses=ErasureSerializer
    )
    def post(self, request: Request, id: UUID) -> Response:
        body = self.body(ReasonSerializer)
        return erasure_response(requests.refuse_erasure(actor=self.actor, erasure_id=id, **body))


class ExtendErasure(ComplianceView):
    scopes = {"POST": ERASE}

    @extend_schema(
        summary="Extend a request's deadline", request=ReasonSerializer, responses=ErasureSerializer
    )
    def post(self, request: Request, id: UUID) -> Response:
        """Once, before it has passed: by two months under GDPR, by 45 days under CCPA."""
        body = self.body(ReasonSerializer)
        return erasure_response(requests.extend_deadline(actor=self.actor, erasure_id=id, **body))


class ErasureReceipt(ComplianceView):
    scopes = {"GET": ERASE_OR_AUDIT}

    @extend_schema(summary="Get an erasure's latest receipt", responses=ReceiptSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(receipt_document(receipt_of(requests.get_erasure(self.actor, id))))


@extend_schema_view(get=extend_schema(summary="List other memories whose text names the subject"))
class TextMatches(ComplianceView, ListView):
    scopes = {"GET": ERASE_OR_AUDIT}
    item_serializer = TextMatchSerializer
    ordering = ("id",)

    def rows(self) -> QuerySet[TextMatch]:
        require_unbound(self.actor)
        return matches_of(requests.get_erasure(self.actor, self.kwargs["id"]))


class MatchDecisions(ComplianceView):
    scopes = {"POST": ERASE}

    @extend_schema(
        summary="Erase or keep memories that name the subject",
        request=MatchDecisionSerializer,
        responses=ErasureSerializer,
    )
    def post(self, request: Request, id: UUID) -> Response:
        decide_matches(actor=self.actor, erasure_id=id, **self.body(MatchDecisionSerializer))
        return erasure_response(requests.get_erasure(self.actor, id))


class LiftExternalId(ComplianceView):
    scopes = {"POST": ERASE}

    @extend_schema(
        summary="Let an erased external_id be written again",
        request=LiftSerializer,
        responses=LiftedSerializer,
    )
    def post(self, request: Request) -> Response:
        lift_external_id(actor=self.actor, **self.body(LiftSerializer))
        return Response({"lifted": True})


class PlaceHoldSerializer(TargetSerializer, ReasonSerializer):
    """Either `subject` or `memories`."""


class HoldSerializer(ResponseSerializer):
    id = serializers.UUIDField()
    subject = serializers.CharField(source="subject.name", allow_null=True)
    memory_count = serializers.IntegerField(help_text="For a hold on a list of memories.")
    reason = serializers.CharField(allow_blank=True)
    placed_by = serializers.CharField()
    placed_at = Time()
    released_by = serializers.CharField(allow_blank=True)
    released_at = Time(allow_null=True)


class PlacedHoldSerializer(HoldSerializer):
    warnings = serializers.SerializerMethodField(
        help_text="Says so if it covers nothing, and names similar subjects."
    )

    def get_warnings(self, hold: Hold) -> list[str]:
        return list(masked(self.context["actor"], hold_warnings(hold)))


@extend_schema_view(get=extend_schema(summary="List legal holds, newest first"))
class Holds(ComplianceView, ListView):
    scopes = {"GET": ERASE, "POST": ERASE}
    item_serializer = HoldSerializer
    filterset_class = HoldFilter
    ordering = ("-placed_at", "-id")

    def rows(self) -> QuerySet[Hold]:
        require_unbound(self.actor)
        return Hold.objects.select_related("subject")

    @extend_schema(
        summary="Place a legal hold",
        request=PlaceHoldSerializer,
        responses={201: PlacedHoldSerializer},
    )
    def post(self, request: Request) -> Response:
        hold = place_hold(actor=self.actor, **self.body(PlaceHoldSerializer))
        return Response(PlacedHoldSerializer(hold, context={"actor": self.actor}).data, 201)

    def body_to_store(self, body: Any) -> Any:
        """Leave out the similar names, which belong to other people."""
        return {**body, "warnings": body["warnings"][:1]}


class OneHold(ComplianceView):
    scopes = {"GET": ERASE}

    @extend_schema(summary="Read a legal hold", responses=HoldSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        require_unbound(self.actor)
        return Response(HoldSerializer(get_hold(id)).data)


class HoldExport(ComplianceView):
    scopes = {"GET": ERASE}

    @extend_schema(
        summary="Export all that a legal hold preserves",
        responses={(200, MEDIA_TYPE): MemorySerializer},
    )
    def get(self, request: Request, id: UUID) -> StreamingHttpResponse:
        """One memory on each line, in every state, also while an erasure waits for the hold."""
        return StreamingHttpResponse(
            export_hold(actor=self.actor, hold_id=id),
            content_type=MEDIA_TYPE,
            headers={"Content-Disposition": 'attachment; filename="hold.jsonl"'},
        )


class ReleaseHold(ComplianceView):
    scopes = {"POST": ERASE}

    @extend_schema(summary="Release a legal hold", request=NoteSerializer, responses=HoldSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """An erasure that waited for it then finishes by itself."""
        hold = release_hold(actor=self.actor, hold_id=id, **self.body(NoteSerializer))
        return Response(HoldSerializer(hold).data)
