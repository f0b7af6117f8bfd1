"""Cutting messages into atomic facts, without a language model."""

import re
from collections.abc import Iterator

from memgov.knowledge.reading import LONGEST, clauses_of, is_assertion, read
from memgov.rating.importance import rate
from memgov.rating.text import Sentence, sentences, tidy

# A sentence that the reader cannot take apart is kept whole from this importance up.
WORTH_KEEPING = 0.4
LONGEST_ITEM = 4

_LISTING = re.compile(
    r"(.*?\b(?:uses?|using|likes?|loves?|enjoys?|hates?|speaks?|allergic to|depends? on|supports?)"
    r" |.*?(?:使用|喜欢|讨厌|会说|依赖|用(?!户)) ?)(.+)"
)
_AND = re.compile(r" and |、| ?(?:以及|和) ?")
_LEADING = re.compile(r"^(?:and|but|so|also|well|btw|by the way|hi|hello|ok|okay)\b,? ?", re.I)
_TRAILING = re.compile(r" and (?=(?:am|is|are|live|work|have|like|love|hate|prefer|use|speak)s? )")
_NOT_IN_AN_ITEM = re.compile(
    r"\b(?:not|no|never|but|except|or|only|when|for|in|on|at|with|which|though|too)\b|[不但除的是]"
)
_ABOUT_THE_USER = re.compile(r"^(?:so,? )?you(r|'re| are)?\b", re.IGNORECASE)


def _are_items(parts: list[str], *, chinese: bool) -> bool:
    longest = 20 if chinese else LONGEST_ITEM
    return all(
        part
        and len(part if chinese else part.split()) <= longest
        and not _NOT_IN_AN_ITEM.search(part)
        for part in parts
    )


def _clauses(sentence: Sentence) -> Iterator[str]:
    for clause in clauses_of(sentence):
        first, *others = _TRAILING.split(_LEADING.sub("", clause.strip()))
        subject = re.match(r"(?:I|[Ww]e)\b", first)
        if subject:
            yield from (first, *(f"{subject[0]} {other}" for other in others))
        elif first:
            yield _LEADING.sub("", clause.strip())


def _atoms(sentence: Sentence) -> list[str] | None:
    """None if a part of it was not understood, since that part may qualify the others."""
    atoms, lead = [], ""
    for clause in _clauses(sentence):
        listing = _LISTING.fullmatch(clause)
        if read(clause).whole or (listing and read(listing[1] + _AND.split(listing[2])[0]).whole):
            lead, rest = listing.groups() if listing else ("", clause)
            if not lead or not _are_items(_AND.split(rest), chinese=sentence.is_chinese):
                atoms.append(clause)
                lead = ""
                continue
        elif lead and _are_items(_AND.split(clause), chinese=sentence.is_chinese):
            rest = clause
        else:
            return None
        atoms += [lead + item for item in _AND.split(rest)]
    return [atom[0].upper() + atom[1:] if atom.split()[0].islower() else atom for atom in atoms]


def facts_in(message: str) -> list[str]:
    """What a user's message states. Questions, suppositions and chatter give nothing."""
    found: list[str] = []
    for sentence in sentences(tidy(message)):
        plain = is_assertion(sentence) and len(sentence.written) <= LONGEST
        if plain and (atoms := _atoms(sentence)):
            found += atoms
        elif "?" not in sentence.written and (
            read(sentence.written).claims or rate(sentence.written).importance >= WORTH_KEEPING
        ):
            found.append(sentence.written)
    return found


def inferences_in(message: str) -> list[str]:
    """What an assistant's message says of the user: "You live in Porto"."""
    found: list[str] = []
    for sentence in sentences(tidy(message)):
        said, addressed = re.subn("^[你您]", "我", sentence.written)
        if you := _ABOUT_THE_USER.match(said):
            said = {None: "I", "r": "My"}.get(you[1], "I am") + said[you.end() :]
        # Only what has a known attribute: "You are welcome" is no fact.
        if (you or addressed) and any(c.holds or c.target for c in read(said).claims):
            found += facts_in(said)
    return found
