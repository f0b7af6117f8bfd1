"""Infers a memory's time-to-live class.

`task` and `environment` expire, so a wrong guess loses a memory. They need clear wording, and
anything lasting in the text overrules them.
"""

from memgov.rating.lasting import lasting_reasons
from memgov.rating.reading import is_question, labelled_sentences, languages_of

# In sentences. One line about a version must not make a whole document expire.
_LONGEST_NOTE = 5


def infer_ttl_class(text: str, *, has_task: bool = False) -> str:
    """Returns "preference", "general", "task" or "environment"."""
    sentences = labelled_sentences(text)
    if lasting_reasons(sentences):
        return "preference"
    statements = [
        (sentence.lower, language)
        for sentence in sentences
        if not is_question(sentence)
        for language in languages_of(sentence)
    ]
    if any(language.preference.search(statement) for statement, language in statements):
        return "preference"
    if len(sentences) > _LONGEST_NOTE:
        return "task" if has_task else "general"
    if any(language.task.search(statement) for statement, language in statements):
        return "task"
    if any(language.environment.search(statement) for statement, language in statements):
        return "environment"
    return "task" if has_task else "general"
