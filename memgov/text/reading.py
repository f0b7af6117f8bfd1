"""Reads a memory into sentences, each with the languages whose patterns apply to it."""

from functools import cache

from memgov.text.rating.english_english import ENGLISH
from memgov.text.rating.patterns import Language
from memgov.text.sentences import Sentence, clause_starts, sentences, split_label, tidy


@cache
def chinese() -> Language:
    """Its patterns take a quarter of a second to compile, which most commands can do without."""
    from memgov.text.rating.chinese_chinese import CHINESE

    return CHINESE


def languages_of(sentence: Sentence) -> tuple[Language, ...]:
    return (chinese(), ENGLISH) if sentence.is_chinese else (ENGLISH,)


def spoken_sentences(text: str) -> list[Sentence]:
    """The sentences without the speaker's label."""
    return sentences(split_label(tidy(text))[1])


def labelled_sentences(text: str) -> list[Sentence]:
    """As `spoken_sentences`, and the first once more with its label.

    What looks like a speaker may be a heading that matters: "Allergies: latex".
    """
    label, body = split_label(tidy(text))
    found = sentences(body)
    return [*sentences(label + found[0].written), *found] if label and found else found


def is_question(sentence: Sentence) -> bool:
    last_clause = sentence.lower[clause_starts(sentence.lower)[-1] :]
    return "?" in last_clause[-3:] or any(
        language.question.search(last_clause) for language in languages_of(sentence)
    )
