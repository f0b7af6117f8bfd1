"""Infers a memory's time-to-live class.

`task` and `environment` expire, so a wrong guess loses a memory. They need clear wording.
"""

from collections.abc import Sequence

from memgov.text.reading import is_question, languages_of
from memgov.text.sentences import Sentence

# One line about a version must not make a whole document expire.
_MAX_EXPIRING_SENTENCES = 5


def infer_ttl_class(sentences: Sequence[Sentence]) -> str:
    """Return the class of a text that states no permanent fact."""
    statements = [
        (sentence.lower, language)
        for sentence in sentences
        if not is_question(sentence)
        for language in languages_of(sentence)
    ]
    if any(language.preference.search(statement) for statement, language in statements):
        return "preference"
    if len(sentences) > _MAX_EXPIRING_SENTENCES:
        return "general"
    if any(language.task.search(statement) for statement, language in statements):
        return "task"
    if any(language.environment.search(statement) for statement, language in statements):
        return "environment"
    return "general"
