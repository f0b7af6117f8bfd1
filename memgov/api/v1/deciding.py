"""One decision on many things that wait in an inbox."""

from typing import ClassVar
from uuid import UUID

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.v1.serializers import ADMIN, NoteSerializer, Shape
from memgov.api.views import ApiView


class DecidedSerializer(Shape):
    applied = serializers.IntegerField()
    stale = serializers.IntegerField(help_text="Those that no longer awaited this decision.")


class DecisionsView(ApiView):
    scopes = {"POST": ADMIN}
    # It has a `decision`, and a list whose `source` is "ids".
    decision_serializer: ClassVar[type[NoteSerializer]]

    def decide(self, ids: set[UUID], decision: str, note: str) -> int:
        """Count those to which it was applied."""
        raise NotImplementedError

    def post(self, request: Request) -> Response:
        given = self.body(self.decision_serializer)
        ids = set(given["ids"])
        applied = self.decide(ids, given["decision"], given["note"])
        return Response({"applied": applied, "stale": len(ids) - applied})
