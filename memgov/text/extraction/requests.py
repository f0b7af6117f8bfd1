"""Recognises "don't keep this" and "forget that", and what each of them points at."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from memgov.text.claims.parser import parse_claims
from memgov.text.extraction.reader import LASTING, Reader
from memgov.text.extraction.segments import clause_spans, clauses_of, length_of, words
from memgov.text.extraction.statements import is_about_the_speaker
from memgov.text.heads import STATEMENTS, Kind, Relation, predict, relate

# A wrong opt-out loses a fact, and a wrong request to forget deletes one.
OPT_OUT_FROM = 0.6
CLAUSE_FROM = 0.85
FORGET_FROM = 0.9
SAME_REQUEST_FROM = 0.85
SAME_FACT_FROM = 0.85
REPEAT_FROM = 0.65
NAMES_ATTRIBUTE_FROM = 0.93
ATTRIBUTE_FROM = 0.7
SAME_OFFER_FROM = 0.5
SAME_WORD_FROM = 0.7
MAX_REQUEST_WORDS = 10
MAX_REFUSAL_WORDS = 4

# The encoder matches any language to these wordings.
_BACKWARDS = (
    *("Forget what I just said.", "forget that", "Please forget that.", "Forget my last message."),
    *("Delete what I just told you.", "Don't save what I just said."),
)
_FORWARDS = ("Don't save what I am about to tell you.", "Don't remember my next message.")
_OFFERS_TO_SAVE = ("Shall I save the list?", "Shall I save this file?", "Shall I save the recipe?")
_OFFERS_TO_REMEMBER = (
    *("Shall I remember that?", "Shall I save that?", "Shall I add this to your profile?"),
    "Do you want me to save this information about you?",
)
_ATTRIBUTES = {
    "my name": "name",
    "my age": "age",
    "my birthday": "birthday",
    "where I live": "city",
    "my address": "address",
    "where I work": "employer",
    "my job": "job",
    "my salary": "salary",
    "my phone number": "phone",
    "my email address": "email",
}
_NUMBER = re.compile(r"\d+")
_NAME = re.compile(r"(?<= )[A-ZÀ-ÞА-Я]\w+")
_PUNCTUATION = ".!?。 "


def is_request(read: Reader, sentence: str) -> bool:
    """Say whether a sentence asks not to keep something, or to forget it."""
    kinds = Kind.OPT_OUT, Kind.FORGET
    return read(sentence).chance(*kinds) >= OPT_OUT_FROM or any(
        read(clause).chance(*kinds) >= CLAUSE_FROM for clause in clauses_of(sentence)
    )


def is_opt_out(read: Reader, request: str) -> bool:
    readings = [read(text) for text in (request, *clauses_of(request))]
    return max(r.chance(Kind.OPT_OUT) for r in readings) > max(
        r.chance(Kind.FORGET) for r in readings
    )


def declines_an_offer(read: Reader, question: str, sentences: Sequence[str]) -> bool:
    """Say whether a message only turns down what the assistant offered: "no, don't save it"."""
    if not (question and len(sentences) == 1 and is_request(read, reply := sentences[0])):
        return False
    to_remember = read.similarity(question, *_OFFERS_TO_REMEMBER)
    if length_of(reply) > MAX_REFUSAL_WORDS or to_remember >= SAME_REQUEST_FROM:
        return False
    if is_opt_out(read, reply):
        return read.similarity(question, *_OFFERS_TO_SAVE) > max(to_remember, SAME_OFFER_FROM)
    # "Nah, forget it."
    return read.similarity(words(reply)[0][0].strip(","), "no", "nah") >= SAME_WORD_FROM


def contents_of(read: Reader, request: str) -> list[str]:
    """Return the longest endings and beginnings of a request that ask for nothing.

    "Forget that I live in Ghent" gives "I live in Ghent", among others.
    """
    found: list[str] = []
    cuts = words(request)
    for texts in (
        [request[word.start() :] for word in cuts[1:-1][:MAX_REQUEST_WORDS]],
        [request[: word.end()] for word in cuts[-2:0:-1][:MAX_REQUEST_WORDS]],
    ):
        plain = (t for t in texts if read(t).chance(Kind.OPT_OUT, Kind.FORGET) < 0.3)
        found += islice(plain, 2)
    return found


def points_back(read: Reader, request: str) -> bool:
    # In "sorry, forget that" the first clause names nothing. In "my age, forget that" it does.
    *others, last = clauses_of(request) or [request]
    is_alone = all(read(other).chance(Kind.CHATTER, Kind.CORRECTION) >= 0.5 for other in others)
    return read.similarity(last if is_alone else request, *_BACKWARDS) >= SAME_REQUEST_FROM


def points_forward(read: Reader, request: str) -> bool:
    forward = read.similarity(request, *_FORWARDS)
    is_closer = forward >= 0.7 and forward > read.similarity(request, *_BACKWARDS) + 0.05
    return request.endswith(":") or is_closer


def holds_a_fact(read: Reader, request: str) -> bool:
    """Say whether an opt-out has its secret with it: "off the record, I'm in debt"."""
    texts = [*clauses_of(request), *contents_of(read, request)]
    kinds = Kind.PERMANENT, Kind.USEFUL
    return any(read(text).chance(*kinds) >= 0.6 and len(words(text)) > 2 for text in texts) or any(
        read(text).chance(*STATEMENTS) >= 0.6 for text in clauses_of(request)
    )


@dataclass(frozen=True)
class Target:
    """A fact to forget."""

    # Wordings of it, for a search and for comparing.
    wordings: tuple[str, ...]
    # Set where the request names no value: "forget my address".
    attribute: str = ""
    speaker: str = ""

    def matches(self, read: Reader, text: str) -> bool:
        if self.attribute:
            return read(text).attributes[self.attribute] >= ATTRIBUTE_FROM
        return any(_is_same_fact(read, wording, text) for wording in self.wordings)


def _is_same_fact(read: Reader, wording: str, text: str) -> bool:
    """Compare strictly: "I work in Ghent" and "My sister lives in Ghent" are other facts."""
    if wording.casefold().strip(_PUNCTUATION) == text.casefold().strip(_PUNCTUATION):
        return True
    asked, stored = parse_claims(wording), parse_claims(text)
    if asked.whole and asked.gist == stored.gist:
        return True
    if set(_NUMBER.findall(wording)) - set(_NUMBER.findall(text)):
        return False
    names, attributes = _NAME.findall(wording), read(wording).attributes
    attribute = max(_ATTRIBUTES.values(), key=attributes.__getitem__)
    is_same_value = names and all(re.search(rf"\b{name}\b", text, re.IGNORECASE) for name in names)
    if is_same_value and min(attributes[attribute], read(text).attributes[attribute]) >= 0.8:
        return len(clauses_of(text)) == 1
    if read.similarity(wording, text) < SAME_FACT_FROM:
        return False
    one, other = predict(wording), predict(text)
    both_ways = relate(one, other), relate(other, one)
    return all(chances[Relation.REPEAT] >= REPEAT_FROM for chances in both_ways)


def split_request(read: Reader, sentence: str) -> list[str]:
    """Split "forget that I live in Ghent, I live in Oslo now" into the request and the fact."""
    spans = clause_spans(sentence)
    for (_, end), (start, _) in pairwise(spans[:MAX_REQUEST_WORDS]):
        first, rest = sentence[:end], sentence[start:]
        for request, fact in ((first, rest), (rest, first)):
            is_fact = is_about_the_speaker(fact) and read(fact).chance(*LASTING) >= 0.8
            is_whole = len(words(request)) > 1 and sentence[end] != ":"
            if is_fact and is_whole and is_request(read, request):
                return [first, rest]
    return [sentence]


def target_of(read: Reader, request: str, speaker: str) -> Target | None:
    """Return the fact that a sure request to forget names."""
    request = request.strip(_PUNCTUATION)
    endings = [request[start:] for start, _ in clause_spans(request)[:MAX_REQUEST_WORDS]]
    sure = [text for text in endings if read(text).chance(Kind.FORGET) >= FORGET_FROM]
    if not sure or not (wordings := contents_of(read, sure[-1])):
        return None
    # "Forget the fact that I live in Ghent."
    rests = (wordings[0][word.start() :] for word in words(wordings[0])[:4])
    wordings += islice(filter(is_about_the_speaker, rests), 1)
    closest = max(_ATTRIBUTES, key=lambda name: read.similarity(name, *wordings))
    if read.similarity(closest, *wordings) >= NAMES_ATTRIBUTE_FROM:
        return Target((closest,), _ATTRIBUTES[closest], speaker)
    return Target(tuple(dict.fromkeys(wordings)), speaker=speaker)
