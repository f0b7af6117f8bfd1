"""The URLs under /mem0, with the ping and error views."""

from typing import Any

from django.http import HttpRequest
from django.urls import path, re_path
from django.views.decorators.csrf import csrf_exempt
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.mem0 import earlier_routes, memories, search
from memgov.api.mem0.base import Mem0View, mem0_error_response, unsupported_route_error
from memgov.core.errors import NotFoundError
from tenants.roles import Scope


class Ping(Mem0View):
    scopes = {"GET": [scope for scope in Scope.values if scope != Scope.STATISTICS]}

    def get(self, request: Request) -> Response:
        """Identify the tenant. It gives no e-mail address: the client would send that to mem0."""
        tenant = self.actor.tenant
        return Response({"status": "ok", "org_id": tenant.slug, "project_id": str(tenant.uid)})


@csrf_exempt
def no_such_id(request: HttpRequest) -> Any:
    return mem0_error_response(NotFoundError("There is nothing with this id."))


@csrf_exempt
def unsupported_route(request: HttpRequest) -> Any:
    return mem0_error_response(unsupported_route_error())


@csrf_exempt
def wrong_host(request: HttpRequest) -> Any:
    return mem0_error_response(
        NotFoundError("memgov answers mem0's client under /mem0: add it to host.")
    )


urlpatterns = [
    path("v1/ping", Ping.as_view()),
    path("v3/memories/add", memories.Add.as_view()),
    path("v1/event/<uuid:id>", memories.Event.as_view()),
    path("v3/memories/search", search.Search.as_view()),
    path("v3/memories", search.GetAll.as_view()),
    path("v1/memories/<uuid:id>", memories.OneMemory.as_view()),
    path("v1/memories/<uuid:id>/history", memories.History.as_view()),
    path("v1/batch", memories.Batch.as_view()),
    path("v1/feedback", memories.Feedback.as_view()),
    path("v1/memories", earlier_routes.EarlierMemories.as_view()),
    path("v1/memories/search", earlier_routes.EarlierSearch.as_view()),
    path("v2/memories/search", earlier_routes.EarlierSearch.as_view()),
    path("v2/memories", earlier_routes.EarlierGetAll.as_view()),
    path("v1/entities", memories.EntityList.as_view()),
    # A name may have slashes and line breaks in it.
    re_path(r"^v2/entities/(?P<kind>\w+)/(?P<name>[\s\S]+)\Z", memories.OneEntity.as_view()),
    re_path(r"^v1/(?:event|memories)/[^/]+(?:/history)?$", no_such_id),
    re_path(r"", unsupported_route),
]
