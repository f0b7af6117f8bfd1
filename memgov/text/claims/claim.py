"""What a sentence claims, and whether two claims can both hold."""

import re
from dataclasses import dataclass
from enum import IntEnum

from memgov.text.claims.employers import is_firm, is_person, may_be_firm
from memgov.text.claims.places import DISTRICT, level_of
from memgov.text.claims.vocabulary import CHOICES, CLASSES

SPEAKER = ""
TEAM = "team"
HOME = "lives in"
EMPLOYER = "works at"

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_PIECE = re.compile(r"[^\W\d_\u3400-\u9fff]+|\d+|[\u3400-\u9fff]")


class Holds(IntEnum):
    """How many values an attribute has at a time."""

    MANY = 0
    PROBABLY_ONE = 1
    ONE = 2


class Clash(IntEnum):
    NONE = 0
    UNSURE = 1
    SURE = 2


@dataclass(frozen=True, slots=True)
class Claim:
    entity: str
    attribute: str
    # Without articles, but in its own letter case, which can tell two codes or units apart.
    value: str
    holds: Holds = Holds.MANY
    negated: bool = False
    # The other entity, if this is a relation.
    target: str = ""
    # "I moved to", as against "I live in".
    changed: bool = False
    # "I also work at".
    added: bool = False
    # Words that do not bear on a conflict, but that a merge would lose: "since 2020".
    aside: str = ""
    # The caller named the attribute, so the value may be a whole sentence.
    given: bool = False
    # "I work for Alder", where Alder may be a firm or a person.
    vague: bool = False
    # "My manager is now Eli": the wording itself says that this takes another value's place.
    replaces: bool = False
    # The verb and what follows it, where one attribute stands for verbs that are no synonyms.
    predicate: str = ""

    @property
    def topic(self) -> str:
        """Only claims about one entity with an equal topic can clash."""
        return self.attribute if self.holds else f"{self.attribute}\n{self.value.casefold()}"


def _within(part: str, whole: str) -> bool:
    inner, outer = (" ".join(_PIECE.findall(text.casefold())) for text in (part, whole))
    return f" {outer} ".startswith(f" {inner} ")


def _sureness_of_places(older: Claim, newer: Claim) -> Clash:
    """A district, its city and its country are all true at once."""
    levels = {level_of(older.value), level_of(newer.value)}
    if None in levels or levels == {DISTRICT}:
        return Clash.UNSURE
    if len(levels) == 1:
        return Clash.SURE
    return Clash.UNSURE if newer.changed else Clash.NONE


def _kind_of(claim: Claim) -> str | None:
    """Return what kind of thing the value is, or None if that is not known."""
    value = claim.value
    if claim.attribute == EMPLOYER:
        return "firm" if may_be_firm(value) else None
    if _NUMBER.search(value):
        return "number"
    word = value.casefold().partition(" ")[0]
    kinds = {
        "firm": is_firm(value),
        "person": is_person(value),
        "colour": value.endswith("色"),
        level_of(value): True,
    }
    known = (kind for kind, applies in kinds.items() if applies)
    return CLASSES.get(word) or CHOICES.get(word) or next(known, None)


def clash(older: Claim, newer: Claim) -> Clash:
    """For two claims about one entity and topic."""
    if older.value.casefold() == newer.value.casefold():
        if older.negated == newer.negated:
            return Clash.NONE
        # "Dana does not maintain billing" leaves open that she owns it.
        denied = (older if older.negated else newer).predicate
        is_same_verb = not denied or older.predicate == newer.predicate
        return Clash.SURE if older.value == newer.value and is_same_verb else Clash.UNSURE
    if older.negated or newer.negated or older.added or newer.added:
        return Clash.NONE
    most = Clash(min(older.holds, newer.holds))
    if _within(older.value, newer.value) or _within(newer.value, older.value):
        # "Python 3.11" and "Python 3.11.4".
        return min(most, Clash.UNSURE) if older.given or newer.given else Clash.NONE
    if older.given or newer.given:
        return most
    if older.vague != newer.vague:
        return min(most, Clash.UNSURE)
    if older.attribute == HOME:
        return min(most, _sureness_of_places(older, newer))
    # "My manager is Dana" and "My manager is French" answer two different questions.
    kind = _kind_of(older)
    if not newer.replaces and (kind is None or kind != _kind_of(newer)):
        return min(most, Clash.UNSURE)
    units = {_NUMBER.sub("", c.value) for c in (older, newer) if _NUMBER.match(c.value)}
    # "2 minutes" may be "120 seconds".
    return min(most, Clash.UNSURE) if len(units) > 1 else most
