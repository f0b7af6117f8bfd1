"""Everything that memgov reads from one text."""

from functools import cached_property

from memgov.text.claims.parser import Claims, parse_claims
from memgov.text.languages import labelled_sentences, rater_can_read
from memgov.text.rating.rater import Rating, infer_ttl_class, permanent_reasons, rate
from memgov.text.sentences import Sentence


class Analysis:
    """A text's importance, class and claims. Each part is computed once, when first needed."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def _sentences(self) -> list[Sentence]:
        return labelled_sentences(self.text)

    @cached_property
    def _permanent_reasons(self) -> tuple[str, ...]:
        return permanent_reasons(self._sentences)

    @cached_property
    def claims(self) -> Claims:
        return parse_claims(self.text)

    @cached_property
    def is_readable(self) -> bool:
        """Whether the rater knows the text's language, so that a low rating can be trusted."""
        return rater_can_read(self.text)

    def rating(self, *, previous: str | None = None, novelty: float | None = None) -> Rating:
        """Rate the text from 0 (chatter) to 1. From 0.9 it is a permanent fact.

        `previous` is the turn before it in its conversation. `novelty` is the share of its content
        words that its subject has not used before.
        """
        return rate(self.text, self._permanent_reasons, previous=previous, novelty=novelty)

    @cached_property
    def ttl_class(self) -> str:
        """The time-to-live class: "preference", "general", "task" or "environment"."""
        return "preference" if self._permanent_reasons else infer_ttl_class(self._sentences)
