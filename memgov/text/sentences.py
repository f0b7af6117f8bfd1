"""Cuts a text into the sentences and clauses that the rules read."""

import re
from dataclasses import dataclass

HAN = "\u3400-\u9fff"

# Full-width forms and curly apostrophes only. Unicode normalisation is quadratic on a run of
# combining marks.
_PLAIN_FORMS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {ord("’"): ord("'")}
_SPACES = re.compile(r"[^\S\n]+")
_LABEL = re.compile(rf"(?:[A-Z][\w.'-]{{0,20}}(?: [A-Z][\w.'-]{{0,20}})?|[{HAN}]{{1,4}}): ?(?=\D)")
_SENTENCE_END = re.compile(
    r"(?<=[.!?;]) (?<!\b[DM]r\. )(?<!\bM(?:rs)\. )(?<![nN]o\. )|\n|(?<=。)"
    rf"|(?<=[!?;])(?=[{HAN}])"
)
_CLAUSE_END = re.compile(r",(?!\d{3}\b) ?| [-–] |—| (?=but |so |because )")
_HAN = re.compile(f"[{HAN}]")


@dataclass(frozen=True)
class Sentence:
    written: str
    lower: str
    is_chinese: bool


def normalize(text: str) -> str:
    return _SPACES.sub(" ", text.translate(_PLAIN_FORMS)).strip()


def split_label(text: str) -> tuple[str, str]:
    """Parts "Ana: hello" into "Ana: " and "hello"; the label is empty when there is none."""
    label = _LABEL.match(text)
    return (label[0], text[label.end() :]) if label else ("", text)


def sentences(text: str) -> list[Sentence]:
    """The distinct sentences of a tidied text, in order."""
    parts = dict.fromkeys(part.strip(" -*•") for part in _SENTENCE_END.split(text))
    return [Sentence(part, part.lower(), bool(_HAN.search(part))) for part in parts if part]


def clause_starts(sentence: str) -> list[int]:
    return [0, *(end.end() for end in _CLAUSE_END.finditer(sentence))]
