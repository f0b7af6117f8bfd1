from uuid import UUID

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.lists import ListView
from memgov.api.v1.serializers import ADMIN, Shape
from memgov.api.views import ApiView
from memgov.core.errors import NotFoundError
from memgov.core.inputs import StrictSerializer, Time
from memgov.notifications.notices.models import Notice
from memgov.notifications.notices.notify import dismiss_notices


class NoticeSerializer(Shape):
    id = serializers.UUIDField()
    kind = serializers.CharField()
    level = serializers.CharField()
    title = serializers.CharField()
    message = serializers.CharField()
    data = serializers.DictField()  # type: ignore[assignment]
    created_at = Time()
    dismissed_at = Time(allow_null=True)


@extend_schema_view(get=extend_schema(summary="List the notices that stand, newest first"))
class Notices(ListView):
    scopes = {"GET": ADMIN}
    item_serializer = NoticeSerializer
    ordering = ("-created_at", "-id")

    def rows(self) -> QuerySet[Notice]:
        return Notice.objects.filter(dismissed_at=None)


class Dismiss(ApiView):
    scopes = {"POST": ADMIN}

    @extend_schema(summary="Dismiss a notice", request=None, responses=NoticeSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        self.body(StrictSerializer)
        dismiss_notices(actor=self.actor, ids=[id])
        if notice := Notice.objects.filter(pk=id).first():
            return Response(NoticeSerializer(notice).data)
        raise NotFoundError(f"There is no notice {id}.")
