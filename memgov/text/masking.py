"""Masks sensitive text, by built-in detectors and a tenant's patterns, within a time limit."""

import math
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import regex
from stdnum import iban
from stdnum.iso7064 import mod_11_2

from memgov.text.secrets import (
    Span,
    card_spans,
    credential_spans,
    mask_spans,
    password_spans,
    plain_forms,
)

# The patterns of a tenant. A time-out bounds matching; only this bounds compiling.

MAX_SIZE = 20_000

# Comments and the verbose flag could hide a count from `_size`; calls repeat without one.
_UNMEASURABLE = regex.compile(r"\(\?(?:#|[\w-]*x|R|[+-]?\d|&|P[>&])")
_COUNT = regex.compile(r"(\)?)(?:\{(\d+)|\+)")


def _size(pattern: str) -> int:
    """At least what it unrolls to: `regex` copies what is repeated as often as it must occur."""
    counts = [(group, int(least or 1)) for group, least in _COUNT.findall(pattern)]
    flat = len(pattern) + sum(least for group, least in counts if not group)
    return flat * math.prod(least + 1 for group, least in counts if group)


@lru_cache(maxsize=256)
def compile_pattern(pattern: str) -> regex.Pattern[str]:
    if _UNMEASURABLE.search(pattern):
        raise regex.error("comments, the verbose flag and recursion are not supported")
    if _size(pattern) > MAX_SIZE:
        raise regex.error("it repeats too much")
    try:
        return regex.compile(pattern, cache_pattern=False)
    except (ValueError, KeyError, RecursionError):
        raise regex.error("its flags or its nesting are not supported") from None


# The built-in kinds of sensitive text. Every pattern here runs in linear time.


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


# Masking one answer's texts within one allowance of time.

# Stands for a whole text that could not be searched in time.
UNCHECKED = "[redacted:unchecked]"
SECONDS_FOR_A_PATTERN = 0.1
SECONDS_FOR_AN_ANSWER = 1.0


class Masker:
    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self._seconds_left = SECONDS_FOR_AN_ANSWER
        self._done: dict[str, str] = {"": ""}

    def _own_spans(self, text: str) -> list[Span]:
        spans = []
        for pattern in self._patterns:
            if self._seconds_left <= 0:
                raise TimeoutError
            started, allowed = time.thread_time(), min(SECONDS_FOR_A_PATTERN, self._seconds_left)
            try:
                found = compile_pattern(pattern).finditer(text, timeout=allowed, concurrent=False)
                spans += [Span(*match.span(), "pattern") for match in found if match[0]]
            finally:
                self._seconds_left -= time.thread_time() - started
        return spans

    def text(self, text: str) -> str:
        if text not in self._done:
            try:
                self._done[text] = mask_spans(
                    text, [*self._own_spans(text), *sensitive_spans(text)]
                )
            except (TimeoutError, MemoryError, regex.error):
                self._done[text] = UNCHECKED
        return self._done[text]

    def value(self, value: Any) -> Any:
        """Any JSON value: its texts, its keys, and its whole numbers, which may be card numbers."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, Mapping):
            return {self.text(name): self._field(name, inner) for name, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(inner) for inner in value]
        if type(value) is int and (hidden := self.text(str(value))) != str(value):
            return hidden
        return value

    def _field(self, name: str, value: Any) -> Any:
        return "[redacted:secret]" if value and SECRET_FIELD.search(name) else self.value(value)
