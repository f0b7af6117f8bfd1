"""Recognises "don't keep this" and "forget that", and what each of them points at."""

import re
from collections.abc import Sequence
from itertools import combinations_with_replacement, islice, pairwise

from memgov.text.extraction.reader import LASTING, Reader
from memgov.text.extraction.segments import clause_spans, clauses_of, is_question, length_of, words
from memgov.text.extraction.statements import is_about_the_speaker
from memgov.text.extraction.targets import Target
from memgov.text.heads import OPT_OUTS, STATEMENTS, Kind

# A wrong opt-out loses a fact, and a wrong request to forget deletes one.
OPT_OUT_FROM = 0.6
CLAUSE_FROM = 0.85
# From this, a person is asked about the memories that it may name.
MAY_BE_A_REQUEST_FROM = 0.3
FORGET_FROM = 0.8
# For the whole sentence, if one clause is the request.
FORGET_IN_CONTEXT_FROM = 0.6
MAY_FORGET_FROM = 0.05
SAME_REQUEST_FROM = 0.85
# On the similarity to an opt-out that names nothing.
BARE_FROM = 0.7
MAY_BE_BARE_FROM = 0.6
SAME_VERB_FROM = 0.8
SAME_OFFER_FROM = 0.5
SAME_WORD_FROM = 0.7
WITHDRAWS_FROM = 0.3
MIN_REQUEST_WORDS = 2
MAX_REQUEST_WORDS = 10
MAX_REQUEST_CLAUSES = 4
MAX_REFUSAL_WORDS = 4

_REQUESTS = (*OPT_OUTS, Kind.FORGET)
# The encoder matches any language to these wordings.
_BACKWARDS = (
    *("Forget what I just said.", "forget that", "Please forget that.", "Forget my last message."),
    *("Delete what I just told you.", "Don't save what I just said."),
)
_NOT_THAT = (
    *("Don't keep that.", "Don't remember that.", "Please don't save this."),
    *("Don't remember what I just said.", *_BACKWARDS),
)
_CONFIDING = ("Off the record.", "Keep this between us.", "This is confidential.")
_OFFERS_TO_SAVE = ("Shall I save the list?", "Shall I save this file?", "Shall I save the recipe?")
_OFFERS_TO_REMEMBER = (
    *("Shall I remember that?", "Shall I save that?", "Shall I add this to your profile?"),
    "Do you want me to save this information about you?",
)
# Some languages put a comma inside "forget that I have asthma".
_COMMA_BEFORE_THAT = re.compile(r", (?=(?:dass|was|wo|dat|at|że|ze|že|что|где|що|hogy)\b)")


def is_request(read: Reader, sentence: str) -> bool:
    """Say whether a sentence asks not to keep something, or to forget it."""
    return read(sentence).chance(*_REQUESTS) >= OPT_OUT_FROM or any(
        read(clause).chance(*_REQUESTS) >= CLAUSE_FROM for clause in clauses_of(sentence)
    )


def is_sure_request(read: Reader, sentence: str) -> bool:
    return read(sentence).chance(*_REQUESTS) >= FORGET_FROM


def may_be_request(read: Reader, sentence: str) -> bool:
    texts = sentence, *clauses_of(sentence)
    return any(read(text).chance(*_REQUESTS) >= MAY_BE_A_REQUEST_FROM for text in texts)


def is_opt_out(read: Reader, request: str) -> bool:
    readings = [read(text) for text in (request, *clauses_of(request))]
    return max(r.chance(*OPT_OUTS) for r in readings) > max(r.chance(Kind.FORGET) for r in readings)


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
        plain = (t for t in texts if read(t).chance(*_REQUESTS) < 0.3)
        found += islice(plain, 2)
    return found


def names_nothing(read: Reader, text: str) -> bool:
    return read(text).chance(Kind.CHATTER, Kind.CORRECTION, Kind.WITHDRAWAL, *_REQUESTS) >= 0.5


def points_back(read: Reader, request: str) -> bool:
    # In "sorry, forget that" the first clause names nothing. In "my age, forget that" it does.
    *others, last = clauses_of(request) or [request]
    is_alone = all(read(other).chance(Kind.CHATTER, Kind.CORRECTION) >= 0.5 for other in others)
    return read.similarity(last if is_alone else request, *_BACKWARDS) >= SAME_REQUEST_FROM


def says_not_that(read: Reader, opt_out: str) -> bool:
    """Say whether an opt-out is "don't keep that", perhaps with a reason."""
    asking = [each for each in clauses_of(opt_out) if is_request(read, each)] or [opt_out]
    return all(read.similarity(each, *_NOT_THAT) >= BARE_FROM for each in asking)


def names_a_topic(read: Reader, opt_out: str) -> bool:
    """Tell "don't store my address" from "don't store that" and "between us"."""
    texts = opt_out, *clauses_of(opt_out)
    return all(read.similarity(t, *_NOT_THAT, *_CONFIDING) < MAY_BE_BARE_FROM for t in texts)


def speaks_of_memory(read: Reader, request: str) -> bool:
    """Tell "forget my number" from "remove my number", which may be about a draft."""
    return any(
        read.similarity(word[0], "forget", "remember", "memory") >= SAME_VERB_FROM
        for word in words(request)[: 3 * MAX_REQUEST_WORDS]
    )


def points_forward(read: Reader, request: str) -> bool:
    chance = read(request).chance
    return request.endswith(":") or chance(Kind.OPT_OUT_NEXT) > chance(Kind.OPT_OUT)


def holds_a_fact(read: Reader, request: str) -> bool:
    """Say whether an opt-out has its secret with it: "off the record, I'm in debt"."""
    texts = [*clauses_of(request), *contents_of(read, request)]
    kinds = Kind.PERMANENT, Kind.USEFUL
    return any(read(text).chance(*kinds) >= 0.6 and len(words(text)) > 2 for text in texts) or any(
        read(text).chance(*STATEMENTS) >= 0.6 for text in clauses_of(request)
    )


def split_request(read: Reader, sentence: str) -> list[str]:
    """Split "forget that I live in Ghent, I live in Oslo now" into the request and the fact."""
    spans = clause_spans(sentence := _COMMA_BEFORE_THAT.sub(" ", sentence))
    for (_, end), (start, _) in pairwise(spans[:MAX_REQUEST_WORDS]):
        first, rest = sentence[:end], sentence[start:]
        for request, fact in ((first, rest), (rest, first)):
            # "Forget the French rule, always answer in English."
            replaces = fact is rest and length_of(fact) > 2 and not points_back(read, request)
            is_fact = (replaces or is_about_the_speaker(fact)) and read(fact).chance(
                *LASTING
            ) >= 0.8
            is_whole = len(words(request)) > 1 and sentence[end] != ":"
            if is_fact and is_whole and is_request(read, request):
                return [first, rest]
    return [sentence]


def target_of(read: Reader, request: str, speaker: str) -> Target | None:
    """Return the fewest clauses that surely ask to forget something, without the reason for it."""
    request = _COMMA_BEFORE_THAT.sub(" ", request)
    if read(request).chance(Kind.FORGET) < MAY_FORGET_FROM:
        return None
    spans = clause_spans(request)[:MAX_REQUEST_CLAUSES]
    runs = {(first[0], last[1]) for first, last in combinations_with_replacement(spans, 2)}
    for start, end in sorted({*runs, (0, len(request))}, key=lambda run: (run[1] - run[0], run)):
        text, after = request[start:end], request[end:].lstrip(" ,")
        names_something = length_of(text) >= MIN_REQUEST_WORDS and not points_back(read, text)
        # In "forget that I live in Portland, Oregon", the last word is no reason.
        if (
            names_something
            and length_of(after) != 1
            and read(text).chance(Kind.FORGET) >= FORGET_FROM
        ):
            # "Forget my birthday, are you mad?", or "Forget the diet, tonight it's pizza".
            needed = FORGET_FROM if is_question(after) else FORGET_IN_CONTEXT_FROM
            is_doubtful = read(request).chance(Kind.FORGET) < needed
            is_withdrawn = bool(after) and withdraws(read, after)
            return None if is_withdrawn else Target(text, speaker, is_sure=not is_doubtful)
    return None if withdraws(read, request) else Target(request, speaker, is_sure=False)


def withdraws(read: Reader, sentence: str) -> bool:
    """Say whether a sentence takes back the request before it: "wait, no", "as if"."""
    clauses = clauses_of(sentence)[:MAX_REQUEST_CLAUSES]
    return any(
        read(text).chance(Kind.WITHDRAWAL, Kind.JOKE) >= WITHDRAWS_FROM
        for text in (sentence, *clauses)
    )
