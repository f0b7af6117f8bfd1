"""Every route of the console, and who may read it and post to it. It runs on the demo's data."""

from collections.abc import Callable
from typing import NamedTuple

NOBODY = frozenset()
OWNERS = frozenset({"owner"})
ADMINS = OWNERS | {"admin"}
REVIEWERS = ADMINS | {"reviewer"}
OFFICERS = ADMINS | {"compliance_officer"}
AUDITORS = OFFICERS | {"auditor"}
READERS = REVIEWERS | OFFICERS
MEMBERS = READERS | AUDITORS
OPERATORS = frozenset({"operator"})
SIGNED_IN = MEMBERS | OPERATORS | {"outsider"}
ANYONE = SIGNED_IN | {"stranger"}


class Route(NamedTuple):
    name: str
    get: frozenset = NOBODY
    post: frozenset = NOBODY
    # Gives the route's parameters after the tenant's slug. It is called in the tenant's scope.
    args: Callable[[], list] = list
    # What a POST sends, where an empty form would not reach the check of its permission.
    data: dict | None = None


def first(model, **filters):
    return lambda: [model.objects.filter(**filters).values_list("pk", flat=True)[0]]


ROUTES = [
    Route("home", SIGNED_IN),
    Route("overview", MEMBERS),
]
