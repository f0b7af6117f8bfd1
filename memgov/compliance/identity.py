"""Works out which names are one person's, and finds them in text."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Q

from memgov.compliance.models import Alias, Erasure
from memgov.core.errors import ForbiddenError
from memgov.memories.models import Subject
from tenants.actors import Actor
from tenants.keyring import subject_digest
from tenants.names import canonical_name
from tenants.scope import current_tenant

MASK = "[erased]"
# One letter would match half of all texts.
MIN_NAME_LENGTH = 2

# A letter or digit of a script that puts spaces between words. Thai, Chinese and Japanese do
# not, and Korean joins particles to a name.
_SPACED = r"[^\W_\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
# A word of Latin letters and digits, or one character of another script.
_WORD = re.compile(r"[a-z0-9]+|[^\W_]")
_ACCENT = re.compile("[\u0300-\u036f]")


def _strip_accents(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))


def normalize_name(text: str) -> str:
    """Drop the case, the accents and the surrounding space of a text, to compare it."""
    return _strip_accents(text).strip().casefold()


def _whole_word_pattern(name: str) -> str:
    before = f"(?<!{_SPACED})" if re.match(_SPACED, name[0]) else ""
    after = f"(?!{_SPACED})" if re.match(_SPACED, name[-1]) else ""
    return before + r"[\s_.-]+".join(map(re.escape, name.split())) + after


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _texts(list(value.items()))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _texts(inner)
    elif isinstance(value, str) or type(value) is int:
        yield str(value)


def names_within(value: Any, names: Iterable[str]) -> list[str]:
    """Keep the names whose every word is in the value, so that a finder need not try thousands."""
    words = set(_WORD.findall(normalize_name("\0".join(_texts(value)))))
    return [name for name in names if words.issuperset(_WORD.findall(normalize_name(name)))]


class NameFinder:
    """Finds names as whole words, ignoring case and accents.

    `ann` is in "Ann's" and not in "annual".
    """

    def __init__(self, names: Iterable[str]) -> None:
        longest_first = sorted(
            {_strip_accents(name).strip() for name in names}, key=len, reverse=True
        )
        choices = [
            _whole_word_pattern(name) for name in longest_first if len(name) >= MIN_NAME_LENGTH
        ]
        self._pattern = re.compile("|".join(choices) or "(?!)", re.IGNORECASE)

    def occurs_in(self, value: Any) -> bool:
        """Return whether a name occurs in a text or in any JSON value."""
        return bool(self._pattern.search(_strip_accents("\0".join(_texts(value)))))

    def is_one(self, name: str | None) -> bool:
        """Return whether this is one of the names, in any spelling."""
        return bool(name and self._pattern.fullmatch(_strip_accents(name).strip()))

    def masked(self, text: str) -> str:
        """Replace each name with MASK, and leave the rest of the text as it was typed."""
        if not self.occurs_in(text):
            return text
        text = unicodedata.normalize("NFC", text)
        plain = [_strip_accents(character) for character in text]
        # For each position in the plain text, the position in the original.
        origin = [*(at for at, part in enumerate(plain) for _ in part), len(text)]
        for match in reversed(list(self._pattern.finditer("".join(plain)))):
            text = text[: origin[match.start()]] + MASK + text[origin[match.end()] :]
        return text


@dataclass(frozen=True)
class Identity:
    """All the names of one person."""

    # In both lists, the subject's own name comes first.
    names: list[str]
    # The digests of the names that nobody else has. Only these are used to find memories.
    digests: list[str]

    @property
    def own_names(self) -> list[str]:
        """The names behind `digests`."""
        return self.names[: len(self.digests)]


def require_unbound(actor: Actor) -> None:
    if actor.is_bound:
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
    for request_names, request_digests in requests.values_list("names", "digests"):
        if request_names:
            pairs += [
                (request_names[0], alias)
                for alias in request_names[1:]
                if _digest(alias) in request_digests
            ]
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
    name = canonical_name(name)
    owners = _subjects_by_alias(name, map(canonical_name, aliases))
    person = _same_person(name, owners)
    # The subject comes before its aliases.
    own = sorted(
        (each for each in owners if each in person), key=lambda n: bool(owners[n] & person)
    )
    shared = [each for each in owners if each not in person and owners[each] & person]
    return Identity([*own, *shared], [_digest(each) for each in own])


def linked_subjects() -> dict[int, int]:
    """Map each subject that aliases link to another to one id for all that are so linked.

    Unlike `identify`, it also joins people who share an alias: a count must rather be too low.
    """
    aliases = Alias.objects.filter(subject__erased_at=None)
    roots: dict[str, str] = {}

    def root(digest: str) -> str:
        while (parent := roots.setdefault(digest, digest)) != digest:
            roots[digest] = digest = roots[parent]
        return digest

    for subject, alias in aliases.values_list("subject__digest", "digest").iterator():
        roots[root(alias)] = root(subject)
    named = Q(pk__in=aliases.values("subject")) | Q(digest__in=aliases.values("digest"))
    groups = defaultdict(list)
    for pk, digest in Subject.objects.filter(named).values_list("pk", "digest").iterator():
        groups[root(digest)].append(pk)
    return {pk: ids[0] for ids in groups.values() if len(ids) > 1 for pk in ids}
