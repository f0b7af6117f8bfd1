"""The built-in kinds of sensitive text. Every pattern here runs in linear time."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from stdnum import iban, luhn
from stdnum.iso7064 import mod_11_2


class Span(NamedTuple):
    start: int
    end: int
    kind: str


# One character for one, so that places stay the same: full-width forms, odd spaces and dashes.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN |= dict.fromkeys((0xA0, 0x2009, 0x202F, 0x3000), ord(" "))
_PLAIN |= dict.fromkeys(range(0x2010, 0x2016), ord("-"))


def _pattern(source: str) -> re.Pattern[str]:
    # In ASCII mode, \b also falls between a Chinese character and a digit.
    return re.compile(source, re.ASCII | re.VERBOSE)


# Each looks ahead, so that a candidate which fails its check hides none that overlaps it.
_CARDS = [
    _pattern(rf"(?<!\d)(?<!\d\.)(?=[2-6])(?=({shape})(?!\d))")
    for shape in (
        r"\d{13,19}",
        r"\d{4}(?:[ .-]\d{4}){3}",
        r"\d{4}(?:[ .-]\d{4}){3}[ .-]\d{1,3}",
        r"\d{4}[ .-]\d{6}[ .-]\d{4,5}",
    )
]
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
_SECRETS = [
    _pattern(
        r"""(?<![\w-])((?:[sr]k[-_]|mg_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AIza|hf_|npm_)
        [\w-]{20,} | (?:AKIA|ASIA)[A-Z\d]{16} | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"""
    ),
    _pattern(r"(?s)(-----BEGIN[A-Z ]{0,20}PRIVATE[ ]KEY.*?(?:-----END[A-Z ]{0,40}-----|\Z))"),
    _pattern(r"(?i)\bbearer[ ]([\w.~+/=-]{16,})"),
    _pattern(r"://[^\s:/@]{0,100}:([^\s/@]{1,200})@"),
    _pattern(rf"""(?i){_SECRET_NAME}["']?[ ]?[:=][ ]{{0,3}}("[^"\n]{{1,200}}"|\S+)"""),
    # After "is", only what does not read as a plain word: "the password is wrong" stays.
    _pattern(rf"(?i){_SECRET_NAME}[ ]is:?[ ](?![a-z]++[.,;?]?(?:\s|\Z))(\S+)"),
    _pattern(r"(?:密码|密钥|口令)[ ]?[是为:=]{1,2}[ ]?([!-~]+)"),
]
SECRET_FIELD = re.compile(rf"{_SECRET_NAME}\Z", re.IGNORECASE)


def _is_card(number: str) -> bool:
    return luhn.is_valid(re.sub(r"\D", "", number))


def _is_resident_id(number: str) -> bool:
    return mod_11_2.is_valid(number.replace(" ", "").upper())


_RULES: list[tuple[str, list[re.Pattern[str]], Callable[[str], bool]]] = [
    ("secret", _SECRETS, bool),
    ("national_id", [_RESIDENT_ID], _is_resident_id),
    ("national_id", _NATIONAL_IDS, bool),
    ("card", _CARDS, _is_card),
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
    plain = text if text.isascii() else text.translate(_PLAIN)
    yield from _ibans(plain)
    for kind, patterns, holds in _RULES:
        for pattern in patterns:
            yield from (Span(*m.span(1), kind) for m in pattern.finditer(plain) if holds(m[1]))
