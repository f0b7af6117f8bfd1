"""Messages that the user asked not to have remembered."""

import re
from collections.abc import Mapping
from itertools import pairwise

from memgov.text.sentences import sentences, tidy

_THIS = r"(?:(?:any of )?(?:this|that)|it|the (?:following|above)|what I (?:just )?(?:said|wrote))"
_END = r"(?: please| anywhere| though| about me| (?:in|to) (?:your )?memory)? ?(?:[.,;:!?]|$)"
_REQUEST = re.compile(
    # At the start of a clause, since "I don't remember this" asks for nothing.
    r"(?:^|[,:] |\b(?:but(?! \S+ remember)|please|(?:can|could) you|rather you) )"
    rf"(?:(?:don'?t|do not|never|not) (?:(?:remember|memori[sz]e) (?:{_THIS}|my)\b"
    rf"|(?:store|save|record|keep|note) {_THIS}{_END})|forget {_THIS}{_END})"
    rf"|\bdon'?t want you to (?:remember|store|save|record) (?:{_THIS}|my)\b|\boff the record\b"
    r"|(?:不要|别|不用|请勿)(?:把.{1,12})?(?:记住|记下|(?:记录?|保存)(?=[这那它我刚,。!了]|$))"
    r"|(?<![别要能没会])忘[掉记了](?=我?刚才|这句|这个吧)",
    re.IGNORECASE,
)
_BACKWARDS = re.compile(r"what I|the above|刚才", re.IGNORECASE)
_FILLER = re.compile(
    r"\b(?:please|actually|oh|wait|sorry|thanks|no|ok|I|keep|this|that|is|was)\b"
    r"|[\W请这那个些句话件事它吧了]",
    re.IGNORECASE,
)


def _looks_back(text: str) -> bool:
    """A request that says nothing else is about the message before it."""
    return not _FILLER.sub("", _REQUEST.sub("", text)) or bool(_BACKWARDS.search(text))


def without_withheld(messages: Mapping[int, Mapping[str, str]]) -> dict[int, Mapping[str, str]]:
    """Leaves out each turn that asks for it, and the turn before if that is what it points at.

    A turn is a user's message with the replies to it, which may repeat it.
    """
    turns: list[list[int]] = [[]]
    for number, message in messages.items():
        if message["role"] == "user":
            turns.append([])
        turns[-1].append(number)
    withheld: set[int] = set()
    for before, turn in pairwise(turns):
        text = tidy(messages[turn[0]]["content"])
        if any(_REQUEST.search(sentence.written) for sentence in sentences(text)):
            withheld.update(turn, before if _looks_back(text) else ())
    return {number: message for number, message in messages.items() if number not in withheld}
