"""The built-in kinds of sensitive text. Every pattern here runs in linear time."""

import re
from collections.abc import Callable, Iterator

from stdnum import iban
from stdnum.iso7064 import mod_11_2

from memgov.text.secrets import credential_spans, password_spans
from memgov.text.spans import Span, card_spans, plain_forms


def _pattern(source: str) -> re.Pattern[str]:
    # In ASCII mode, \b also falls between a Chinese character and a digit.
    return re.compile(source, re.ASCII | re.VERBOSE)


_IBAN = _pattern(r"\b(?=([A-Za-z]{2}\d\d(?:[ ]?[A-Za-z\d]{4}){2,7}(?:[ ]?[A-Za-z\d]{1,3})?)\b)")
_RESIDENT_ID = _pattern(r"(?<!\d)([1-9]\d{5}[ ]?(?:19|20)\d\d[01]\d[0-3]\d[ ]?\d{3}[\dXx])(?!\d)")
_NATIONAL_IDS = [
    _pattern(r"(?<![\d-])(?!000|666)(\d{3}([ -])(?!00)\d\d\2(?!0000)\d{4})(?!-?\d)"),
    _pattern(r"(?i)\b(?:ssn|social[ ]security)\D{0,20}(\d{9})(?!\d)"),
    _pattern(r"(?i)\b([A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z](?:[ ]?\d\d){3}[ ]?[A-D])\b"),
]
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase|code)|secret|(?:api|access|secret|private)[ _-]?key|token)"
)
# Redaction also masks any value after one of these names, whatever it looks like.
_SECRETS = [
    _pattern(rf"""(?i){_SECRET_NAME}["']?[ ]?[:=][ ]{{0,3}}("[^"\n]{{1,200}}"|\S+)"""),
    # After "is", only what does not read as a plain word: "the password is wrong" stays.
    _pattern(rf"(?i){_SECRET_NAME}[ ]is:?[ ](?![a-z]++[.,;?]?(?:\s|\Z))(\S+)"),
    _pattern(r"(?:密码|密钥|口令)[ ]?[是为:=]{1,2}[ ]?([!-~]+)"),
]
SECRET_FIELD = re.compile(rf"{_SECRET_NAME}\Z", re.IGNORECASE)


def _is_resident_id(number: str) -> bool:
    return mod_11_2.is_valid(number.replace(" ", "").upper())


_RULES: list[tuple[str, list[re.Pattern[str]], Callable[[str], bool]]] = [
    ("secret", _SECRETS, bool),
    ("national_id", [_RESIDENT_ID], _is_resident_id),
    ("national_id", _NATIONAL_IDS, bool),
]


def _ibans(text: str) -> Iterator[Span]:
    for match in _IBAN.finditer(text):
        # A short word after the number reads as one more group of it.
        candidate = match[1]
        while candidate and not iban.is_valid(candidate, check_country=False):
            candidate = candidate.rpartition(" ")[0]
        if candidate:
            yield Span(match.start(), match.start() + len(candidate), "iban")


def sensitive_spans(text: str) -> Iterator[Span]:
    plain = plain_forms(text)
    for detector in (_ibans, card_spans, credential_spans, password_spans):
        yield from detector(plain)
    for kind, patterns, holds in _RULES:
        for pattern in patterns:
            yield from (Span(*m.span(1), kind) for m in pattern.finditer(plain) if holds(m[1]))
