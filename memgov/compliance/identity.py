"""Which names are one person's."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from memgov.compliance.models import Alias, Erasure
from memgov.core.errors import ForbiddenError
from memgov.memories.models import Subject
from tenants.actors import Actor
from tenants.keyring import subject_digest
from tenants.scope import current_tenant


@dataclass(frozen=True)
class Identity:
    # The subject's own comes first in both.
    names: list[str]
    # Of the names that nobody else goes by. Only these lead to memories.
    digests: list[str]

    @property
    def own_names(self) -> list[str]:
        """The names behind `digests`."""
        return self.names[: len(self.digests)]


def is_bound(actor: Actor) -> bool:
    return bool(actor.agent or actor.subject_digest)


def require_unbound(actor: Actor) -> None:
    if is_bound(actor):
        raise ForbiddenError("This needs a key that is bound to no agent and no subject.")


def aliases_of(subject: Subject) -> list[str]:
    return list(Alias.objects.filter(subject=subject).order_by("pk").values_list("name", flat=True))


def _digest(name: str) -> str:
    return subject_digest(current_tenant(), name)


def _alias_pairs(names: Iterable[str]) -> list[tuple[str, str]]:
    """List each (subject, alias) that has one of these names, recorded or in an open request."""
    digests = [_digest(name) for name in names]
    recorded = Alias.objects.filter(subject__erased_at=None).order_by("pk")
    pairs = [
        pair
        for found in (
            recorded.filter(subject__digest__in=digests),
            recorded.filter(digest__in=digests),
        )
        for pair in found.values_list("subject__name", "name")
    ]
    requests = Erasure.objects.filter(closed_at=None, digests__overlap=digests).order_by("pk")
    for typed, followed in requests.values_list("names", "digests"):
        pairs += [(typed[0], alias) for alias in typed[1:] if _digest(alias) in followed]
    return pairs


def _subjects_by_alias(name: str, aliases: Iterable[str]) -> dict[str, set[str]]:
    """Map every name that is connected to `name` to the subjects that have it as an alias."""
    owners: dict[str, set[str]] = defaultdict(set, {name: set()})
    for alias in aliases:
        owners[alias].add(name)
    visited: set[str] = set()
    while new := owners.keys() - visited:
        visited |= new
        for subject, alias in _alias_pairs(new):
            owners.setdefault(subject, set())
            owners[alias].add(subject)
    return {alias: subjects - {alias} for alias, subjects in owners.items()}


def _same_person(name: str, owners: Mapping[str, set[str]]) -> set[str]:
    """Group the names into people, and return the group of `name`.

    An alias joins its subjects only if they are all one person. The result is therefore the same
    from any name of the group.
    """
    groups = {each: {each} for each in owners}
    changed = True
    while changed:
        changed = False
        for alias, subjects in owners.items():
            for subject in subjects:
                mutual = alias in owners[subject]
                if alias not in groups[subject] and (mutual or subjects <= groups[subject]):
                    merged = groups[alias] | groups[subject]
                    groups.update(dict.fromkeys(merged, merged))
                    changed = True
    return groups[name]


def identify(name: str, aliases: Iterable[str] = ()) -> Identity:
    """Find all the names of the person who has this name and these aliases."""
    owners = _subjects_by_alias(name, aliases)
    person = _same_person(name, owners)
    # The subject comes before its aliases.
    own = sorted(
        (each for each in owners if each in person), key=lambda n: bool(owners[n] & person)
    )
    shared = [each for each in owners if each not in person and owners[each] & person]
    return Identity([*own, *shared], [_digest(each) for each in own])
