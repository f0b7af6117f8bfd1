"""Which names are one person's."""

from collections.abc import Iterable
from dataclasses import dataclass

from memgov.compliance.models import Alias
from memgov.memories.lookups import find_subject
from memgov.memories.models import Subject
from tenants.actors import Actor
from tenants.errors import ForbiddenError
from tenants.keyring import subject_digest
from tenants.scope import current_tenant


@dataclass(frozen=True)
class Identity:
    # The subject's own comes first in both.
    names: list[str]
    # Of the names that nobody else goes by. Only these lead to memories.
    digests: list[str]


def is_bound(actor: Actor) -> bool:
    return bool(actor.agent or actor.subject_digest)


def require_unbound(actor: Actor) -> None:
    if is_bound(actor):
        raise ForbiddenError("This needs a key that is bound to no agent and no subject.")


def aliases_of(subject: Subject) -> list[str]:
    return list(Alias.objects.filter(subject=subject).order_by("pk").values_list("name", flat=True))


def _only_bearer(name: str) -> Subject | None:
    digest = subject_digest(current_tenant(), name)
    bearers = list(Subject.objects.filter(aliases__digest=digest, erased_at=None)[:2])
    return bearers[0] if len(bearers) == 1 else None


def identify(name: str, aliases: Iterable[str] = ()) -> Identity:
    """The subject with its recorded aliases and these. An alias's own aliases are not followed."""
    # A write under an alias makes a subject of that name, which is still the same person.
    subjects = filter(None, (_only_bearer(name), find_subject(name)))
    known = [each for subject in subjects for each in (subject.name, *aliases_of(subject))]
    names = list(dict.fromkeys([*known, name, *aliases]))
    own, *others = digests = [subject_digest(current_tenant(), each) for each in names]
    shared = Alias.objects.filter(digest__in=others, subject__erased_at=None).exclude(
        subject__digest__in=digests
    )
    ambiguous = set(shared.values_list("digest", flat=True))
    return Identity(names, [own, *(digest for digest in others if digest not in ambiguous)])
