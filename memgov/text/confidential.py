"""Finds identity numbers, account numbers and passwords in a text, and questions that ask for them.

A head tags each word as a secret, as a label ("my passport number is"), or as neither. So a fact
that is said in the same sentence can reach a prompt without the secret. Another head reads queries.
"""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby, takewhile

import numpy as np

from memgov.text import heads
from memgov.text.bert import Floats
from memgov.text.encoder import Encoding, encoder
from memgov.text.extraction.statements import is_about_the_speaker
from memgov.text.heads import Prediction
from memgov.text.masking import sensitive_spans
from memgov.text.secrets import SECRET, Span, plain_forms
from memgov.text.sentences import HAN, normalize

# Thresholds on the heads' probabilities.
SECRET_FROM = 0.35
# Less will do for a long number, next to a secret, and where a rule or the clause head sees one.
LONG_NUMBER_FROM = 0.1
NEARBY_FROM = 0.12
DETECTED_FROM = 0.08
# An emergency contact must not be masked on a doubt.
PHONE_FROM = 0.7
# For a word without digits, unless its passage may be a secret.
PLAIN_WORD_FROM = 0.6
MAY_BE_SECRET_FROM = 0.5
# For a value that is no secret by those, and is still kept from queries about other things.
DOUBTFUL_FROM = 0.07
DOUBTFUL_PASSAGE_FROM = 0.3
CONTACT_FROM = 0.7
READS_AS_SECRET_FROM = 0.6
MUST_KEEP_FROM = 0.4
LABEL_FROM = 0.5
SURE_LABEL_FROM = 0.7
ASKS_FROM = 0.8
KIND_FROM = 0.25

MIN_DOUBTFUL_DIGITS = 3
MIN_CODE_DIGITS = 4
MIN_NUMBER_DIGITS = 6
PHONE_DIGITS = range(7, 14)
# The weight of a neighbouring word falls by this with each step.
_DECAY = 0.65


class Role(StrEnum):
    OTHER = "other"
    LABEL = "label"
    SECRET = "secret"


# "member" is any other number that identifies a person, "door" any lock's code, and "answer" that
# to a security question. They are stored with each memory, so they never change.
NUMBERS = ("passport", "national", "tax", "health", "licence", "account", "card", "member")
CODES = ("pin", "door")
PASSWORDS = ("password", "wifi", "answer")
KINDS = (*NUMBERS, *CODES, *PASSWORDS)
# The kind of a value that may be a secret.
DOUBTFUL = "doubtful"
ASKED = (heads.NONE, *KINDS)
WORD_OUTPUTS = (tuple(Role), KINDS)
# What the exact detectors' kinds are here.
_DETECTED = {"iban": "account", "card": "card", "national_id": "national"}

_UNSPACED = f"{HAN}\u3040-\u30ff\u0e00-\u0e7f"
_UNSPACED_WORD = re.compile(f"[{_UNSPACED}]")
_RUN = rf"[^\s{_UNSPACED}가-힣,;:=()、。「」،]+"
# The groups of a number are one word.
_WORD = re.compile(rf"[{_UNSPACED}]|[가-힣]+|{_RUN}(?:(?<=\d) (?=[A-Z]{{0,4}}\d){_RUN})*")
_NUMBER = re.compile(r"[A-Za-z]{0,6}\d(?:[A-Za-z\d]|[ ./-](?=[A-Z]{0,4}\d))*+")
_DOSE = re.compile(r"(?i)\d ?(?:(?:[mµμu]g|mcg|ml|i\.?[ue]|ui|units?|мг|ме)\b|毫克)")
_PHONE = re.compile(r"\+\d[\d -]{7,}|\d{3}-\d{3}-\d{4}")
_DATE = re.compile(r"\d{4}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]\d{4}")


@dataclass(frozen=True, eq=False)
class Word:
    """A word of a passage, with the probability of each role and of each kind."""

    match: re.Match[str]
    other: float
    label: float
    secret: float
    kinds: Floats


def word_features(text: str, encoding: Encoding) -> tuple[list[re.Match[str]], Floats]:
    """Return a text's words, and for each a row: its state, those on either side, and its shape."""
    places = np.array(encoder().places(text)).reshape(-1, 2)
    words = [w for w in _WORD.finditer(text) if len(places) and w.start() < places[-1, 1]]
    bounds = np.array([word.span() for word in words]).reshape(-1, 2)
    overlaps = (places[:, 0] < bounds[:, 1:]) & (places[:, 1] > bounds[:, :1])
    shares = overlaps / np.maximum(1, overlaps.sum(axis=1, keepdims=True))
    states = shares.astype(np.float32) @ np.hstack([encoding.words, encoding.middle])[1:-1]
    steps = np.arange(len(words))
    before = np.tril(_DECAY ** np.abs(steps[:, None] - steps), -1).astype(np.float32)
    shapes = [
        [np.log1p(sum(map(test, word[0]))) for test in (str.isdigit, str.isupper, str.islower)]
        for word in words
    ]
    parts = (states, before @ states, before.T @ states, np.reshape(shapes, (-1, 3)))
    return words, np.hstack(parts, dtype=np.float32)


def _tag(passage: Prediction) -> list[Word]:
    # A text in capitals was read in lower case, which has other tokens.
    encoding = encoder().encode(passage.text) if passage.text.isupper() else passage.encoding
    words, rows = word_features(passage.text, encoding)
    logits = heads.network("word").logits_by_row(rows)
    roles, kinds = (heads.softmax(part) for part in np.hsplit(logits, [len(Role)]))
    return [Word(word, r[0], r[1], r[2], k) for word, r, k in zip(words, roles, kinds, strict=True)]


def _likeliest_kind(secret: Sequence[Word], words: Sequence[Word]) -> str:
    """Weigh a secret's own shape with the labels around it, the nearest most."""
    place = words.index(secret[0])
    chances = secret[0].kinds + sum(
        word.label * word.kinds * _DECAY ** abs(place - number) for number, word in enumerate(words)
    )
    return KINDS[int(np.argmax(chances))]


def _digits(word: Word) -> int:
    """Count a word's digits, unless it is a dose or a date."""
    text, (start, end) = word.match[0].rstrip("."), word.match.span()
    dose = _DOSE.search(word.match.string, start)
    is_plain = (dose and dose.start() < end) or _DATE.fullmatch(text)
    return 0 if is_plain else sum(map(str.isdigit, text))


def _is_within(word: Word, spans: Iterable[Span]) -> bool:
    return any(span.start < word.match.end() and word.match.start() < span.end for span in spans)


def _is_phone(word: Word, passage: Prediction) -> bool:
    is_contact = passage.share("contact", "safety") >= CONTACT_FROM
    return bool(_PHONE.fullmatch(word.match[0].rstrip("."))) or (
        is_contact and _digits(word) in PHONE_DIGITS
    )


def _is_sure(word: Word, passage: Prediction, detected: list[Span], *, has_label: bool) -> bool:
    confidential = passage.share(*heads.CONFIDENTIAL)
    if _is_within(word, (span for span in detected if span.kind != SECRET)):
        return True
    if _is_within(word, detected):
        # A rule takes any word or number after "the key is", so there the head has a say.
        is_mixed = _digits(word) and not word.match[0].rstrip(".").isdigit()
        return bool(is_mixed) or word.secret >= DETECTED_FROM
    if _is_phone(word, passage):
        return word.secret >= PHONE_FROM
    if _digits(word) >= (
        MIN_CODE_DIGITS if confidential >= READS_AS_SECRET_FROM else MIN_NUMBER_DIGITS
    ):
        return word.secret >= LONG_NUMBER_FROM
    is_plain = any(map(str.isdigit, word.match[0])) and not _digits(word)
    needs_label = _digits(word) < MIN_CODE_DIGITS
    needed = SECRET_FROM if _digits(word) or confidential >= MAY_BE_SECRET_FROM else PLAIN_WORD_FROM
    return word.secret >= needed and not is_plain and (has_label or not needs_label)


def _labelled_codes(passage: Prediction, words: Sequence[Word]) -> Iterator[Word]:
    """Find numbers just after a label. The head alone takes some for a year or a model."""
    for place, word in enumerate(words):
        is_code = _digits(word) >= MIN_CODE_DIGITS and not _is_phone(word, passage)
        is_labelled = any(each.label >= LABEL_FROM for each in words[max(0, place - 2) : place])
        if is_code and is_labelled and word.secret >= NEARBY_FROM:
            yield word


def _secret_words(passage: Prediction, words: Sequence[Word], detected: list[Span]) -> set[Word]:
    reads_as_secret = passage.share(*heads.CONFIDENTIAL) >= READS_AS_SECRET_FROM
    has_label = reads_as_secret or any(word.label >= SURE_LABEL_FROM for word in words)
    sure = {w for w in words if _is_sure(w, passage, detected, has_label=has_label)}
    sure.update(_labelled_codes(passage, words))
    likely = sure | {word for word in words if word.secret >= NEARBY_FROM}
    is_announced = not sure and reads_as_secret and any(w.label >= LABEL_FROM for w in words)
    # Away from a sure secret, a doubtful word is more often part of a fact.
    runs = (run for run in _runs(words, likely) if is_announced or sure.intersection(run))
    found: set[Word] = set()
    for run in runs:
        before = takewhile(lambda word: word not in found, reversed(words[: words.index(run[0])]))
        # A second secret in plain words has a label of its own.
        if not found or any(map(_digits, run)) or any(w.label >= SURE_LABEL_FROM for w in before):
            found.update(_without_unspaced_end(run))
    return found


def _doubtful_words(passage: Prediction, words: Sequence[Word], secret: set[Word]) -> set[Word]:
    """Find the words that fall short of being secrets, in a passage that may well hold one."""
    is_suspect = passage.share(*heads.CONFIDENTIAL) >= DOUBTFUL_PASSAGE_FROM

    def is_doubtful(word: Word) -> bool:
        if _digits(word) < MIN_DOUBTFUL_DIGITS:
            return is_suspect and word.secret >= (PLAIN_WORD_FROM if secret else SECRET_FROM)
        return not _is_phone(word, passage) and (is_suspect or word.secret >= DOUBTFUL_FROM)

    return {word for word in words if word not in secret and is_doubtful(word)}


def _without_unspaced_end(run: list[Word]) -> list[Word]:
    """In Chinese and Japanese, only the change of script shows where "tulip42" ends."""
    ends = [place for place, word in enumerate(run, 1) if not _UNSPACED_WORD.match(word.match[0])]
    return run[: ends[-1]] if ends else run * (len(run) > 1)


def _other_parts(
    words: Sequence[Word], secret: set[Word], detected: list[Span]
) -> Iterator[list[Word]]:
    """Yield what is neither secret nor label. The rest of a passphrase is a part of its own."""
    for run in _runs(words, {w for w in words if w not in secret and w.label < LABEL_FROM}):
        # In "… monkey dishwasher and I have asthma", the fact starts a word before the "I".
        starts = (n for n, word in enumerate(run[2:], 1) if is_about_the_speaker(word.match[0]))
        start = next(starts, 0) if _is_within(run[0], detected) else 0
        yield from filter(None, (run[:start], run[start:]))


def _runs(words: Sequence[Word], chosen: Container[Word]) -> list[list[Word]]:
    return [list(run) for is_chosen, run in groupby(words, chosen.__contains__) if is_chosen]


def _text_of(run: Sequence[Word]) -> str:
    return run[0].match.string[run[0].match.start() : run[-1].match.end()]


def _ends_a_phrase(part: Prediction) -> bool:
    is_own = any(map(is_about_the_speaker, part.text.split()[:2]))
    return (
        is_own or part.chance(*heads.MUST_KEEP) - part.share(*heads.CONFIDENTIAL) >= MUST_KEEP_FROM
    )


def occurrences(part: str, text: str) -> list[tuple[int, int]]:
    """Find a part of a normalized passage in the text that it came from."""
    pattern = r"\s+".join(map(re.escape, part.split()))
    plain = plain_forms(text).replace("’", "'")
    # Within a longer word, it is another word.
    found = re.finditer(rf"(?<![A-Za-z\d]){pattern}(?![A-Za-z\d])", plain)
    return [match.span() for match in found] or [m.span() for m in re.finditer(pattern, plain)]


def _places(run: Sequence[Word], text: str) -> list[tuple[int, int]]:
    value = _text_of(run)
    return occurrences(value.rstrip(".?") or value, text)


@dataclass(frozen=True)
class Secrets:
    """The secrets of a text. Each span has one of KINDS."""

    spans: list[Span]
    # What else the passages with a secret say.
    others: list[Prediction]
    doubtful: list[Span]


def find_secrets(text: str, passages: Sequence[Prediction]) -> Secrets:
    """Find the secrets in a text, given the passages that were read of it."""
    spans, others, doubtful = [], [], []
    for passage in passages:
        words, detected = _tag(passage), list(sensitive_spans(passage.text))
        secret = _secret_words(passage, words, detected)
        for run in _runs(words, _doubtful_words(passage, words, secret)):
            doubtful += [Span(*at, DOUBTFUL) for at in _places(run, text)]
        if not secret:
            continue
        for run in list(_other_parts(words, secret, detected)):
            part, in_phrase = (
                heads.predict(_text_of(run)),
                {w for w in run if _is_within(w, detected)},
            )
            # A passphrase goes on until something else is said.
            if in_phrase and not _ends_a_phrase(part):
                secret |= in_phrase
            elif len(run) > 1 or part.chance(*heads.MUST_KEEP) >= MUST_KEEP_FROM:
                others.append(part)
        for run in _runs(words, secret):
            spans += [Span(*at, _likeliest_kind(run, words)) for at in _places(run, text)]
    return Secrets(spans + list(_only_detected(text, spans, passages)), others, doubtful)


def _only_detected(text: str, tagged: list[Span], read: Sequence[Prediction]) -> Iterator[Span]:
    """Find what only the exact detectors can: it is between two passages, or in an unread part."""
    for start, end, kind in sensitive_spans(text):
        value = normalize(text[start:end])
        is_judged = kind == SECRET and any(value in each.text for each in read)
        if not (is_judged or any(each.start < end and start < each.end for each in tagged)):
            yield Span(start, end, _DETECTED.get(kind, "password"))


def query_features(query: str) -> Floats:
    encoding = encoder().encode(normalize(query))
    return np.hstack([encoding.words, encoding.middle])


def kinds_asked_for(query: str) -> set[str]:
    """Return the kinds of secret whose value a short query asks for: "what's my social?"."""
    none, *chances = heads.softmax(heads.network("query").logits(query_features(query)))
    if 1 - none < ASKS_FROM:
        return set()
    return {kind for kind, chance in zip(KINDS, chances, strict=True) if chance >= KIND_FROM}


def possible_secrets(text: str) -> Iterator[Span]:
    """Find, by shape alone, what may be a secret in a text that the head has not read."""
    yield from sensitive_spans(text)
    plain = plain_forms(text)
    for match in _NUMBER.finditer(plain):
        if sum(map(str.isdigit, match[0])) >= MIN_NUMBER_DIGITS and not _DATE.fullmatch(match[0]):
            yield Span(*match.span(), "number")
