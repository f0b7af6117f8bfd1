"""Reads one English clause of the form subject, verb, rest."""

import re
from dataclasses import replace
from typing import NamedTuple

from memgov.text.claims import vocabulary as words
from memgov.text.claims.claim import (
    EMPLOYER,
    HOME,
    JOB,
    MANAGER,
    SPEAKER,
    TEAM,
    Cardinality,
    Claim,
    canonical_name,
    cardinality_of,
    cardinality_of_version,
)
from memgov.text.claims.vocabulary import is_firm, is_person, level_of

MAX_SUBJECT = 5

_NAME = r"[A-Z][\w&.+#'-]*(?: [A-Z0-9][\w&.+#'-]*){0,3}"
_THING = r"(?:[\w.+#/-]+ ){0,2}[\w.+#/-]+"
_IS_NAME = re.compile(_NAME)
_ASIDE = re.compile(
    r" (?:last (?:week|month|year)|this (?:week|month|year)|yesterday|today|these days"
    r"|since \w+|\w+ (?:days|weeks|months|years) ago)$"
)
_ADDED = re.compile(r" (?:also|additionally)\b| (?:too|as well)$")
_ENDED = re.compile(r" no longer\b")
_REPLACED = re.compile(r"\b(?:is|are) now (?=[A-Z\d])")
_OWNER = re.compile(r"(?:(my|our)|(.+?)'s) (.+)", re.IGNORECASE)
_ROLE = re.compile(r"be (my|our) ((?:[a-z]+ )?[a-z]+)")
_VERSIONED = re.compile(r"(?:use|run|be on) ([A-Z][\w.+#-]*) v?(\d+(?:\.\d+)*)")
_OWNED = re.compile(rf"be (?:owned|maintained) by ({_NAME})")
_DIGIT = re.compile(r"\d")


class _Rule(NamedTuple):
    pattern: re.Pattern[str]
    attribute: str
    holds: Cardinality = Cardinality.MANY
    relation: bool = False
    changed: bool = False
    negated: bool = False


def _rule(
    pattern: str, attribute: str, holds: Cardinality = Cardinality.MANY, **flags: bool
) -> _Rule:
    return _Rule(re.compile(pattern), attribute, holds, **flags)


_RULES = (
    _rule(rf"(?:live|be based|be living) in ({_NAME})", HOME, Cardinality.ONE, relation=True),
    _rule(rf"(?:moved|relocated) to ({_NAME})", HOME, Cardinality.ONE, relation=True, changed=True),
    _rule(
        rf"(?:work at|be working at|be employed by) ({_NAME})",
        EMPLOYER,
        Cardinality.ONE,
        relation=True,
    ),
    # One can join a club.
    _rule(rf"joined ({_NAME})", EMPLOYER, Cardinality.PROBABLY_ONE, relation=True, changed=True),
    _rule(rf"(?:left|quit) ({_NAME})", EMPLOYER, Cardinality.ONE, changed=True, negated=True),
    _rule(rf"work as ({_THING})", JOB, Cardinality.PROBABLY_ONE),
    _rule(rf"report to ({_NAME})", MANAGER, Cardinality.ONE, relation=True),
    _rule(rf"be married to ({_NAME})", "married to", Cardinality.ONE, relation=True),
    _rule(rf"be (?:called|named) ({_NAME})", "name", Cardinality.PROBABLY_ONE),
    _rule(r"be (\d{1,3}) years old", "age", Cardinality.ONE),
    _rule(r"be allergic to (.+)", "allergic to"),
    _rule(
        rf"(?:be deployed|be hosted|run) (?:on|to|in) ({_NAME})",
        "runs on",
        Cardinality.PROBABLY_ONE,
        relation=True,
    ),
    _rule(rf"be (?:located )?in ({_NAME})", "is in", Cardinality.PROBABLY_ONE, relation=True),
    _rule(rf"(?:depend on|require) ({_THING})", "depends on", relation=True),
    _rule(rf"(?:belong to|be part of) ({_THING})", "part of", relation=True),
    _rule(rf"(?:manage|lead) ({_THING})", "leads", relation=True),
    _rule(rf"work on ({_THING})", "works on", relation=True),
    _rule(rf"was (?:found |fixed )?in ({_THING})", "was in", relation=True),
    _rule(rf"caused ({_THING})", "caused", relation=True),
    _rule(r"(?:had|have) ([A-Za-z]+[ -]#?\d+)", "had", relation=True),
    _rule(rf"use ({_NAME})", "uses", relation=True),
    _rule(r"(?:like|love|enjoy) (.+)", "likes"),
    _rule(r"(?:hate|dislike) (.+)", "likes", negated=True),
)
_OF_SEVERAL_VERBS = {"likes", "owned by", "leads", "depends on", "part of", "runs on", "was in"}
_WORKS_FOR = re.compile(rf"(?:work|be working) for ({_NAME})")
_OWNS = re.compile(rf"(?:own|maintain) ({_THING})")


class _Parts(NamedTuple):
    subject: str
    # The verb's plain form and what follows, without articles.
    predicate: str
    negated: bool


def _verb_at(tokens: list[str], place: int) -> tuple[str, int, bool] | None:
    """The verb that starts there, where it ends, and whether it is negated."""
    word, following = tokens[place].lower(), tokens[place + 1 : place + 3]
    if word in words.BE:
        return "be", place + 1 + (following[:1] == ["not"]), following[:1] == ["not"]
    if word in ("do", "does") and following[:1] == ["not"] and following[-1] in words.VERBS:
        return following[-1], place + 3, True
    if word == "never" and following:
        verb = words.THIRD_PERSON.get(following[0], following[0])
        return (verb, place + 2, True) if verb in words.VERBS else None
    if place == 0 and word in words.AFTER_BE:
        tokens[0] = word
        return "be", 0, False
    if words.BE.intersection(following[:1]):
        # "The test runs are slow".
        return None
    after_pronoun = place == 1 and tokens[0].lower() in ("i", "we")
    if word in words.RESULTS or (after_pronoun and word in words.VERBS):
        return word, place + 1, False
    return (words.THIRD_PERSON[word], place + 1, False) if word in words.THIRD_PERSON else None


def _parts(clause: str) -> _Parts | None:
    first, *others = clause.split()
    dropped = words.ARTICLES | words.FILLERS
    tokens = [first] * (first.lower() not in dropped) + [t for t in others if t not in dropped]
    for place in range(min(len(tokens), MAX_SUBJECT + 1)):
        if found := _verb_at(tokens, place):
            verb, end, negated = found
            subject, rest = " ".join(tokens[:place]), tokens[end:]
            unclear = words.NOT_IN_SUBJECT.intersection(subject.lower().split())
            if (unclear and subject.lower() not in ("i", "we")) or words.PRONOUNS.intersection(
                rest
            ):
                return None
            return _Parts(subject, " ".join([verb, *rest]), negated)
    return None


def _entity(subject: str) -> str:
    lower = subject.lower()
    if lower in ("", "i", "my", "user"):
        return SPEAKER
    return TEAM if lower in ("we", "our", "our team", TEAM) else subject


def _class_of(token: str, *, choosing: bool) -> str | None:
    if _DIGIT.search(token):
        return "number"
    return words.CLASSES.get(token.lower()) or (words.CHOICES.get(token) if choosing else None)


def _by_frame(entity: str, predicate: str) -> Claim:
    """Sentences that differ only in a number, a day or the like probably exclude each other."""
    verb, *rest = predicate.split()
    classes = [_class_of(token, choosing=verb == "prefer") for token in rest]
    if not any(classes) or "every" in rest:
        if verb == "be" and entity and _IS_NAME.fullmatch(" ".join(rest)):
            return Claim(entity, verb, " ".join(rest), Cardinality.PROBABLY_ONE)
        return Claim(entity, verb, " ".join(rest))
    frame = [f"[{kind}]" if kind else token for token, kind in zip(rest, classes, strict=True)]
    is_plain_choice = len(rest) == 2 and classes[0] in ("seat", "theme")
    holds = Cardinality.ONE if is_plain_choice else Cardinality.PROBABLY_ONE
    return Claim(entity, " ".join([verb, *frame]), " ".join(rest), holds)


def _of_attribute(subject: str, predicate: str) -> Claim | None:
    """ "My manager is Dana", "The timeout is 30 seconds" and "Dana is my manager"."""
    if (role := _ROLE.fullmatch(predicate)) and _IS_NAME.fullmatch(subject):
        attribute = canonical_name(role[2])
        holds = cardinality_of(attribute) or Cardinality.MANY
        return Claim(_entity(role[1]), attribute, subject, holds, target=subject)
    owner = _OWNER.fullmatch(subject)
    attribute = canonical_name(owner[3] if owner else subject)
    known, value = (
        cardinality_of(attribute),
        re.sub(r"^be (?:(?:on|at) (?=[A-Z\d]))?", "", predicate),
    )
    if not predicate.startswith("be ") or known is None or not _entity(subject):
        return None
    is_name = bool(_IS_NAME.fullmatch(value))
    # "My manager is on holiday" gives no manager.
    is_value = is_name or bool(_DIGIT.search(value)) or "@" in value
    if not is_value and not (" " in attribute and " " not in value):
        return None
    doubtful = not is_name and not _DIGIT.match(value) and value not in words.CLASSES
    holds = min(known, Cardinality.PROBABLY_ONE) if doubtful else known
    # "My employer is German".
    if attribute == EMPLOYER and not is_firm(value):
        holds = min(holds, Cardinality.PROBABLY_ONE)
    if not owner:
        return Claim(subject, "be", value, holds)
    target = value if is_name and attribute in (MANAGER, EMPLOYER, HOME) else ""
    return Claim(_entity(owner[1] or owner[2]), attribute, value, holds, target=target)


def _of_ownership(entity: str, predicate: str) -> Claim | None:
    """Told from the side of the thing, which has one owner while an owner has many things."""
    if owned := _OWNED.fullmatch(predicate):
        return Claim(entity, "owned by", owned[1], Cardinality.PROBABLY_ONE, target=owned[1])
    if (owns := _OWNS.fullmatch(predicate)) and _IS_NAME.fullmatch(entity):
        return Claim(owns[1], "owned by", entity, Cardinality.PROBABLY_ONE, target=entity)
    return None


def _claim(subject: str, predicate: str) -> Claim | None:
    entity = _entity(subject)
    if claim := _of_attribute(subject, predicate) or _of_ownership(entity, predicate):
        return claim
    if used := _VERSIONED.fullmatch(predicate):
        name, number = used.groups()
        holds = cardinality_of_version(name, number)
        return Claim(entity, f"{name} version", f"{name} {number}", holds, target=name)
    if served := _WORKS_FOR.fullmatch(predicate):
        name = served[1]
        doubtful = is_person(name) or level_of(name) or _OWNER.fullmatch(entity)
        holds = Cardinality.PROBABLY_ONE if doubtful else Cardinality.ONE
        return Claim(entity, EMPLOYER, name, holds, target=name, vague=not is_firm(name))
    for rule in _RULES:
        if found := rule.pattern.fullmatch(predicate):
            value, holds = found[1], rule.holds
            # "My sister" may be one of several, and one can work at a place.
            if _OWNER.fullmatch(entity) or (rule.attribute == EMPLOYER and level_of(value)):
                holds = min(holds, Cardinality.PROBABLY_ONE)
            target = value if rule.relation else ""
            return Claim(entity, rule.attribute, value, holds, rule.negated, target, rule.changed)
    return None if predicate.split()[0] in words.RESULTS else _by_frame(entity, predicate)


def read_clause(clause: str) -> Claim | None:
    for pattern, full in words.CONTRACTIONS:
        clause = pattern.sub(full, clause)
    clause, added = _ADDED.subn("", clause)
    clause, ended = _ENDED.subn(" never", re.sub(r" (?:anymore|any more)$", "", clause))
    clause = re.sub(r"\b(am|is|are) never\b", r"\1 not", clause) if ended else clause
    aside = _ASIDE.search(clause)
    clause = clause[: aside.start()] if aside else clause
    parts = _parts(clause) if clause.strip() else None
    claim = _claim(parts.subject, parts.predicate) if parts else None
    if not parts or not claim or (parts.negated and claim.negated):
        return None
    # "I am busy today" gives way to nothing, and takes nothing's place.
    doubtful = bool(aside) and not claim.changed
    # "I work at the Annex" names a place of work.
    doubtful |= claim.attribute == EMPLOYER and f" the {claim.value}" in clause
    return replace(
        claim,
        holds=min(claim.holds, Cardinality.PROBABLY_ONE) if doubtful else claim.holds,
        replaces=claim.attribute != EMPLOYER and bool(_REPLACED.search(clause)),
        predicate=parts.predicate * (claim.attribute in _OF_SEVERAL_VERBS and not claim.negated),
        negated=claim.negated or parts.negated,
        target="" if parts.negated else claim.target,
        changed=claim.changed or bool(ended),
        added=bool(added),
        aside=aside[0] if aside else "",
    )
