"""Text as the terms that the index holds, and that a query looks for."""

import unicodedata
from collections.abc import Iterator
from itertools import pairwise

import regex
import Stemmer  # type: ignore[import-not-found]

from memgov.search.words import BASE_FORMS, STOP_WORDS, UNSPACED_STOP_WORDS

# Leads the term of a whole identifier, which no word can equal.
IDENTIFIER = "#"

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[[\p{{L}}\p{{N}}][\p{{M}}--\p{{Variation_Selector}}]--[{_UNSPACED}]]++"
_PIECES = regex.compile(
    rf"([{_UNSPACED}]+)|({_WORD}(?:[-_./:@]{_WORD})*+)|(\p{{Extended_Pictographic}})", regex.V1
)
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hebrew}])\p{Mn}+")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_JOINERS = regex.compile(r"[-_./:@]")
_JOINER_BESIDE_A_LETTER = regex.compile(r"(?<!\d)[-_./:@]|[-_./:@](?!\d)")
_PATH = regex.compile(r"[/.:]\w")
_STEPS_OF_A_PATH = regex.compile(r"[/:]|\.(?!\d)")
_CODE_SIGN = regex.compile(r"[\d_@]")
_ORDINARY_NUMBER = regex.compile(r"\d{1,4}\p{L}{0,2}")
_UNSPACED_STOPS = regex.compile("|".join(UNSPACED_STOP_WORDS))
_BIGRAM = regex.compile(rf"[{_UNSPACED}]{{2}}")
# Any Chinese character, and the syllable that a Korean word's endings follow.
_MEANS_SOMETHING_ALONE = regex.compile(r"\p{Han}|^\p{Hangul}")
_SPEAKER = regex.compile(
    r"\s*(\p{L}[\p{L}\p{M}'.-]{0,29})(?: \p{Lu}[\p{L}'.-]{0,29}){0,2}(?::\s|：)"
)


def fold(text: str) -> str:
    """Without case, accents or differences of width."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def content_terms(text: str) -> list[str]:
    return list(_terms(fold(text), STOP_WORDS))


def terms(text: str) -> list[str]:
    """In order, with repeats. A text of nothing but stop words keeps them."""
    return content_terms(text) or list(_terms(fold(text), frozenset()))


def indexed_terms(text: str) -> list[str]:
    """A memory's `terms`, and the identifiers within its addresses and file names."""
    compounds = [c for _, c, _ in _PIECES.findall(fold(text))] if _PATH.search(text) else []
    paths = [steps for steps in map(_STEPS_OF_A_PATH.split, compounds) if len(steps) > 1]
    return terms(text) + [_identifier(step) for steps in paths for step in steps if _is_code(step)]


def _is_code(compound: str) -> bool:
    return bool(_CODE_SIGN.search(compound)) and not _ORDINARY_NUMBER.fullmatch(compound)


def _identifier(compound: str) -> str:
    # zq-4471 is ZQ4471, but 1.2.3 is not 12.3.
    return IDENTIFIER + _JOINERS.sub("-", _JOINER_BESIDE_A_LETTER.sub("", compound))


def is_bigram(term: str) -> bool:
    return bool(_BIGRAM.fullmatch(term))


def _terms(folded: str, stop_words: frozenset[str]) -> Iterator[str]:
    # No cache, which would keep words of erased memories; and a stemmer serves one thread.
    stem = Stemmer.Stemmer("english", 0).stemWord
    for run, compound, emoji in _PIECES.findall(folded):
        if run:
            for part in _UNSPACED_STOPS.split(run) if stop_words else [run]:
                yield from _MEANS_SOMETHING_ALONE.findall(part)
                yield from map("".join, pairwise(part))
        elif emoji:
            yield emoji
        else:
            plain = compound.isalpha()
            if not plain and _is_code(compound):
                yield _identifier(compound)
            for word in [compound] if plain else _JOINERS.split(compound):
                if word not in stop_words:
                    yield stem(BASE_FORMS.get(word, word))


def speaker(text: str) -> str:
    """The first name in a transcript's line such as "Ada Byron: hello", if it is one."""
    label = _SPEAKER.match(text)
    names = terms(label[1]) if label else []
    # One character is a surname that many share, or part of some other word.
    return next(filter(is_bigram, names), names[0] if names else "")


def asks(text: str) -> bool:
    return "?" in text or "？" in text


def is_identifier(term: str) -> bool:
    return term.startswith(IDENTIFIER)
