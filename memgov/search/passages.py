"""Cut long memories and queries into the parts that are embedded.

One vector of a long text says little of any one sentence in it, and a model reads only the start.
"""

import textwrap
from collections.abc import Sequence

import regex

from memgov.text.tokens import fold, is_question

# Lengths are in bytes, which follow the number of tokens in every script.
MAX_SHORT_BYTES = 480
PASSAGE_BYTES = 60
# A longer text gets longer passages.
MAX_PASSAGES = 128
MAX_SHORT_QUERY_BYTES = 240
MAX_QUESTIONS = 2

_SENTENCE = regex.compile(r"\S.*?(?:[.!?;؟।](?=\s)|[。！？]|$)", regex.MULTILINE)


def _size(text: str) -> int:
    return len(text.encode())


def _sentences(text: str, max_bytes: int) -> list[str]:
    """Split a text into sentences. One that is longer than `max_bytes` is cut between words."""
    return [
        part
        for sentence in _SENTENCE.findall(text)
        for part in textwrap.wrap(sentence, max(1, len(sentence) * max_bytes // _size(sentence)))
    ]


def is_long(text: str) -> bool:
    return _size(text) > MAX_SHORT_BYTES


def passages_of(text: str) -> list[str]:
    """Return a memory's passages, or none if it is short. Stored entries depend on them."""
    if not is_long(text):
        return []
    least = max(PASSAGE_BYTES, _size(text) // MAX_PASSAGES + 1)
    passages: list[str] = []
    for sentence in _sentences(text, 2 * least):
        if passages and _size(passages[-1]) + _size(sentence) // 2 < least:
            passages[-1] += f" {sentence}"
        else:
            passages.append(sentence)
    return passages if len(passages) > 1 else []


def matching_passage(text: str, most_similar: int, terms: Sequence[str]) -> str:
    """Return the passage with the most terms if it has half of them, and else the most similar."""
    passages = passages_of(text)
    counts = [sum(term in folded for term in terms) for folded in map(fold, passages)]
    # The text may have been edited since the index was read.
    order = sorted(range(len(passages)), key=lambda place: place != most_similar)
    if 2 * max(counts, default=0) >= len(terms):
        order.sort(key=lambda place: -counts[place])
    return passages[order[0]] if order else ""


def parts_of_query(text: str) -> list[str]:
    """Return where a long query may ask something, the likeliest first, and then all of it.

    People ask after the text that they paste, or before it.
    """
    if _size(text) <= MAX_SHORT_QUERY_BYTES or not (found := _sentences(text, MAX_SHORT_BYTES)):
        return [text]
    questions = list(filter(is_question, reversed(found)))[:MAX_QUESTIONS]
    return list(dict.fromkeys([found[-1], found[0], *questions, text]))
