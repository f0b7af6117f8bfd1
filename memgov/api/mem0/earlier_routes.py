"""mem0's v1 and v2 routes, which its earlier clients and many tools still call.

They take owners beside the filters, and answer with a bare list unless asked for `v1.1`.
"""

from collections.abc import Collection, Mapping
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.mem0.base import PAGING, Mem0View
from memgov.api.mem0.memories import ENTITIES, Add, DeleteAll, parse_object
from memgov.api.mem0.search import GetAll, Search
from memgov.api.v1.erasures import ERASE
from memgov.api.v1.serializers import READ, WRITE
from memgov.core.errors import InvalidError

_LIST_OPTIONS = ("filters", "metadata", "keywords", "start_date", "end_date")


def _as_v3(given: Mapping[str, Any]) -> dict[str, Any]:
    owners = [{name: given[name]} for name in ENTITIES if given.get(name) is not None]
    options = {k: v for k, v in given.items() if k not in (*ENTITIES, *PAGING, "limit")}
    if owners:
        filters = [given["filters"]] if given.get("filters") else []
        options["filters"] = {"AND": [*owners, *filters]} if owners[1:] or filters else owners[0]
    return options


def _results(answer: Response, given: Mapping[str, Any]) -> Response:
    results = answer.data["results"]
    return Response({"results": results} if given.get("output_format") == "v1.1" else results)


class _Earlier(Mem0View):
    def given(self) -> dict[str, Any]:
        """Return the options, which a GET has in its query."""
        if self.request.method != "GET":
            return super().body(_Anything)
        query = self.request._request.GET.dict()
        return query | {n: parse_object(query[n]) for n in ("filters", "metadata") if n in query}


class _Anything(serializers.Serializer[Any]):
    def to_internal_value(self, data: Any) -> Any:
        return data


class EarlierSearch(_Earlier, Search):
    def body(self, serializer: type[serializers.Serializer[Any]]) -> dict[str, Any]:
        given = self.given()
        return dict(serializer().run_validation({"top_k": given.get("limit")} | _as_v3(given)))

    def post(self, request: Request) -> Response:
        return _results(super().post(request), self.given())


class EarlierGetAll(_Earlier, GetAll):
    def body(self, serializer: type[serializers.Serializer[Any]]) -> dict[str, Any]:
        return dict(serializer().run_validation(_as_v3(self.given())))

    def paging(self) -> dict[str, Any]:
        given = self.given()
        return {name: given[name] for name in PAGING if given.get(name)} | super().paging()

    def post(self, request: Request) -> Response:
        if self.paging():
            return super().post(request)
        page = self.page(size=self.max_page_size)
        if page["next"]:
            raise InvalidError(f"There are over {self.max_page_size:,}. Give page and page_size.")
        return _results(Response(page), self.given())


class EarlierMemories(EarlierGetAll, DeleteAll):
    """/v1/memories, where GET lists, POST adds and DELETE deletes."""

    scopes = {"GET": READ, "POST": WRITE, "DELETE": ERASE}

    def query_names(self) -> Collection[str]:
        if self.request.method == "GET":
            return (*ENTITIES, *PAGING, *_LIST_OPTIONS)
        return DeleteAll.query_names(self) if self.request.method == "DELETE" else ()

    def get(self, request: Request) -> Response:
        return super().post(request)

    def post(self, request: Request) -> Response:
        add = Add(request=request, actor=self.actor)
        return _results(add.post(request), self.given())
