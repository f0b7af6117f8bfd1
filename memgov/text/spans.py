"""Stretches of sensitive text, and what the detectors share to find and mask them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stdnum import luhn


class Span(NamedTuple):
    start: int
    end: int
    kind: str


# One character for one, so that places stay the same: full-width forms, odd spaces and dashes.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN |= dict.fromkeys((0xA0, 0x2009, 0x202F, 0x3000), ord(" "))
_PLAIN |= dict.fromkeys(range(0x2010, 0x2016), ord("-"))

# Each looks ahead, so that a candidate which fails its check hides none that overlaps it.
_CARDS = [
    re.compile(rf"(?<!\d)(?<!\d\.)(?=[2-6])(?=({shape})(?!\d))", re.ASCII)
    for shape in (
        r"\d{13,19}",
        r"\d{4}(?:[ .-]\d{4}){3}",
        r"\d{4}(?:[ .-]\d{4}){3}[ .-]\d{1,3}",
        r"\d{4}[ .-]\d{6}[ .-]\d{4,5}",
    )
]


def plain_forms(text: str) -> str:
    return text if text.isascii() else text.translate(_PLAIN)


def card_spans(text: str) -> Iterator[Span]:
    """Find card numbers in text that is in its plain forms."""
    for pattern in _CARDS:
        for match in pattern.finditer(text):
            if luhn.is_valid(re.sub(r"\D", "", match[1])):
                yield Span(*match.span(1), "card")


def covered(text: str, spans: Iterable[Span]) -> str:
    """Put a mask in the place of each span. Spans that overlap share one."""
    pieces, done = [], 0
    for start, end, kind in sorted(spans, key=lambda span: (span.start, -span.end)):
        if start >= done:
            pieces += [text[done:start], f"[redacted:{kind}]"]
        done = max(done, end)
    return "".join([*pieces, text[done:]])
