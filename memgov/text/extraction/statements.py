"""Finds the facts in one sentence. The thresholds err toward keeping."""

import re

from memgov.text.claims.parser import parse_claims
from memgov.text.extraction.lists import split_list
from memgov.text.extraction.reader import LASTING, Reader
from memgov.text.extraction.segments import clause_spans, clauses_of, is_question
from memgov.text.heads import MUST_KEEP, STATEMENTS, Kind
from memgov.text.secrets import MASK
from memgov.text.sentences import normalize, sentences

KEEP_LASTING_FROM = 0.1
KEEP_QUESTION_FROM = 0.3
KEEP_TRIVIA_FROM = 0.3
KEEP_CLAUSE_FROM = 0.6
CUT_FROM = 0.95
STANDS_ALONE_FROM = 0.8
SEVERAL_FROM = 0.6

# A new job or home replaces the old one, unless there are several.
# The encoder matches any language to these wordings.
_SEVERAL = (
    *("I have two jobs", "I have a second job", "I have a side job"),
    *("I have two homes", "I have a second home", "I split my time between two cities"),
)
_ONE = ("I have a job", "I have a new job", "I have a home", "I have a new home", "I moved")

# The head does not say whom a clause is about. These words do.
_SPEAKER = (
    r"(?:(?:I|my|we|our|ich|meine?|wir|je|j(?=')|mon|ma|yo|mi|me|soy|tengo|vivo|trabajo|eu|meu|sou"
    r"|tenho|moro|io|sono|ho|ik|mijn|я|у меня|im)\b|我|私)"
)
_ABOUT_THE_SPEAKER = re.compile(_SPEAKER, re.IGNORECASE)
_NEXT_FACT = re.compile(
    rf"(?:,? (?:and|und|et|y|e|en|и) |, ?)(?={_SPEAKER})",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(
    r"(?:s?he|they|it|his|her|their|er|sie|ils?|elles?|él|ella|ele|ela|lui|hij|она?)\b|[他她它彼]",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d]{2}")
# Only its word order tells "Do I live in Paris?" from a statement, which the encoder hardly sees.
_ASKS_ABOUT_THE_SPEAKER = re.compile(r"(?:do|did|am|was|have) (?:I|we) [^,]+\?", re.IGNORECASE)
_ABOUT_THE_USER = re.compile(r"^(?:so,? )?you(r|'re| are)?\b", re.IGNORECASE)


def is_worth_keeping(read: Reader, sentence: str) -> bool:
    chance = read(sentence).chance
    if MASK in sentence or chance(*MUST_KEEP) >= KEEP_LASTING_FROM:
        return True
    if not _WORD.search(sentence) or _ASKS_ABOUT_THE_SPEAKER.fullmatch(sentence):
        return False
    if is_question(sentence):
        is_likely = chance(*LASTING) >= KEEP_QUESTION_FROM
    else:
        is_likely = chance(*LASTING) >= KEEP_LASTING_FROM or chance(*STATEMENTS) >= KEEP_TRIVIA_FROM
    return (
        is_likely
        or bool(parse_claims(sentence).claims)
        or any(read(clause).chance(*LASTING) >= KEEP_CLAUSE_FROM for clause in clauses_of(sentence))
    )


def is_about_the_speaker(text: str) -> bool:
    return bool(_ABOUT_THE_SPEAKER.match(text))


def refers_back(sentence: str) -> bool:
    """Say whether it starts with a pronoun that needs the sentence before it."""
    return bool(_REFERS_BACK.match(sentence))


def says_there_are_several(read: Reader, fact: str) -> bool:
    """Say whether it allows for more than one job or home."""
    if read(fact).category not in ("work", "home"):
        return False
    return read.similarity(fact, *_SEVERAL) > max(SEVERAL_FROM, read.similarity(fact, *_ONE))


def _trimmed(read: Reader, sentence: str) -> str:
    """Cut the chatter before a fact, and the chatter or the question after it."""
    spans = clause_spans(sentence)
    kept = list(spans)

    def is_surely(span: tuple[int, int], *kinds: Kind) -> bool:
        return read(sentence[slice(*span)].strip()).chance(*kinds) >= CUT_FROM

    after = (Kind.CHATTER, Kind.QUESTION) if is_question(sentence) else (Kind.CHATTER,)
    while len(kept) > 1 and is_surely(kept[-1], *after):
        kept.pop()
    while len(kept) > 1 and is_surely(kept[0], Kind.CHATTER):
        kept.pop(0)
    if kept == spans:
        return sentence
    rest, whole = sentence[kept[0][0] : kept[-1][1]].strip(), read(sentence)
    # What was cut may be what shows that the fact matters.
    is_weaker = read(rest).chance(*MUST_KEEP) < whole.chance(*MUST_KEEP) - 0.2
    return sentence if is_weaker or read(rest).chance(*STATEMENTS) < 0.5 else rest


def _independent_parts(read: Reader, sentence: str) -> list[str]:
    """Split a sentence whose parts each say something else about the speaker."""
    parts = _NEXT_FACT.split(sentence)
    if len(parts) == 1 or not is_about_the_speaker(sentence):
        return [sentence]
    stand_alone = all(read(part).chance(*LASTING) >= STANDS_ALONE_FROM for part in parts)
    differ = len({read(part).category for part in parts}) == len(parts)
    return parts if stand_alone and differ else [sentence]


def facts_in(read: Reader, sentence: str) -> list[str]:
    """Return what a user's sentence states. A question or chatter gives nothing."""
    if atoms := split_list(sentence):
        return atoms
    if not is_worth_keeping(read, sentence):
        return []
    parts = _independent_parts(read, _trimmed(read, sentence))
    return [fact for part in parts for fact in split_list(part) or [part]]


def inferences_in(message: str) -> list[str]:
    """Return what an assistant's message says of the user: "You live in Porto"."""
    found: list[str] = []
    for sentence in sentences(normalize(message)):
        said, addressed = re.subn("^[你您]", "我", sentence.written)
        if you := _ABOUT_THE_USER.match(said):
            said = {None: "I", "r": "My"}.get(you[1], "I am") + said[you.end() :]
        # Only what has a known attribute: "You are welcome" is no fact.
        if (you or addressed) and any(c.holds or c.target for c in parse_claims(said).claims):
            found += split_list(said) or [said]
    return found
