"""Users, agents, runs and apps, and deleting all of their memories.

The client's `reset()` deletes every one of them in turn, and no server can tell that from
intent. So these deletions can be undone for as long as their backups last.
"""

import ast
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any
from uuid import uuid5

from django.db.models import Q
from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.mem0.adding import ENTITIES
from memgov.api.mem0.base import Mem0View
from memgov.api.mem0.conditions import named, present, refused
from memgov.api.mem0.filters import condition_of
from memgov.api.mem0.shapes import PAGING, page_of
from memgov.api.v1.erasures import ERASE
from memgov.api.v1.serializers import READ
from memgov.client.field_mapping import app_of
from memgov.compliance.deferred import discard_then_erase
from memgov.core.errors import InvalidError
from memgov.core.inputs import parse_json
from memgov.memories.models import Agent, Conversation, Subject
from memgov.memories.output import masked
from memgov.memories.visibility import owned_by, visible_to
from tenants.actors import Actor

MAX_PAGE_SIZE = 10_000


def _entities(actor: Actor) -> Iterator[tuple[str, str]]:
    own = visible_to(actor).filter(owned_by(actor))
    holders: dict[str, Iterable[Subject | Agent | Conversation]] = {
        "user": Subject.objects.filter(pk__in=own.values("subject")),
        "agent": Agent.objects.filter(pk__in=own.values("agent")),
        "run": Conversation.objects.filter(pk__in=own.values("conversation")),
    }
    for kind, rows in holders.items():
        yield from sorted((kind, row.name) for row in rows)
    # An app is part of its memories' task, so one memory of each task names them all.
    in_apps = own.filter(present("app_id")).order_by("task").distinct("task")
    apps = filter(None, (app_of(tags or ()) for tags in in_apps.values_list("tags", flat=True)))
    yield from (("app", name) for name in dict.fromkeys(apps))


def _delete(actor: Actor, condition: Q) -> Response:
    memories = visible_to(actor).filter(owned_by(actor), condition)
    count = discard_then_erase(actor=actor, memories=memories)
    message = (
        f"Memories deleted: {count:,}. They are hidden now, can be restored until their backups "
        "expire, and are then erased. To erase a person at once, POST /api/v1/erasures."
    )
    return Response({"message": message, "count": count})


def _object(text: str) -> Any:
    """The Python client puts a dict into the query as its repr()."""
    with suppress(InvalidError):
        return parse_json(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return parse_json(json.dumps(ast.literal_eval(text)))
    raise refused('Give an object, such as {"user_id": "alice"}.')


class EntityList(Mem0View):
    scopes = {"GET": READ}

    def query_names(self) -> Collection[str]:
        return PAGING

    def get(self, request: Request) -> Response:
        actor, entities = self.actor, list(_entities(self.actor))

        def show(part: slice) -> Any:
            return [
                {"id": str(uuid5(actor.tenant.uid, f"{kind}/{name}")), "name": name, "type": kind}
                for kind, name in masked(actor, [list(each) for each in entities[part]])
            ]

        # The client reads only the first page, also to decide what `reset()` deletes.
        count = len(entities)
        return Response(page_of(request, count, show, size=count or 1, largest=MAX_PAGE_SIZE))


class OneEntity(Mem0View):
    scopes = {"DELETE": ERASE}

    def delete(self, request: Request, kind: str, name: str) -> Response:
        """One with nothing left is no error: `reset()` comes to an agent after its users."""
        if f"{kind}_id" not in ENTITIES:
            raise InvalidError.of("type", "Choose one of user, agent, run, app.")
        return _delete(self.actor, named(self.actor, f"{kind}_id", [name]))


class DeleteAll(Mem0View):
    scopes = {"DELETE": ERASE}

    def query_names(self) -> Collection[str]:
        return (*ENTITIES, "filters", "metadata")

    def delete(self, request: Request) -> Response:
        parts: list[Any] = []
        for name, values in request.query_params.lists():
            if name in ENTITIES:
                parts.append({name: values if len(values) > 1 else values[0]})
            else:
                objects = map(_object, values)
                parts += objects if name == "filters" else ({name: each} for each in objects)
        if not parts:
            raise refused(f"Give at least one of {', '.join(ENTITIES)}.")
        return _delete(self.actor, condition_of(self.actor, {"AND": parts}))
