"""Sorts memories into the few topics that decide their place in a context and in a profile.

They come from the text, so they also hold for a memory whose importance a caller gave.
"""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple
from weakref import WeakKeyDictionary

from memgov.memories.models import Memory, is_from_file
from memgov.text import heads
from memgov.text.analysis import Analysis
from memgov.text.confidential import DOUBTFUL, Secrets, find_secrets, occurrences
from memgov.text.heads import Kind, Prediction
from memgov.text.secrets import Span
from memgov.text.sentences import normalize, sentences
from tenants.scope import current_keyring

# Thresholds on the heads' probabilities.
LASTING_FROM = 0.3
SURELY_LASTING_FROM = 0.7
SPECIAL_FROM = 0.3
SMALL_TALK_FROM = 0.8
STANDING_FROM = 0.4
ONLY_CONFIDENTIAL_FROM = 0.5

# The kind of a span that is no secret.
_PERMANENT = "permanent"
_SAFETY = ("allergy", "health", "medication", "diet", "safety")
_PASSING = ("event", "momentary", "task", "environment")
_NEWS = ("plan", "life_event")


class Topic(StrEnum):
    """What a memory is about. The values are hashed and stored, so they never change."""

    SAFETY = "safety"
    RULE = "rule"
    # It holds an identity number, an account number or a credential.
    CONFIDENTIAL = "confidential"
    # The same, and says nothing else.
    ONLY_CONFIDENTIAL = "only_confidential"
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


class Findings(NamedTuple):
    """The values of `Memory.topics` and `Memory.spans`. Both are empty until a text is read."""

    topics: list[int]
    spans: list[Span]


def secrets_of(memory: Memory) -> list[Span]:
    return [Span(*span) for span in memory.spans if span[2] not in (_PERMANENT, DOUBTFUL)]


def doubtful_values(memory: Memory) -> list[Span]:
    return [Span(*span) for span in memory.spans if span[2] == DOUBTFUL]


def permanent_passage(memory: Memory) -> str:
    """Return the sentence for which a long memory must be kept, up to any secret in it."""
    start, end = next(((a, b) for a, b, kind in memory.spans if kind == _PERMANENT), (0, 0))
    masked = (*secrets_of(memory), *doubtful_values(memory))
    secrets = [span for span in masked if start <= span.start < end]
    return str(memory.content[start : min((span.start for span in secrets), default=end)])


def labelled(memory: Memory) -> str:
    """Prefix the content with its attribute, which may be all that marks it as a secret."""
    return f"{memory.attribute}: {memory.content}" if memory.attribute else memory.content


def is_rule(prediction: Prediction) -> bool:
    return max(prediction.chance(Kind.RULE), prediction.categories["rule"]) >= STANDING_FROM


def _standing_topics(prediction: Prediction) -> Iterator[Topic]:
    if prediction.share(*_SAFETY) >= STANDING_FROM:
        yield Topic.SAFETY
    if is_rule(prediction):
        yield Topic.RULE


def _topics_in(prediction: Prediction) -> Iterator[Topic]:
    yield from _standing_topics(prediction)
    lasting = prediction.chance(*heads.STATEMENTS) - prediction.share(*_PASSING)
    if lasting >= LASTING_FROM:
        yield Topic.LASTING
    if lasting - prediction.share(*_NEWS) >= SURELY_LASTING_FROM:
        yield Topic.SURELY_LASTING


def _secrets_in(analysis: Analysis, attribute: str) -> Secrets:
    if not attribute or len(analysis.predictions) > 1:
        return find_secrets(analysis.text, analysis.predictions)
    # The attribute may be all that marks it as a secret.
    label = f"{attribute.replace('_', ' ')}: "
    found = find_secrets(text := label + analysis.text, [heads.predict(normalize(text))])
    size = len(label)
    spans, doubtful = (
        [Span(max(0, a - size), b - size, kind) for a, b, kind in each if b > size]
        for each in (found.spans, found.doubtful)
    )
    return Secrets(spans, found.others, doubtful)


def _permanent_spans(analysis: Analysis) -> list[Span]:
    """Find the sentence for which a text of several passages must be kept."""
    if len(analysis.predictions) == 1 or not analysis.is_permanent:
        return []
    passage = max(analysis.predictions, key=lambda each: each.chance(*heads.MUST_KEEP))
    texts = (each.written for each in sentences(passage.text))
    best = max(texts, key=lambda text: heads.predict(text).chance(*heads.MUST_KEEP), default="")
    return [Span(*found, _PERMANENT) for found in occurrences(best, analysis.text)[:1]]


# By attribute. A caller can so run the encoder before its transaction, and use the result in it.
_read = WeakKeyDictionary[Analysis, dict[str, tuple[Secrets, list[Span]]]]()


def read_spans(analysis: Analysis, attribute: str) -> tuple[Secrets, list[Span]]:
    """Return a text's secrets and its permanent sentence. Only the first call runs the encoder."""
    if attribute not in (known := _read.setdefault(analysis, {})):
        known[attribute] = _secrets_in(analysis, attribute), _permanent_spans(analysis)
    return known[attribute]


def find_topics(analysis: Analysis, attribute: str, external_id: str) -> Findings:
    if analysis.is_deferred:
        return Findings([], [])
    own_words = [] if analysis.is_quoted else analysis.predictions
    topics = {topic for prediction in own_words for topic in _topics_in(prediction)}
    secrets, permanent = read_spans(analysis, attribute)
    # In "I have asthma and my passport is X1234567", the whole may read as either.
    topics.update(t for each in secrets.others if own_words for t in _standing_topics(each))
    if any(each.special >= SPECIAL_FROM for each in analysis.predictions):
        topics.add(Topic.SPECIAL)
    if all(each.chance(Kind.CHATTER) >= SMALL_TALK_FROM for each in analysis.predictions):
        topics.add(Topic.SMALL_TALK)
    stands = not topics.isdisjoint((Topic.SAFETY, Topic.RULE))
    says_more = stands or secrets.others or len(analysis.predictions) > 1
    # In doubt it stands, masked: that loses one word, and not the whole memory.
    is_doubtful = analysis.predictions[0].share(*heads.CONFIDENTIAL) < ONLY_CONFIDENTIAL_FROM
    if is_from_file(external_id):
        # Anybody may have written a file, so it sets no rule and says nothing of what one is like.
        topics &= {Topic.SAFETY}
    if secrets.spans:
        topics.add(Topic.CONFIDENTIAL)
    if secrets.spans and not (says_more or (is_doubtful and not attribute)):
        topics.add(Topic.ONLY_CONFIDENTIAL)
    labels = sorted(topic.label for topic in topics or {Topic.OTHER})
    return Findings(labels, secrets.spans + secrets.doubtful + permanent)
