"""Sorts memories into the few topics that decide their place in a context and in a profile.

They come from the text, so they also hold for a memory whose importance a caller gave.
"""

from collections.abc import Iterator
from enum import StrEnum

from memgov.memories.models import Memory, is_from_file
from memgov.text import confidential, heads
from memgov.text.analysis import Analysis
from memgov.text.heads import Kind, Prediction
from tenants.scope import current_keyring

# Thresholds on the heads' probabilities.
LASTING_FROM = 0.3
SURELY_LASTING_FROM = 0.7
SPECIAL_FROM = 0.3
SMALL_TALK_FROM = 0.8
MAX_PASSAGES_CUT = 2

_PASSING = ("event", "momentary", "task", "environment")
_NEWS = ("plan", "life_event")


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


def states_a_standing_fact(memory: Memory) -> bool:
    """Tell whether a memory states a health fact or a rule."""
    return Topic.SAFETY.label in memory.topics or Topic.RULE.label in memory.topics


def labelled(memory: Memory) -> str:
    """Prefix the content with its attribute, which may be all that marks it as a secret."""
    return f"{memory.attribute}: {memory.content}" if memory.attribute else memory.content


def _standing_topics(prediction: Prediction) -> Iterator[Topic]:
    if confidential.is_safety(prediction):
        yield Topic.SAFETY
    if confidential.is_rule(prediction):
        yield Topic.RULE


def _topics_in(prediction: Prediction) -> Iterator[Topic]:
    yield from _standing_topics(prediction)
    lasting = prediction.chance(*heads.STATEMENTS) - prediction.share(*_PASSING)
    if lasting >= LASTING_FROM:
        yield Topic.LASTING
    if lasting - prediction.share(*_NEWS) >= SURELY_LASTING_FROM:
        yield Topic.SURELY_LASTING


def topic_labels(analysis: Analysis, attribute: str, external_id: str) -> list[int]:
    """Return the value of `Memory.topics` for a text. It is empty until the text has been read."""
    if analysis.is_deferred:
        return []
    own_words = [] if analysis.is_quoted else analysis.predictions
    topics = {topic for prediction in own_words for topic in _topics_in(prediction)}
    stands = not topics.isdisjoint((Topic.SAFETY, Topic.RULE))
    is_confidential = confidential.is_confidential(analysis, attribute, stands=stands)
    if is_confidential and not stands:
        for passage in list(filter(confidential.has_secret, own_words))[:MAX_PASSAGES_CUT]:
            for fact in confidential.facts_beside_a_secret(passage.text):
                topics.update(_standing_topics(fact))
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
