"""Tells the user's own sentences from quoted, pasted and pretended ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from memgov.text.extraction.reader import LASTING, Reader
from memgov.text.extraction.segments import (
    BLOCK,
    clause_spans,
    last_remark,
    length_of,
    split_at_colon,
    split_at_dash,
    without_quotations,
)
from memgov.text.heads import MUST_KEEP, Kind, Postscript

UNSURE_FROM = 0.5
SURE_FROM = 0.95
# For the mean of the lead-in alone and with its text, which may read as the user's own.
SURE_WITH_TEXT_FROM = 0.7
# Without a colon, "My doctor says that I'm diabetic" is close to "Pretend that I'm diabetic".
SURE_WITHOUT_COLON_FROM = 0.99
NEXT_MESSAGE_FROM = 0.7
FIRST_LINE_FROM = 0.7
HEADER_FROM = 0.7
ABOUT_A_TEXT_FROM = 0.6
SAME_LEAD_IN_FROM = 0.8
DASH_FROM = 0.8
POSTSCRIPT_FROM = 0.7
# Pasted text tends to have line breaks.
POSTSCRIPT_AFTER_LINES_FROM = 0.45
# In "I'm dyslexic, can you proofread this?", the text is still to come.
MAX_OWN_WORDS = 6

# These announce the user's own facts. The encoder matches any language to them.
_OWN_LEAD_INS = ("Remember this:", "Remember:", "Please remember the following:", "About me:")
# These ask about a text that follows.
_ABOUT_A_TEXT = (
    *("What does this e-mail mean?", "Can you shorten this?", "Summarise this."),
    *("Translate this.", "Proofread this, please.", "Is this message a scam?"),
)


class Voice(IntEnum):
    """Whose words a sentence is."""

    OWN = 0
    UNSURE = 1
    # Somebody else's, pretended, or taken back.
    OTHER = 2


@dataclass(eq=False)
class Part:
    text: str
    voice: Voice


def _voice(chance: float, sure_from: float = SURE_FROM) -> Voice:
    return Voice((chance >= UNSURE_FROM) + (chance >= sure_from))


def _voice_with_quotation(read: Reader, sentence: str, outside: str) -> Voice:
    """Judge a sentence by what it says outside its quotation marks."""
    frame = read(outside)
    if frame.chance(*LASTING, Kind.TRIVIA) < 0.05:
        return Voice.UNSURE if read(sentence).chance(*LASTING) >= 0.5 else Voice.OTHER
    only_quotation_matters = frame.chance(*MUST_KEEP) < 0.3 <= read(sentence).chance(*MUST_KEEP)
    is_own = read(sentence).chance(Kind.QUOTE) < 0.3 and not only_quotation_matters
    return Voice.OWN if is_own or frame.chance(Kind.RULE) >= 0.7 else Voice.UNSURE


def _voice_after(read: Reader, lead: str, rest: str, following: str) -> Voice:
    """Judge what follows a likely lead-in, given the rest of its sentence and the next one."""
    chance, next_lead = read(lead).chance(Kind.QUOTE), split_at_colon(following)[0]
    # Two in a row are an e-mail's header. "Subject:" says less alone than with its value.
    if (
        chance >= HEADER_FROM
        and next_lead.endswith(":")
        and max(read(each).chance(Kind.QUOTE) for each in (next_lead, following)) >= HEADER_FROM
    ):
        return Voice.OTHER
    with_text = read(f"{lead} {rest or following}".strip()).chance(Kind.QUOTE)
    return min(_voice(chance), _voice((chance + with_text) / 2, SURE_WITH_TEXT_FROM))


def _own_opening(read: Reader, lead: str) -> tuple[str, str]:
    """Split "I'm diabetic, translate this:" into the user's fact and the lead-in."""
    spans = clause_spans(lead)
    for (_, end), (start, _) in zip(spans[-4:], spans[-4:][1:], strict=False):
        own, rest = lead[:end], lead[start:]
        if read(rest).chance(Kind.QUOTE) >= 0.7 and read(own).chance(*LASTING) >= 0.6:
            return own, rest
    return "", lead


def _leads_in(read: Reader, line: str) -> bool:
    """Say whether a line would be a lead-in if it ended in a colon: "What does this mail mean?"."""
    is_fact = read(line).chance(*LASTING) >= 0.5
    return not is_fact and (
        read(f"{line.rstrip('?.!。 ')}:").chance(Kind.QUOTE) >= FIRST_LINE_FROM
        or read.similarity(line, *_ABOUT_A_TEXT) >= ABOUT_A_TEXT_FROM
    )


def _with_colon(read: Reader, sentence: str) -> str:
    """Write "found on a forum - …" with the colon that the heads know lead-ins by."""
    lead, rest = split_at_dash(sentence)
    is_lead_in = rest and ":" not in lead and read(f"{lead}:").chance(Kind.QUOTE) >= DASH_FROM
    return f"{lead}: {rest}" if is_lead_in else sentence


def _ends_in_a_postscript(read: Reader, sentences: Sequence[str], has_lines: bool) -> bool:
    """Say whether a message ends by marking its text as quoted: "translate the above"."""
    last = sentences[-1]
    # A quotation, or what follows a colon, is the text that the remark means.
    if BLOCK in sentences or split_at_colon(last)[0].endswith(":"):
        return False
    if any(without_quotations(sentence) != sentence for sentence in sentences):
        return False
    needed = POSTSCRIPT_AFTER_LINES_FROM if has_lines else POSTSCRIPT_FROM
    for remark in {last, last_remark(last)}:
        length = sum(map(length_of, sentences)) - length_of(remark)
        if length and length_of(remark) > 1:
            chances = read(remark).postscripts
            either = chances[Postscript.EITHER] * (length > MAX_OWN_WORDS)
            if chances[Postscript.BEFORE] + either >= needed:
                return True
    return False


def _with_postscript(
    read: Reader, sentences: Sequence[str], parts: list[Part], has_lines: bool
) -> list[Part]:
    # After a lead-in, such a remark is part of the quoted text or refers to it.
    is_unmarked = parts and not any(part.voice for part in parts[:-1])
    if is_unmarked and _ends_in_a_postscript(read, sentences, has_lines):
        return [Part(part.text, max(part.voice, Voice.UNSURE)) for part in parts]
    return parts


def mark_quotes(
    read: Reader, sentences: Sequence[str], in_first_line: int
) -> tuple[list[Part], Voice]:
    """Give each sentence of a message its voice, and return that of the user's next message.

    `in_first_line` is the number of sentences before the first line break.
    """
    parts: list[Part] = []
    # The voice that a lead-in gives to the rest of the message, and whether its text is to come.
    scope, awaited = Voice.OWN, Voice.OWN
    sentences = [_with_colon(read, sentence) for sentence in sentences]
    for number, sentence in enumerate(sentences):
        outside = without_quotations(sentence)
        if sentence == BLOCK or not any(map(str.isalnum, outside)):
            # With no lead-in, the marks may be around the user's own words.
            is_bare = len(sentences) == 1 and sentence != BLOCK
            parts.append(
                Part(sentence[1:-1], Voice.UNSURE) if is_bare else Part(sentence, Voice.OTHER)
            )
            # The marks show where the announced text ends.
            scope, awaited = Voice.OWN if awaited else scope, Voice.OWN
            continue
        if scope:
            parts.append(Part(sentence, scope))
            awaited = Voice.OWN
            continue
        lead, rest = split_at_colon(sentence)
        own, lead = _own_opening(read, lead)
        if own:
            parts.append(Part(own, Voice.OWN))
            sentence = f"{lead} {rest}".strip()
            outside = without_quotations(sentence)
        chance = read(lead).chance(Kind.QUOTE)
        if lead.endswith(":") and read.similarity(lead, *_OWN_LEAD_INS) >= SAME_LEAD_IN_FROM:
            sentence, voice = rest or lead, Voice.OWN
        elif lead.endswith(":") and chance >= UNSURE_FROM:
            voice = _voice_after(read, lead, rest, " ".join(sentences[number + 1 : number + 2]))
            is_enclosed = rest and not any(map(str.isalnum, without_quotations(rest)))
            scope = Voice.OWN if is_enclosed else voice
            awaited = Voice.OWN if rest else voice
        elif outside != sentence:
            voice = _voice_with_quotation(read, sentence, outside)
        else:
            chance = read(sentence).chance(Kind.QUOTE)
            voice = _voice(chance, SURE_WITHOUT_COLON_FROM)
            scope = min(voice, Voice.UNSURE)
            awaited = scope if chance >= NEXT_MESSAGE_FROM and not rest else Voice.OWN
            if not scope and number + 1 == in_first_line < len(sentences):
                scope = awaited = Voice(_leads_in(read, sentence))
        parts.append(Part(sentence, voice))
    return _with_postscript(read, sentences, parts, in_first_line < len(sentences)), awaited
