"""Reviewing what a subject's access export withholds."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.erasures import ERASE, ComplianceView
from memgov.api.v1.serializers import Shape
from memgov.compliance.access_requests import Cause, release_item, withheld_items
from memgov.core.inputs import StrictSerializer, Text
from memgov.ingest.drafts import MAX_CONTENT
from memgov.memories.output import require_unredacted
from tenants.roles import Scope


class WithheldItemSerializer(Shape):
    id = serializers.UUIDField()
    kind = serializers.CharField(help_text="`memory` or `note`.")
    cause = serializers.CharField(help_text=f"One of {', '.join(Cause.values)}.")
    status = serializers.CharField(help_text="`withheld`, `edited` or `released`.")
    content = serializers.CharField()
    version = serializers.IntegerField(allow_null=True)


class WithheldItemsSerializer(Shape):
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


class ExportReleasedSerializer(Shape):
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


# They come before the routes of `subjects`, whose names may have slashes in them.
