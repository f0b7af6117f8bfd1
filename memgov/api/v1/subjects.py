"""Routes for a subject's aliases, restriction, consents and access export."""

from uuid import UUID

from django.http import StreamingHttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.erasures import ERASE, MAX_ALIASES, ComplianceView
from memgov.api.v1.serializers import MAX_NOTE, MemorySerializer, NoteSerializer, ResponseSerializer
from memgov.compliance.access_requests import Cause, release_item, withheld_items
from memgov.compliance.export import MEDIA_TYPE, export_subject
from memgov.compliance.identity import aliases_of
from memgov.compliance.subjects import (
    ensure_subject,
    get_subject,
    set_aliases,
    set_profiling,
    set_restriction,
)
from memgov.core.inputs import CanonicalName, Items, Name, StrictSerializer, Text, Time
from memgov.ingest.drafts import MAX_CONTENT
from memgov.memories.models import Subject
from memgov.memories.serialize import masked, require_unredacted
from memgov.memories.sharing.consents import MAX_CONSENTS, consents_of, set_consents
from memgov.memories.visibility import visible_to
from tenants.actors import Actor
from tenants.roles import Scope

GOVERN = (Scope.ERASE, Scope.ADMIN)


class ConsentSerializer(StrictSerializer):
    from_agent = CanonicalName(help_text="Whose memories of the subject are shared.")
    to_agent = CanonicalName(help_text="Who may read them.")
    note = Text(
        max_length=MAX_NOTE,
        allow_blank=True,
        required=False,
        write_only=True,
        help_text="How the consent was obtained, for the audit trail.",
    )
    # Accepted, so that a list that was read can be changed and sent back.
    given_at = Time(required=False, help_text="Set by memgov.")
    given_by = Name(required=False, help_text="Set by memgov.")


class SubjectChangesSerializer(NoteSerializer):
    """A field that is left out stays as it is. A list takes the place of the one before."""

    aliases = Items(
        child=CanonicalName(),
        max_length=MAX_ALIASES,
        required=False,
        help_text="Other names of the same person, for erasures, holds and exports.",
    )
    restricted = serializers.BooleanField(
        required=False, help_text="Hides the subject's memories from agents, and freezes them."
    )
    profiling = serializers.BooleanField(
        required=False, help_text="False for a subject who objects to having interests inferred."
    )
    consents = Items(child=ConsentSerializer(), max_length=MAX_CONSENTS, required=False)


class SubjectSerializer(ResponseSerializer):
    name = serializers.CharField()
    aliases = serializers.ListField(child=serializers.CharField())
    restricted = serializers.BooleanField()
    held = serializers.BooleanField()
    profiling = serializers.BooleanField()
    consents = serializers.ListField(child=serializers.DictField())
    memories = serializers.IntegerField(help_text="How many this key can read.")
    created_at = Time()


def _subject_response(actor: Actor, subject: Subject) -> Response:
    aliases, consents = aliases_of(subject), consents_of(subject)
    if actor.agent:
        # A consent covers one name, so an agent learns no other.
        aliases = []
        consents = [c for c in consents if actor.agent in (c["from_agent"], c["to_agent"])]
    data = {
        **vars(subject),
        "aliases": masked(actor, aliases),
        "consents": consents,
        "memories": visible_to(actor).filter(subject=subject).count(),
    }
    return Response(SubjectSerializer(data).data)


class OneSubject(ComplianceView):
    scopes = {"GET": (Scope.READ, *GOVERN), "PATCH": GOVERN}

    @extend_schema(summary="Read a subject", responses=SubjectSerializer)
    def get(self, request: Request, name: str) -> Response:
        return _subject_response(self.actor, get_subject(self.actor, name))

    @extend_schema(
        summary="Set a subject's aliases, restriction, profiling or consents",
        request=SubjectChangesSerializer,
        responses=SubjectSerializer,
    )
    def patch(self, request: Request, name: str) -> Response:
        actor, changes = self.actor, self.body(SubjectChangesSerializer)
        subject = ensure_subject(actor=actor, name=name)
        if "aliases" in changes:
            set_aliases(actor=actor, name=name, aliases=changes["aliases"])
        if "consents" in changes:
            set_consents(actor=actor, subject=subject, consents=changes["consents"])
        if "profiling" in changes:
            profiling, note = changes["profiling"], changes["note"]
            subject = set_profiling(actor=actor, name=name, profiling=profiling, note=note)
        if "restricted" in changes:
            restricted, note = changes["restricted"], changes["note"]
            subject = set_restriction(actor=actor, name=name, restricted=restricted, note=note)
        return _subject_response(actor, subject)


class SubjectExport(ComplianceView):
    scopes = {"GET": GOVERN}

    @extend_schema(
        summary="Export all that is held about a subject",
        responses={(200, MEDIA_TYPE): MemorySerializer},
    )
    def get(self, request: Request, name: str) -> StreamingHttpResponse:
        """One memory on each line, in every state. `memgov import_memories` reads it back."""
        return StreamingHttpResponse(
            export_subject(actor=self.actor, name=name),
            content_type=MEDIA_TYPE,
            headers={"Content-Disposition": 'attachment; filename="subject.jsonl"'},
        )


# Reviewing what a subject's access export withholds.


class WithheldItemSerializer(ResponseSerializer):
    id = serializers.UUIDField()
    kind = serializers.CharField(help_text="`memory` or `note`.")
    cause = serializers.CharField(help_text=f"One of {', '.join(Cause.values)}.")
    status = serializers.CharField(help_text="`withheld`, `edited` or `released`.")
    content = serializers.CharField()
    speaker = serializers.CharField(allow_null=True, help_text="Who said it, if that is known.")
    version = serializers.IntegerField(allow_null=True)


class WithheldItemsSerializer(ResponseSerializer):
    results = WithheldItemSerializer(many=True)


class ExportReleaseSerializer(StrictSerializer):
    content = Text(
        max_length=MAX_CONTENT,
        required=False,
        help_text="Exported in place of the original. Leave it out to release the original whole.",
    )
    version = serializers.IntegerField(
        required=False, help_text="The version that you read. 409 if the memory has changed since."
    )


class ExportReleasedSerializer(ResponseSerializer):
    released = serializers.BooleanField()


class WithheldItems(ComplianceView):
    scopes = {"GET": (*ERASE, Scope.ADMIN)}

    @extend_schema(
        summary="List what a subject's export withholds", responses=WithheldItemsSerializer
    )
    def get(self, request: Request, name: str) -> Response:
        require_unredacted(self.actor)
        items = withheld_items(actor=self.actor, name=name)
        return Response(WithheldItemsSerializer({"results": items}).data)


class ReleaseWithheldItem(ComplianceView):
    scopes = {"POST": (*ERASE, Scope.ADMIN)}

    @extend_schema(
        summary="Release a withheld item into a subject's export",
        request=ExportReleaseSerializer,
        responses=ExportReleasedSerializer,
    )
    def post(self, request: Request, name: str, id: UUID) -> Response:
        release_item(actor=self.actor, name=name, item_id=id, **self.body(ExportReleaseSerializer))
        return Response({"released": True})
