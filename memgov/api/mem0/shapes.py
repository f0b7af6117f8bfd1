"""Memories and pages as mem0 shows them."""

from collections.abc import Callable, Collection, Sequence
from datetime import date
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.utils.urls import replace_query_param

from memgov.api.mem0.base import Options
from memgov.api.v1.serializers import shown
from memgov.client.field_mapping import IMMUTABLE, app_of, categories_of, last_day
from memgov.core.inputs import EARLIEST, LATEST
from memgov.memories.models import Memory
from memgov.memories.serialize import Document
from tenants.actors import Actor

PAGING = ("page", "page_size")


class Day(serializers.DateField):
    def to_internal_value(self, value: Any) -> date:
        day = super().to_internal_value(value)
        if not EARLIEST.year <= day.year < LATEST.year - 1:
            raise serializers.ValidationError("Give a day between the years 1900 and 2998.")
        return day


def _document(memory: Memory, native: Document) -> Document:
    # What memgov's policy derives is no date that the caller set.
    until = memory.expires_at if memory.expiry_given else None
    return {
        "id": native["id"],
        "memory": native["content"],
        "user_id": native["subject"],
        "agent_id": native["agent"],
        "app_id": app_of(native["tags"]),
        "run_id": native["conversation"],
        "session_id": native["conversation"],
        "metadata": native["metadata"],
        "categories": categories_of(native["tags"]),
        "immutable": IMMUTABLE in memory.tags,
        "expiration_date": last_day(until) if until else None,
        "created_at": native["created_at"],
        "updated_at": native["updated_at"],
    }


def documents(actor: Actor, memories: Sequence[Memory]) -> list[Document]:
    by_id = {str(memory.pk): memory for memory in memories}
    return [_document(by_id[each["id"]], each) for each in shown(actor, memories, accesses=False)]


def only(fields: Collection[str] | None, document: Document) -> Document:
    kept = {*(fields or document), "id", "score"}
    return {name: value for name, value in document.items() if name in kept}


def page_of(
    request: Request, count: int, show: Callable[[slice], Any], *, size: int, largest: int
) -> Document:
    class Paging(Options):
        page = serializers.IntegerField(min_value=1, max_value=1_000_000, default=1)
        page_size = serializers.IntegerField(min_value=1, max_value=largest, default=size)

    asked = Paging().run_validation(request.query_params.dict())
    number, size = asked["page"], asked["page_size"]

    def link(page: int) -> str:
        return replace_query_param(request.build_absolute_uri(), "page", page)

    return {
        "count": count,
        "next": link(number + 1) if number * size < count else None,
        "previous": link(number - 1) if number > 1 else None,
        "results": show(slice((number - 1) * size, number * size)),
    }
