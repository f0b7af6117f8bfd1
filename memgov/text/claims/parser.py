"""The built-in reader of facts. It reads short, plain statements, and passes over the rest."""

import re
from dataclasses import dataclass, replace

from memgov.text.claims import chinese, english, vocabulary
from memgov.text.claims.claim import Claim, Clash, Holds, clash
from memgov.text.sentences import Sentence, sentences, split_label, tidy

LONGEST = 300

_ENGLISH_BREAK = re.compile(r",? (?:and|but) (?=(?:I|[Ww]e|[Mm]y|[Oo]ur)\b)|, ")
_CHINESE_BREAK = re.compile(r",(?!\d{3}) ?")


@dataclass(frozen=True, slots=True)
class Reading:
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


def read(text: str) -> Reading:
    """In a line of a transcript, "Ana: I moved", the "I" is not the subject, so none is read."""
    if len(text) > LONGEST or split_label(text := tidy(text))[0]:
        return Reading()
    found: list[Claim | None] = []
    for sentence in sentences(text):
        reader = chinese if sentence.is_chinese else english
        found += map(reader.read_clause, clauses_of(sentence)) if is_assertion(sentence) else [None]
    claims = tuple(filter(None, found))
    if len(claims) < len(found):
        # What was not understood may qualify what was.
        claims = tuple(replace(c, holds=min(c.holds, Holds.PROBABLY_ONE)) for c in claims)
    return Reading(claims, whole=len(found) == len(claims) == 1)


def clash_of_texts(older: Reading, newer: Reading) -> Clash:
    clashes = [
        clash(first, second)
        for first in older.claims
        for second in newer.claims
        if (first.entity.casefold(), first.topic) == (second.entity.casefold(), second.topic)
    ]
    worst = max(clashes, default=Clash.NONE)
    return worst if older.whole else min(worst, Clash.UNSURE)
