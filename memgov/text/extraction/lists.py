"""Splits a plain English or Chinese sentence that the claim parser understands into its facts."""

import re
from collections.abc import Iterator

from memgov.text.claims.parser import MAX_LENGTH, clauses_of, is_assertion, parse_claims
from memgov.text.claims.vocabulary import ARTICLES, THIRD_PERSON
from memgov.text.sentences import HAN, Sentence

MAX_ITEM = 4
MAX_PLAIN_WORDS = 2
MAX_CHINESE_ITEM = 5

_LISTING = re.compile(
    r"(.*?\b(?:uses?|using|likes?|loves?|enjoys?|hates?|speaks?|allergic to|depends? on|supports?)"
    r" |.*?(?:使用|喜欢|讨厌|会说|依赖|用(?!户)) ?)(.+)"
)
_AND = re.compile(r" and |、| ?(?:以及|(?<![温暖柔缓饱共])和(?![平谐服牛])) ?")
_ONE_THING = re.compile(r"\b(?:rock and roll|fish and chips|mac and cheese|black and white)\b")
_HAN = re.compile(f"[{HAN}]")
_LEADING = re.compile(
    r"^(?:(?:and|but|so|also|well|btw|by the way|hi|hello|hey|oh|ok|okay|actually|fyi)\b"
    r"(?:[,:]| [-–—])? ?"
    r"|(?:(?:big|good) news|(?:quick )?update): )",
    re.IGNORECASE,
)
_TRAILING = re.compile(r" and (?=(?:am|is|are|live|work|have|like|love|hate|prefer|use|speak)s? )")
_NOT_IN_AN_ITEM = re.compile(
    r"\b(?:not|no|never|but|except|or|only|when|for|in|on|at|with|which|though|too"
    r"|I|me|my|we|us|you|it|them|is|are|was|thanks|sucks|hurts|helps|works|makes|gives)\b"
    r"|[不但除的是让很太我你了]"
)


def _is_item(part: str) -> bool:
    """A name or a short noun phrase. Anything longer may be a clause of its own."""
    words = [word for word in part.split() if word not in ARTICLES]
    plain = [word for word in words if word.islower()]
    short = len(_HAN.findall(part)) <= MAX_CHINESE_ITEM and len(plain) <= MAX_PLAIN_WORDS
    is_clause = _NOT_IN_AN_ITEM.search(part) or any(word in THIRD_PERSON for word in words[1:-1])
    return 0 < len(words) <= MAX_ITEM and short and not is_clause


def _items(text: str) -> list[str] | None:
    parts = _AND.split(text)
    return parts if all(map(_is_item, parts)) and not _ONE_THING.search(text) else None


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
    atoms, lead, unclosed = [], "", False
    for clause in _clauses(sentence):
        listing = _LISTING.fullmatch(clause)
        if parse_claims(clause).whole or (
            listing and parse_claims(listing[1] + _AND.split(listing[2])[0]).whole
        ):
            if unclosed:
                return None
            items = _items(listing[2]) if listing else None
            lead = listing[1] if listing and items else ""
            atoms += [lead + item for item in items] if items else [clause]
        elif lead and (items := _items(clause)):
            # Only a final "and" shows that commas made a list: "I like tea, thanks" is none.
            unclosed = len(items) == 1 and f", and {clause}" not in sentence.written
            atoms += [lead + item for item in items]
        else:
            return None
    if unclosed:
        return None
    return [atom[0].upper() + atom[1:] if atom.split()[0].islower() else atom for atom in atoms]


def split_list(text: str) -> list[str] | None:
    """Return one statement for each fact, or None unless the parser understands all of them."""
    sentence = Sentence(text, text.lower(), bool(_HAN.search(text)))
    return _atoms(sentence) if len(text) <= MAX_LENGTH and is_assertion(sentence) else None
