"""Completes what means nothing alone: a short answer, and a correction."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from memgov.text.extraction.reader import LASTING, Reader
from memgov.text.extraction.segments import clauses_of, is_question, length_of, sentences_of, words
from memgov.text.extraction.statements import is_about_the_speaker
from memgov.text.heads import MUST_KEEP, STATEMENTS, Kind

MAX_QUESTION = 300
MAX_ANSWER_WORDS = 6
SAME_FOLLOW_UP_FROM = 0.75
FRAGMENT_FROM = 0.4
SAME_QUESTION_FROM = 0.65
SAME_ANSWER_FROM = 0.7
SAME_KIND_OF_VALUE_FROM = 0.4
MAX_CORRECTION_WORDS = 12
MAX_VALUES = 30

# Questions whose answer must be kept, with its category. The encoder matches any language to them.
_VITAL_QUESTIONS = {
    "Do you have any allergies?": "allergy",
    "What are you allergic to?": "allergy",
    "What medication do you take?": "medication",
    "Do you have any medical conditions?": "health",
    "Are you pregnant?": "health",
    "What is your blood type?": "health",
    "Do you have any dietary restrictions?": "diet",
    "What is your name?": "identity",
    "What is your date of birth?": "identity",
    "Who is your emergency contact?": "safety",
}
_NO = (
    "no",
    "none",
    "not really",
    "nope, nothing",
    "not that I know of",
    "I don't know",
    "I'd rather not say",
)
_YES = ("yes", "yes please", "sure")
_FOLLOW_UPS = ("To what?", "Which ones?", "What kind?", "What is it?")
_MARKERS = ("sorry", "typo", "mistake", "oops", "wait", "wrong", "meant", "actually", "bad")

_NUMBER = re.compile(r"\d+(?:[.,:/-]\d+)*")
_NAME = re.compile(r"(?<=[\w,] )[A-ZÀ-ÞА-Я][^\W\d]+(?:[ -][A-ZÀ-ÞА-Я][^\W\d]+)*")
_SPACED_WORD = re.compile(r"\b[a-zà-ÿа-я]{3,}\b", re.IGNORECASE)


@dataclass(frozen=True)
class Answer:
    text: str
    # None leaves it to the rating of the text.
    must_keep: bool | None
    category: str
    # It is only a "yes", so the next question may ask for what matters: "To what?"
    is_yes: bool = False


def question_in(message: str) -> str:
    """Return the last question of an assistant's message, if it is near the end."""
    last = sentences_of(message[-2 * MAX_QUESTION :])[-2:]
    return next((s for s in reversed(last) if is_question(s) and len(s) <= MAX_QUESTION), "")


def is_short_answer(read: Reader, sentence: str) -> bool:
    reading = read(sentence)
    if is_question(sentence) or reading.chance(Kind.FRAGMENT) >= FRAGMENT_FROM:
        return not is_question(sentence)
    # A rare word alone, such as a drug's name, may be read as anything.
    is_other = max(reading.chance(Kind.CHATTER), reading.chance(Kind.QUESTION)) >= 0.9
    most_words = 2 if reading.chance(*STATEMENTS) >= 0.5 else MAX_ANSWER_WORDS
    length = len(words(sentence)) if is_about_the_speaker(sentence) else length_of(sentence)
    return length <= most_words and not is_other


def without_counter_question(read: Reader, sentence: str) -> str:
    """Return "Leeds" for "Leeds, why?", and any other sentence as it is."""
    *before, last = clauses_of(sentence) or [sentence]
    if not (before and is_question(last)) or read(last).chance(*LASTING) >= 0.3:
        return sentence
    answer = ", ".join(before)
    return answer if read(answer).chance(Kind.FRAGMENT) >= FRAGMENT_FROM else sentence


def adds_to_an_answer(read: Reader, sentence: str) -> bool:
    """Say whether it is a fragment or a lone term: "and shellfish", "penicillin"."""
    is_fragment = read(sentence).chance(Kind.FRAGMENT) >= FRAGMENT_FROM
    is_term = len(sentence.split()) == 1 and read(sentence).chance(*LASTING) >= 0.5
    return (is_fragment or is_term) and is_short_answer(read, sentence)


def is_follow_up(read: Reader, question: str) -> bool:
    """Say whether a question has no subject of its own: "To what?", but not "Which city?"."""
    return read.similarity(question, *_FOLLOW_UPS) >= SAME_FOLLOW_UP_FROM


def whole_answer(read: Reader, question: str, answer: str) -> Answer | None:
    """Join an answer to its question, unless it only steers the chat: "Shall I go on?" "Yes"."""
    text = f"{question} {answer}"
    closest = max(_VITAL_QUESTIONS, key=lambda vital: read.similarity(question, vital))
    no, yes = read.similarity(answer, *_NO), read.similarity(answer, *_YES)
    is_yes_or_no = max(no, yes) >= SAME_ANSWER_FROM
    is_no = is_yes_or_no and no > yes
    if read.similarity(question, closest) >= SAME_QUESTION_FROM:
        return Answer(text, not is_no, _VITAL_QUESTIONS[closest], is_yes_or_no and not is_no)
    if is_yes_or_no and read(text).chance(*LASTING) < 0.3:
        return None
    return Answer(text, False if is_no and read(text).chance(*MUST_KEEP) else None, "")


def is_only_a_marker(read: Reader, correction: str) -> bool:
    """Say whether a correction gives no value: "sorry, typo"."""
    return not _NUMBER.search(correction) and all(
        read.similarity(clause, *_MARKERS, "sorry, typo", "no wait") >= 0.8
        for clause in clauses_of(correction.rstrip(".!"))
    )


def corrected(read: Reader, facts: Sequence[str], correction: str) -> tuple[int, str] | None:
    """Put a correction's value in place of the one that it corrects.

    Return the index of that fact and its new text, or None if the values cannot be told.
    """
    if len(words(correction)) > MAX_CORRECTION_WORDS:
        return None
    said = " ".join(facts).casefold()
    for shape in (_NUMBER, _NAME, _SPACED_WORD):
        values = shape.findall(correction.replace("*", "_ "))
        old = [
            (index, match)
            for index, fact in enumerate(facts)
            for match in shape.finditer(fact.replace("? ", "_ "), fact.rfind("? ") + 1)
        ][-MAX_VALUES:]
        known = {match[0].casefold() for _, match in old}
        new = [value for value in values if value.casefold() not in known]
        if shape is _SPACED_WORD:
            # The other words are the marker, "sorry, I meant".
            new = [v for v in new[-1:] if read.similarity(v, *_MARKERS) < SAME_ANSWER_FROM]
        if not old or len(new) != 1 or (shape is not _NUMBER and new[0].casefold() in said):
            continue
        # "14, not 40" names the wrong value.
        named = [each for each in old if each[1][0] in values and shape is not _SPACED_WORD]
        index, match = max(named or old, key=lambda each: read.similarity(new[0], each[1][0]))
        if shape is _NUMBER and len(named or old) > 1:
            return None
        if shape is not _SPACED_WORD or (
            read.similarity(new[0], match[0]) >= SAME_KIND_OF_VALUE_FROM
        ):
            return index, facts[index][: match.start()] + new[0] + facts[index][match.end() :]
    return None
