"""Sorts memories into the few topics that decide their place in a context and in a profile.

They come from the text, so they also hold for a memory whose importance a caller gave.
"""

import re
from collections.abc import Iterator
from enum import StrEnum
from itertools import islice

from memgov.memories.models import Memory, is_from_file
from memgov.text import heads
from memgov.text.analysis import Analysis
from memgov.text.extraction.segments import clauses_of, length_of, words
from memgov.text.heads import Kind, Prediction
from memgov.text.masking import sensitive_spans
from memgov.text.secrets import Span, password_spans, plain_forms
from tenants.scope import current_keyring

# Thresholds on the heads' probabilities.
TOPIC_FROM = 0.4
LASTING_FROM = 0.3
SURELY_LASTING_FROM = 0.7
SPECIAL_FROM = 0.3
SMALL_TALK_FROM = 0.8
# A few words out of context say less, so a part of a text needs more.
PART_FROM = 0.6
MAX_PARTS_READ = 8
# What a number is, such as "my passport number is", takes about this many words.
LABEL_WORDS = 4
MAX_PASSAGES_CUT = 2

_SAFETY = ("allergy", "health", "medication", "diet", "safety")
_CONFIDENTIAL = ("identity_number", "account_number", "credential")
_PASSING = ("event", "momentary", "task", "environment")
_NEWS = ("plan", "life_event")
_NUMBER = re.compile(r"[A-Za-z]{0,6}\d(?:[A-Za-z\d]|[ ./-](?=[A-Z]{0,4}\d))*+")
_DATE = re.compile(r"\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4}")
MIN_NUMBER_DIGITS = 6
# A PIN or a door code, but no dose.
_SHORT_CODE = re.compile(r"(?i)\d{4,}+(?! ?(?:[mµμu]g|mcg|ml|i\.?[ue]|ui|units?|мг|ме)\b| ?毫克)")


class Topic(StrEnum):
    """What a memory is about. The values are hashed and stored, so they never change."""

    SAFETY = "safety"
    RULE = "rule"
    # It holds an identity number, an account number or a credential.
    CONFIDENTIAL = "confidential"
    # It says what somebody is like, has or wants, as chatter, a question or a quotation does not.
    LASTING = "lasting"
    # The same, with little doubt, and not only as a plan or as news.
    SURELY_LASTING = "surely_lasting"
    # It touches a special category of personal data, from which no interest is inferred.
    SPECIAL = "special"
    SMALL_TALK = "small_talk"
    OTHER = "other"

    @property
    def label(self) -> int:
        """The keyed hash that `Memory.topics` holds."""
        return current_keyring().token("memory topic", self)


def labelled(memory: Memory) -> str:
    """Prefix the content with its attribute, which may be all that marks it as a secret."""
    return f"{memory.attribute}: {memory.content}" if memory.attribute else memory.content


def number_spans(text: str) -> Iterator[Span]:
    """Find what is long enough to be an identity number or an account number."""
    for match in _NUMBER.finditer(plain_forms(text)):
        if sum(map(str.isdigit, match[0])) >= MIN_NUMBER_DIGITS and not _DATE.fullmatch(match[0]):
            yield Span(*match.span(), "number")


def short_code_spans(text: str) -> Iterator[Span]:
    return (Span(*match.span(), "number") for match in _SHORT_CODE.finditer(plain_forms(text)))


def _can_be_masked(text: str) -> bool:
    finders = (number_spans, short_code_spans, sensitive_spans, password_spans)
    return any(any(find(text)) for find in finders)


def _share(prediction: Prediction, categories: tuple[str, ...]) -> float:
    return sum(prediction.categories[name] for name in categories)


def _numbered_parts(clause: str, *, with_codes: bool) -> Iterator[str]:
    """Yield a clause that has a number and, if it is long, each number with the words before it."""
    numbers = list(number_spans(clause)) or list(short_code_spans(clause) if with_codes else ())
    for number in numbers:
        before = clause[max(0, number.start - 20 * LABEL_WORDS) : number.start]
        if length_of(before) > LABEL_WORDS:
            labels = (before[word.start() :] for word in words(before))
            label = next(each for each in labels if length_of(each) <= LABEL_WORDS)
            yield label + clause[number.start : number.end]
    if numbers:
        yield clause


def _is_confidential(analysis: Analysis, attribute: str, *, with_codes: bool) -> bool:
    text = f"{attribute}: {analysis.text}" if attribute else analysis.text
    if any(sensitive_spans(text)):
        return True
    if any(_share(each, _CONFIDENTIAL) >= TOPIC_FROM for each in analysis.predictions):
        return True
    # In "I have asthma and my passport is X1234567", the whole reads as health.
    clauses = clauses_of(text) if _NUMBER.search(text) else []
    parts = (part for each in clauses for part in _numbered_parts(each, with_codes=with_codes))
    read = map(heads.predict, islice((p for p in parts if p != analysis.text), MAX_PARTS_READ))
    return any(_share(each, _CONFIDENTIAL) >= TOPIC_FROM for each in read)


def _topics_beside_a_number(text: str) -> Iterator[Topic]:
    """Find a health fact or a rule in a text that reads, as a whole, as an identity number.

    No word for "and" is known, so the text is cut at each quarter, and both sides are read.
    """
    bare = _NUMBER.sub("", text)
    starts = [word.start() for word in words(bare)]
    cuts = {starts[len(starts) * quarter // 4] for quarter in (1, 2, 3) if starts}
    parts = [side.strip() for cut in sorted(cuts) for side in (bare[:cut], bare[cut:])]
    for prediction in map(heads.predict, filter(None, parts)):
        if _share(prediction, _SAFETY) >= PART_FROM:
            yield Topic.SAFETY
        if is_rule(prediction, PART_FROM):
            yield Topic.RULE


def is_rule(prediction: Prediction, threshold: float = TOPIC_FROM) -> bool:
    return max(prediction.chance(Kind.RULE), prediction.categories["rule"]) >= threshold


def _topics_in(prediction: Prediction) -> Iterator[Topic]:
    if _share(prediction, _SAFETY) >= TOPIC_FROM:
        yield Topic.SAFETY
    if is_rule(prediction):
        yield Topic.RULE
    lasting = prediction.chance(*heads.STATEMENTS) - _share(prediction, _PASSING)
    if lasting >= LASTING_FROM:
        yield Topic.LASTING
    if lasting - _share(prediction, _NEWS) >= SURELY_LASTING_FROM:
        yield Topic.SURELY_LASTING


def topic_labels(analysis: Analysis, attribute: str, external_id: str) -> list[int]:
    """Return the value of `Memory.topics` for a text. It is empty until the text has been read."""
    if analysis.is_deferred:
        return []
    own_words = [] if analysis.is_quoted else analysis.predictions
    topics = {topic for prediction in own_words for topic in _topics_in(prediction)}
    # Short numbers are common, so they are read only in a text that would be in every prompt.
    stands = not topics.isdisjoint((Topic.SAFETY, Topic.RULE))
    is_confidential = _is_confidential(analysis, attribute, with_codes=stands)
    if is_confidential and not stands:
        numbered = [each for each in own_words if _share(each, _CONFIDENTIAL) >= TOPIC_FROM]
        for text in filter(_can_be_masked, (each.text for each in numbered[:MAX_PASSAGES_CUT])):
            topics.update(_topics_beside_a_number(text))
    if any(each.special >= SPECIAL_FROM for each in analysis.predictions):
        topics.add(Topic.SPECIAL)
    if all(each.chance(Kind.CHATTER) >= SMALL_TALK_FROM for each in analysis.predictions):
        topics.add(Topic.SMALL_TALK)
    if is_from_file(external_id):
        # Anybody may have written a file, so it sets no rule and says nothing of what one is like.
        topics &= {Topic.SAFETY}
    if is_confidential:
        topics.add(Topic.CONFIDENTIAL)
    return sorted(topic.label for topic in topics or {Topic.OTHER})
