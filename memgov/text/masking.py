"""Masking one answer's texts within one allowance of time."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import regex

from memgov.text.detectors import SECRET_FIELD, sensitive_spans
from memgov.text.patterns import compile_pattern
from memgov.text.spans import Span, covered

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
                self._done[text] = covered(text, [*self._own_spans(text), *sensitive_spans(text)])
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
