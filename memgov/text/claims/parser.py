"""Parses short, plain statements into claims, and recognises a rewording by synonyms."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from memgov.text.claims import chinese, english, vocabulary
from memgov.text.claims.claim import Cardinality, Claim, Contradiction, contradiction_of
from memgov.text.claims.vocabulary import CONTRACTIONS, THIRD_PERSON
from memgov.text.sentences import HAN, Sentence, normalize, sentences, split_label

# The built-in reader of facts. It reads short, plain statements, and passes over the rest.

MAX_LENGTH = 300

_ENGLISH_BREAK = re.compile(r",? (?:and|but) (?=(?:I|[Ww]e|[Mm]y|[Oo]ur)\b)|, ")
_CHINESE_BREAK = re.compile(r",(?!\d{3}) ?")


@dataclass(frozen=True, slots=True)
class Claims:
    claims: tuple[Claim, ...] = ()
    # The text says this one thing and nothing else, so no other fact goes with it.
    whole: bool = False

    @property
    def gist(self) -> str | None:
        """Equal for two wordings of one statement."""
        if not self.whole:
            return None
        (c,) = self.claims
        entity = c.entity[:1].lower() + c.entity[1:]
        return repr((entity, c.attribute, c.value, c.negated, c.changed, c.added, c.aside))


def clauses_of(sentence: Sentence) -> list[str]:
    breaks = _CHINESE_BREAK if sentence.is_chinese else _ENGLISH_BREAK
    return [part for part in breaks.split(sentence.written.rstrip(".!;。 ")) if part.strip()]


def is_assertion(sentence: Sentence) -> bool:
    hedge = chinese.HEDGE if sentence.is_chinese else vocabulary.HEDGE
    return "?" not in sentence.written and not hedge.search(sentence.written.rstrip("。!"))


def parse_claims(text: str) -> Claims:
    """In a line of a transcript, "Ana: I moved", the "I" is not the subject, so none is read."""
    if len(text) > MAX_LENGTH or split_label(text := normalize(text))[0]:
        return Claims()
    found: list[Claim | None] = []
    for sentence in sentences(text):
        reader = chinese if sentence.is_chinese else english
        found += map(reader.read_clause, clauses_of(sentence)) if is_assertion(sentence) else [None]
    claims = tuple(filter(None, found))
    if len(claims) < len(found):
        # What was not understood may qualify what was.
        claims = tuple(replace(c, holds=min(c.holds, Cardinality.PROBABLY_ONE)) for c in claims)
    return Claims(claims, whole=len(found) == len(claims) == 1)


def contradiction_of_texts(older: Claims, newer: Claims) -> Contradiction:
    clashes = [
        contradiction_of(first, second)
        for first in older.claims
        for second in newer.claims
        if (first.entity.casefold(), first.topic) == (second.entity.casefold(), second.topic)
    ]
    worst = max(clashes, default=Contradiction.NONE)
    return worst if older.whole else min(worst, Contradiction.UNSURE)


# Whether two wordings of a statement differ only in true synonyms.
#
# The reader gives one claim for "was found in" and "was fixed in", which is right for a card and
# too coarse for a merge. So a merge also compares the words, and any word not listed here counts.

# Each applies to a lower-case text, in this order.
_SYNONYMS = [
    (re.compile(pattern), usual)
    for pattern, usual in (
        (r"^(?:the )?user\b|^(?:i|my)\b", ""),
        (r"\bdoes\b", "do"),
        (r"\b(?:am|are|is)\b", "is"),
        (r"\ban\b", "a"),
        (r"\b(?<!not )really\b|\b(?:currently|now)\b", ""),
        (r"\benjoys?\b", "like"),
        (r"\bdislikes?\b", "do not like"),
        (r"\bis (?:based|living) in\b", "live in"),
        (r"\b(?:works?|is working) (?:at|for)\b|\bis employed by\b", "work at"),
        (r"\brelocated\b", "moved"),
        (r"\bis (?:deployed|hosted) on\b", "run on"),
        (r"\bis (?:called|named)\b", "name is"),
        (r"\bis (own|maintain)ed by\b", r"\1"),
        (r"\bboss\b", "manager"),
        (r"\be-?mail(?: address)?\b", "email"),
        (r"\bphone number\b", "phone"),
        (r"\btimezone\b", "time zone"),
        (r"\b(favo|colo)u(rite|r)\b", r"\1\2"),
        ("^(?:用户|我(?!们))的?|现在|目前", ""),
        ("(?<!不)(?:很|非常|特别)(?=喜欢|爱)", ""),
        ("爱(?=[吃喝])", "喜欢"),
        ("讨厌", "不喜欢"),
        ("居住在", "住在"),
        ("使用", "用"),
        ("依赖于", "依赖"),
        ("(?:上班|任职|就职)(?=\\W*$)", "工作"),
        ("(?<=是)我的", ""),
    )
]
_WORD = re.compile(rf"[{HAN}]|[^\W{HAN}]+")


def usual_words(text: str) -> Counter[str]:
    """Count a text's words, with contractions written out and synonyms made the same."""
    for pattern, full in CONTRACTIONS:
        text = pattern.sub(full, text)
    text = text.lower()
    for pattern, usual in _SYNONYMS:
        text = pattern.sub(usual, text)
    return Counter(THIRD_PERSON.get(word, word) for word in _WORD.findall(text))


def is_rewording(first: str, second: str) -> bool:
    """Say whether two texts with the same claim differ only in synonyms and word order."""
    texts = normalize(first), normalize(second)
    one, other = map(usual_words, texts)
    # "The cache is full" and "Cache is full".
    optional = {"the"} if any(text.lower().startswith("the ") for text in texts) else set()
    return optional.issuperset((one - other) + (other - one))
