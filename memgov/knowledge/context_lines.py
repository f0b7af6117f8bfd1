"""Writes a memory as one line of a context: dated, masked, and cut short if need be."""

import math
import re
from collections.abc import Collection, Sequence
from datetime import date, datetime
from uuid import UUID

from django.utils import timezone

from memgov.knowledge.models import Conflict
from memgov.knowledge.topics import doubtful_values, labelled, secrets_of
from memgov.memories.models import Memory
from memgov.memories.policy.models import current_policy
from memgov.memories.serialize import masker_for
from memgov.search.passages import is_long
from memgov.text.confidential import NUMBERS, possible_secrets
from memgov.text.dates import Period, means_other_days
from memgov.text.secrets import SECRET, Span, credential_spans, mask_spans, password_spans
from tenants.actors import Actor

# A passage is sought in its memory by pieces of this length, since a part of it may be masked.
PIECE_LENGTH = 40

_TOKEN = re.compile(r"[A-Za-z]{1,4}|\d{1,2}|\S|\n")
_LAST_WORD = re.compile(r" \S{0,30}\Z")


def estimate_tokens(text: str) -> int:
    """Estimate a text's tokens. It errs high, since models differ and an overrun is worse."""
    wide = (len(text.encode()) - len(text)) / 4
    return math.ceil(max(len(_TOKEN.findall(text)) + wide, len(text) / 4))


def _on_one_line(text: str) -> str:
    """Replace every kind of line break, so that no text can pass for a heading or another line."""
    return " ".join(text.split())


def _start_of(passage: str, text: str) -> int:
    """Return where a passage starts in a text, or 0 if it is not there."""
    for offset in range(0, len(passage), PIECE_LENGTH):
        if (found := text.find(passage[offset : offset + PIECE_LENGTH])) >= 0:
            return text.rfind(" ", 0, max(0, found - offset)) + 1 if offset else found
    return 0


def excerpt(text: str, passage: str, max_tokens: int) -> str:
    """Return what fits of a text, from the passage on. An ellipsis marks each cut."""
    start = _start_of(_on_one_line(passage), text)
    lead, length = "… " if start else "", 4 * max_tokens
    while length > 0:
        part = text[start : start + length]
        if start + length < len(text):
            part = f"{_LAST_WORD.sub('', part)} …"
        if (cost := estimate_tokens(lead + part)) <= max_tokens:
            return lead + part
        length = min(length - 1, length * max_tokens // cost)
    return ""


class LineWriter:
    """Writes the parts of a line, for one actor and one answer."""

    def __init__(
        self,
        actor: Actor,
        *,
        conflicts: Collection[Conflict] = (),
        unwanted: Collection[UUID] = (),
        as_of: datetime | None = None,
        period: Period | None = None,
    ) -> None:
        masker = masker_for(actor)
        self._redact = masker.text if masker else str
        self._conflicts, self._unwanted, self._period = conflicts, unwanted, period
        self._policy, self._now = current_policy(), as_of or timezone.now()
        self._zone = self._policy.zone

    def _local(self, at: datetime) -> date:
        return at.astimezone(self._zone).date()

    def _day(self, memory: Memory, asked_about: Period | None) -> date:
        first, last = self._local(memory.valid_from), self._local(memory.stated_at)
        if first == last:
            return first
        keeps_first = (
            # A context for a past time must not name a later repeat's day.
            memory.stated_at > self._now
            or (asked_about and memory.valid_from < asked_about.end <= memory.stated_at)
            # Nor may a rollback or a sync move "tomorrow", which a long text may say anywhere.
            or is_long(memory.content)
            or means_other_days(memory.content, first, last)
        )
        return first if keeps_first else last

    def prefix(self, memory: Memory, *, is_match: bool) -> str:
        """Return what comes before the text: the day, any warnings, and the speaker."""
        day = self._day(memory, self._period if is_match else None)
        # Whoever edited "I fly tomorrow" may have meant either day's tomorrow.
        created = self._local(memory.created_at)
        is_ambiguous = created < self._local(memory.valid_from) and means_other_days(
            memory.content, created, day
        )
        newer = [c.newer for c in self._conflicts if c.older_id == memory.pk]
        older = [c.older for c in self._conflicts if c.newer_id == memory.pk]
        is_disputed = bool(newer or older)
        marks = {
            f"edited, first said {created}": is_ambiguous,
            "uncertain": is_disputed or memory.is_uncertain(self._policy, self._now),
            "disputed": is_disputed,
            # The date does not show it.
            "said last": not newer and any(self._day(other, None) == day for other in older),
            "maybe asked to forget": memory.pk in self._unwanted,
            "expired": memory.is_expired(self._now) and not memory.protected,
        }
        parts = [f"- [said {day}] "]
        if marked := ", ".join(mark for mark, applies in marks.items() if applies):
            parts.append(f"({marked}) ")
        if memory.speaker:
            parts.append(f"{_on_one_line(self._redact(memory.speaker))}: ")
        return "".join(parts)

    def interests(self, labels: Sequence[str]) -> str:
        return f"- [inferred] {self._redact('; '.join(labels))}"

    def strategy(self, text: str) -> str:
        return f"- {_on_one_line(self._redact(mask_spans(text, credential_spans(text))))}"

    def text(self, memory: Memory, shown: Collection[str] = ()) -> str:
        """Return the content with credentials masked, and secrets unless their kind is `shown`."""
        spans = [
            Span(start, end, "number" if kind in NUMBERS else SECRET)
            for start, end, kind in (*secrets_of(memory), *doubtful_values(memory))
            if kind not in shown
        ]
        text = labelled(memory)
        detected = list(credential_spans(text))
        if not memory.topics:
            detected += password_spans(text) if shown else possible_secrets(text)
        offset = len(text) - len(memory.content)
        spans += (Span(max(0, a - offset), b - offset, k) for a, b, k in detected if b > offset)
        return _on_one_line(self._redact(mask_spans(memory.content, spans)))
