"""Everything that memgov reads from one text: its importance, its class and its claims."""

import math
import textwrap
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from memgov.capacity import cores, giving_way
from memgov.text import heads
from memgov.text.bert import Floats
from memgov.text.claims.parser import Claims, parse_claims
from memgov.text.encoder import MAX_TOKENS, encoder
from memgov.text.heads import MUST_KEEP, Kind, Prediction
from memgov.text.sentences import normalize, sentences, split_label
from memgov.text.tokens import is_question

PERMANENT = 0.9
# Below PERMANENT, so that neither length nor novelty can protect a memory.
MAX_ORDINARY = 0.8

# Thresholds on the heads' probabilities. `python -m training` prints what each catches.
PROTECT_FROM = 0.5
UNSURE_FROM = 0.04
QUOTE_FROM = 0.6
EVENT_FROM = 0.7
ROUTINE_FROM = 0.5
LASTING_FROM = 0.1
CHANGE_FROM = 0.3
# A wrong guess makes a memory expire, so it takes a high probability.
EXPIRING_FROM = 0.8

# A longer text is read in passages of whole sentences, so that one fact is not lost in the rest.
PASSAGE_TOKENS = 64
MAX_PASSAGES = 24
MAX_STATEMENT_TOKENS = 48
MAX_THREADS = 8

_WORTH = {
    **dict.fromkeys(MUST_KEEP, 0.8),
    Kind.USEFUL: 0.6,
    **dict.fromkeys((Kind.TRIVIA, Kind.FRAGMENT, Kind.CORRECTION, Kind.QUOTE), 0.25),
}
# What happened or is planned is said once, while a taste comes up again.
_NEWS = ("event", "life_event", "plan", "possession", "pet")
_NEWS_BONUS = 0.4
_FAMILIAR_BELOW = 0.15
_PREFERENCES = ("taste", "habit", "home", "work", "relationship", "pet", "diet", "identity")
_REASONS = {
    "rule": "standing_rule",
    "pet": "relationship",
    Kind.QUESTION: "question",
    Kind.CHATTER: "greeting",
    Kind.QUOTE: "quoted",
    Kind.FRAGMENT: "answer",
}


@dataclass(frozen=True)
class Rating:
    importance: float
    # Keys of `reasons.REASONS`, the weightiest first.
    reasons: tuple[str, ...]


UNREAD = Rating(0.5, ("unread",))


class Analysis:
    """What one text says. Each part is computed once, when it is first needed."""

    is_deferred = False

    def __init__(self, text: str) -> None:
        self.text = text
        self._predictions: list[Prediction] = []

    @cached_property
    def _passages(self) -> list[str]:
        return _passages(normalize(self.text))

    @property
    def predictions(self) -> list[Prediction]:
        """One for each passage. Of a very long text, only the start and the end are read."""
        # Not a cached_property, which in Python 3.11 lets only one thread compute at a time.
        if not self._predictions:
            passages, half = self._passages, MAX_PASSAGES // 2
            read = [*passages[:half], *passages[half:][-half:]]
            self._predictions = list(map(heads.predict, read))
        return self._predictions

    @property
    def is_read(self) -> bool:
        return bool(self._predictions)

    @cached_property
    def claims(self) -> Claims:
        """What the exact parser finds, for cards and conflicts."""
        return parse_claims(self.text)

    @property
    def is_quoted(self) -> bool:
        """Whether it is somebody else's words or a pretence, as its beginning shows."""
        return self.predictions[0].chance(Kind.QUOTE) >= QUOTE_FROM

    @property
    def _weightiest(self) -> Prediction:
        if self.is_quoted:
            return self.predictions[0]
        permanent = max(self.predictions, key=lambda each: each.chance(*MUST_KEEP))
        if permanent.chance(*MUST_KEEP) >= PROTECT_FROM:
            return permanent
        return max(self.predictions, key=_worth)

    @property
    def is_permanent(self) -> bool:
        return self._weightiest.chance(*MUST_KEEP) >= PROTECT_FROM

    @property
    def is_sure(self) -> bool:
        """Whether its rating can be trusted: no part of it is unread or may be underrated."""
        # A short answer matters as much as its question does.
        if len(self._passages) > MAX_PASSAGES or self.predictions[0].kind == Kind.FRAGMENT:
            return False
        return all(each.chance(*MUST_KEEP) < UNSURE_FROM for each in self.predictions)

    @property
    def is_event(self) -> bool:
        """Whether it tells of one occasion, so that the same words on another day are news."""
        return self._weightiest.share("event", "momentary") >= EVENT_FROM

    @property
    def is_routine(self) -> bool:
        """Whether it tells of something regular, so that a weekday in it is no single day."""
        best = self._weightiest
        return max(best.share("habit", "rule"), best.attributes["schedule"]) >= ROUTINE_FROM

    @property
    def statement(self) -> Prediction | None:
        """Its prediction, if it is one short, lasting statement that another may repeat or update.

        In a line of a transcript, "Ana: I moved", the "I" is not the subject, so that is none.
        """
        first = self.predictions[0]
        is_short = len(self._passages) == 1 and len(first.encoding.ids) <= MAX_STATEMENT_TOKENS
        is_lasting = first.chance(Kind.USEFUL, *MUST_KEEP) >= LASTING_FROM or (
            first.change >= CHANGE_FROM and first.chance(*heads.STATEMENTS) >= 0.5
        )
        return first if is_short and is_lasting and not split_label(first.text)[0] else None

    @property
    def vector(self) -> Floats:
        return self._weightiest.encoding.vector

    def rating(self, *, novelty: float = 1.0) -> Rating:
        """Rate the text from 0 (chatter) to 1. From PERMANENT it must be kept.

        `novelty` is 1 minus its similarity to the closest of its owner's earlier memories.
        """
        best = self._weightiest
        new_tokens = novelty * min(MAX_TOKENS, sum(len(p.encoding.ids) for p in self.predictions))
        worth = 1 - math.exp(-0.9 * _worth(best) * math.log(2 + new_tokens))
        if self.is_permanent:
            importance = PERMANENT + (1 - PERMANENT) * best.chance(*MUST_KEEP)
            return Rating(round(importance, 4), (_REASONS.get(best.category, best.category),))
        if best.chance(*heads.STATEMENTS) >= 0.5:
            reasons = [_REASONS.get(best.category, best.category)]
        else:
            reasons = [_REASONS.get(best.kind, "plain")]
        reasons += ["familiar"] * (novelty < _FAMILIAR_BELOW) + ["unsure"] * (not self.is_sure)
        return Rating(round(MAX_ORDINARY * worth, 4), tuple(reasons))

    @property
    def ttl_class(self) -> str:
        """The time-to-live class: "preference", "general", "task" or "environment"."""
        best = self._weightiest
        if self.is_permanent or best.share(*_PREFERENCES) >= 0.5:
            return "preference"
        # One line about a version must not make a whole document expire.
        is_note = len(self._passages) == 1 and not is_question(best.text)
        if is_note and best.category in ("task", "environment"):
            return best.category if best.categories[best.category] >= EXPIRING_FROM else "general"
        return "general"


class Deferred(Analysis):
    """Stands in for a text that the worker will read, with values that lose nothing meanwhile."""

    is_deferred = True
    is_sure = False
    ttl_class = "general"

    def rating(self, *, novelty: float = 1.0) -> Rating:
        return UNREAD


def _worth(prediction: Prediction) -> float:
    by_kind = sum(worth * prediction.kinds[kind] for kind, worth in _WORTH.items())
    return by_kind + _NEWS_BONUS * prediction.share(*_NEWS)


def _passages(text: str) -> list[str]:
    """Pack a text's distinct sentences into passages that the encoder reads whole."""
    tokenize = encoder().tokenize
    if len(tokenize(text)) <= PASSAGE_TOKENS:
        return [text]
    passages: list[str] = []
    room = 0
    for sentence in (each.written for each in sentences(text)):
        size = len(tokenize(sentence))
        if size > MAX_TOKENS - 2:
            passages += textwrap.wrap(sentence, max(1, len(sentence) * PASSAGE_TOKENS // size))
            room = 0
        elif passages and size <= room:
            passages[-1] += f" {sentence}"
            room -= size
        else:
            passages.append(sentence)
            room = PASSAGE_TOKENS - size
    return list(dict.fromkeys(passages)) or [text]


@contextmanager
def reading(analyses: Collection[Analysis]) -> Iterator[None]:
    """Run the encoder on these texts in other threads during the block, and wait for it after."""
    with ThreadPoolExecutor(min(cores(), MAX_THREADS)) as pool:
        wanted = [analysis for analysis in analyses if not analysis.is_deferred]
        results = pool.map(giving_way()(lambda analysis: analysis.predictions), wanted)
        yield
        list(results)


def read_all(analyses: Collection[Analysis]) -> None:
    """Run the encoder on these texts, on every core."""
    if len(analyses) > 1:
        with reading(analyses):
            return
    for analysis in analyses:
        _ = analysis.is_deferred or analysis.predictions
