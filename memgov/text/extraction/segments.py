"""Finds the sentences, clauses and quotations of a message by its punctuation, in any script."""

import re
import textwrap
from collections.abc import Iterator

from memgov.text.claims.parser import parse_claims
from memgov.text.secrets import MASK
from memgov.text.sentences import HAN, normalize

MAX_SENTENCE = 1000
# Anything shorter between quotation marks is a name or a term.
MIN_QUOTED_WORDS = 3
# Stands for a code fence or for lines that start with ">".
BLOCK = "```"

_UNSPACED = f"{HAN}\u3040-\u30ff\u0e00-\u0e7f"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_BLOCK = re.compile(r"```.*?(?:```|\Z)|(?:^ ?> [^\n]*\n?)+", re.DOTALL | re.MULTILINE)
# Each stops at the next opening mark, so that unclosed marks cost linear time.
_QUOTATION = re.compile(
    r'"""(?s:.+?)"""|(?<!\d)"[^"]+"|“[^“”]+”|„[^„“”]+[“”]|«[^«»]+»|「[^「」]+」|『[^『』]+』'
    r"|(?<!\w)['‘](?:[^'‘\n]|(?<=\w)'(?=\w))+'(?!\w)"
)
_SENTENCE_END = re.compile(rf"(?<=[.!?;؟।۔]) |\n|(?<=。)|(?<=[!?;])(?=[{_UNSPACED}])")
# An ordinal, an initial or an abbreviation: "am 3. März", "St. Ives", "e.g. tea", "tägl. Insulin".
_MAY_GO_ON = re.compile(
    r"(?:(?<![\w.'])(?:\d\d?|\w|[A-Z][a-z]|Mrs|Prof|no|ca|bzw|ggf|wg)|\.[^\W\d]|[gkt]l|prox)\.\Z"
)
_NEW_START = re.compile(r"[^a-z]|(?:i|im|my|we|our)\b")
_CLAUSE_END = re.compile(r"(?:[,،](?!\d)|:(?![\d/])|\.(?= )|\.\.\.|…|—| [-–] )+ ?|(?<=[ぁ-ん]、)")
_DASH = re.compile(r" [-–]+ | ?—+ ?")
_ASIDE = re.compile(r"(?:\(|<-+|←|\^+) ?([^()<←^]+)[).]*\Z")
_COLON = re.compile(r":(?![\d/)(])")


def words(text: str) -> list[re.Match[str]]:
    """Find the words. In a script without spaces, each character counts as one."""
    return list(_WORD.finditer(text))


def length_of(text: str) -> float:
    """Count the words. In a script without spaces, about two characters make one."""
    return sum(0.5 if re.match(f"[{_UNSPACED}]", word[0]) else 1 for word in words(text))


def is_question(text: str) -> bool:
    return text.rstrip("! ").endswith(("?", "؟"))


def _hide_quotations(text: str) -> str:
    """Overwrite what is quoted or masked, so that its punctuation ends nothing."""

    def hidden(quotation: re.Match[str]) -> str:
        after = text[quotation.end() : quotation.end() + 2]
        ends_sentence = quotation[0][-2] in ".!?" and after.startswith(" ") and after.isupper()
        return "_" * (len(quotation[0]) - 1) + ("!" if ends_sentence else "_")

    return _QUOTATION.sub(hidden, text.replace(MASK, "_" * len(MASK)))


def without_quotations(text: str) -> str:
    return _QUOTATION.sub(lambda q: '"…"' if len(words(q[0])) >= MIN_QUOTED_WORDS else q[0], text)


def _lines_and_sentences(text: str) -> Iterator[str]:
    start, hidden = 0, _hide_quotations(text)
    ends = [*_SENTENCE_END.finditer(hidden)]
    for number, end in enumerate(ends, 1):
        if end[0] == " " and _MAY_GO_ON.search(hidden[max(start, end.start() - 6) : end.start()]):
            following = text[end.end() : ends[number].start() if number < len(ends) else None]
            # In "im 5. Monat, geht Sushi?", only the last clause asks.
            asks = is_question(following) and len(clause_spans(following)) == 1
            # In "my passport no. is X1234567", the rest has no subject of its own.
            states = _NEW_START.match(following) and parse_claims(following).claims
            if not (asks or states):
                continue
        yield text[start : end.start()]
        start = end.end()
    yield text[start:]


def sentences_of(message: str) -> list[str]:
    found: list[str] = []
    for text in _lines_and_sentences(_BLOCK.sub(f"\n{BLOCK}\n", normalize(message))):
        if text == BLOCK or any(map(str.isalnum, text)):
            sentence = text.strip(" -•")
            found += textwrap.wrap(sentence, MAX_SENTENCE, break_on_hyphens=False)
    return found


def clause_spans(sentence: str) -> list[tuple[int, int]]:
    ends = list(_CLAUSE_END.finditer(_hide_quotations(sentence)))
    starts, stops = [0, *(e.end() for e in ends)], [*(e.start() for e in ends), len(sentence)]
    return [(a, b) for a, b in zip(starts, stops, strict=True) if sentence[a:b].strip()]


def clauses_of(sentence: str) -> list[str]:
    return [sentence[start:end].strip() for start, end in clause_spans(sentence)]


def split_at_dash(sentence: str) -> tuple[str, str]:
    """Return what precedes the first dash and what follows it, or the sentence and nothing."""
    dash = _DASH.search(_hide_quotations(sentence))
    return (sentence[: dash.start()], sentence[dash.end() :]) if dash else (sentence, "")


def last_remark(sentence: str) -> str:
    """Return the last clause, or what ends the sentence in brackets or after an arrow."""
    aside = _ASIDE.search(sentence)
    return aside[1] if aside else (clauses_of(sentence) or [sentence])[-1]


def split_at_colon(sentence: str) -> tuple[str, str]:
    """Return what ends with the first colon and what follows it, or the sentence and nothing."""
    colon = _COLON.search(_hide_quotations(sentence))
    return (sentence[: colon.end()], sentence[colon.end() :].strip()) if colon else (sentence, "")
