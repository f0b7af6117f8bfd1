"""Split text into the terms that the index stores and a query looks for.

Stored entries depend on this output. After a change, raise `search.models.INDEX_VERSION`.
"""

import unicodedata
from collections.abc import Iterator
from functools import cache, partial
from itertools import chain, pairwise

import regex
import Stemmer  # type: ignore[import-not-found]

from memgov.text import languages

# A word's term, and then its stem in its own language if that differs. Either one matches. The
# first does not depend on the language, which is often misjudged in a query of a word or two.
Forms = tuple[str, ...]

# Each group is a word and its irregular forms, which a suffix stemmer cannot relate.
_IRREGULAR = """
become became, begin began begun, break broke broken, bring brought, build built, buy bought,
catch caught, child children, choose chose chosen, come came, draw drew drawn, drink drank drunk,
drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, find found,
fly flew flown, foot feet, forget forgot forgotten, get got gotten, give gave given,
go went gone goes, grow grew grown, hear heard, hide hid hidden, hold held, keep kept,
know knew known, lead led, lend lent, lose lost, make made, man men, mean meant, meet met, pay paid,
ride rode ridden, run ran, say said, see saw seen, seek sought, sell sold, send sent, sit sat,
sing sang sung, sleep slept, speak spoke spoken, spend spent, stand stood, steal stole stolen,
swim swam swum, take took taken, teach taught, tell told, think thought, throw threw thrown,
tooth teeth, understand understood, wake woke woken, wear wore worn, wife wives, win won,
woman women, write wrote written
"""
BASE_FORMS = {
    form: group[0] for group in map(str.split, _IRREGULAR.split(",")) for form in group[1:]
}

# Words that frame a reminder ("you forgot that…") and say nothing about its topic.
REMINDER_WORDS = "forget remember tell say mention already 忘 忘记 记得 告诉 说过"

# The prefix of an identifier's term, so that it never equals a word.
IDENTIFIER = "#"
# This much of each end of a compound is a term of its own.
PART_LETTERS = 5
MIN_COMPOUND_LETTERS = 8
# The prefix of a compound's end, or "password" would find "sword".
END = "-"
# The language of so few words is often misjudged.
FEW_WORDS = 2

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
_UNSPACED_STOPS = {
    language: regex.compile("|".join(words.split()))
    for language, words in languages.UNSPACED_STOP_WORDS.items()
}
_BIGRAM = regex.compile(rf"[{_UNSPACED}]{{2}}")
# Any Chinese character, and the first syllable of a Korean word, which is its stem.
_SINGLE_CHARACTER_WORD = regex.compile(r"\p{Han}|^\p{Hangul}")
_SPEAKER = regex.compile(
    r"\s*(\p{L}[\p{L}\p{M}'.-]{0,29})(?: \p{Lu}[\p{L}'.-]{0,29}){0,2}(?::\s|：)"
)


def fold(text: str) -> str:
    """Remove differences of case, accents and character width."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def content_terms(text: str) -> list[str]:
    """Return a text's terms without stop words."""
    return [each[0] for each in _forms(text, keep_stop_words=False)]


def term_forms(text: str) -> list[Forms]:
    """Return the forms of each word, with repeats. Stop words stay if there is nothing else."""
    return list(_forms(text, keep_stop_words=False)) or list(_forms(text, keep_stop_words=True))


def _has_compounds(text: str) -> bool:
    return languages.language_in(text, "Latin") in languages.COMPOUNDING


def _end(stem: str) -> str:
    return END + stem[-PART_LETTERS:]


def _compound_parts(words: list[Forms]) -> list[Forms]:
    """Return both ends of each long word.

    So "Wohnung" and "Schlüssel" both find "Wohnungsschlüssel", without a dictionary.
    """
    stems = [forms[-1] for forms in words if forms[-1].isalpha()]
    starts = [stem[:PART_LETTERS] for stem in stems if len(stem) > PART_LETTERS]
    ends = [_end(stem) for stem in stems if len(stem) >= MIN_COMPOUND_LETTERS]
    return [(part,) for part in starts + ends]


def query_forms(text: str) -> list[Forms]:
    """Return the `term_forms` and their compounds' parts. A word may also be a compound's end."""
    words, has_compounds = term_forms(text), _has_compounds(text)
    if len(words) > FEW_WORDS and not has_compounds:
        return words
    parts = _compound_parts(words) if has_compounds else []
    ends = [(_end(forms[-1]),) if len(forms[-1]) >= PART_LETTERS else () for forms in words]
    return [*(f if end in parts else f + end for f, end in zip(words, ends, strict=True)), *parts]


def terms(text: str) -> list[str]:
    """Return the first of each word's `term_forms`."""
    return [each[0] for each in term_forms(text)]


def indexed_terms(text: str) -> list[str]:
    """Return a memory's `term_forms`, its compounds' parts, and the identifiers in its URLs."""
    words = term_forms(text)
    parts = _compound_parts(words) if _has_compounds(text) else []
    compounds = [c for _, c, _ in _PIECES.findall(fold(text))] if _PATH.search(text) else []
    paths = [steps for steps in map(_STEPS_OF_A_PATH.split, compounds) if len(steps) > 1]
    codes = [_identifier(step) for steps in paths for step in steps if _is_code(step)]
    return [*chain.from_iterable(words + parts), *codes]


def _is_code(compound: str) -> bool:
    return bool(_CODE_SIGN.search(compound)) and not _ORDINARY_NUMBER.fullmatch(compound)


def _identifier(compound: str) -> str:
    # zq-4471 is ZQ4471, but 1.2.3 is not 12.3.
    return IDENTIFIER + _JOINERS.sub("-", _JOINER_BESIDE_A_LETTER.sub("", compound))


def is_bigram(term: str) -> bool:
    """Tell whether a term is a pair of characters from a script without spaces."""
    return bool(_BIGRAM.fullmatch(term))


def _forms(text: str, *, keep_stop_words: bool) -> Iterator[Forms]:
    text = unicodedata.normalize("NFKC", text)
    # Capitals make a stop word a name, such as IT or US, unless the whole text is in capitals.
    is_shouted, unspaced_stops = text.isupper(), _UNSPACED_STOPS[languages.unspaced_language(text)]
    language_in = cache(partial(languages.language_in, text))
    # A lasting cache would keep words of erased memories, and a stemmer is not thread-safe.
    stemmer = cache(lambda language: Stemmer.Stemmer(language, 0).stemWord)
    for run, compound, emoji in _PIECES.findall(text):
        if run:
            for part in [run] if keep_stop_words else unspaced_stops.split(run):
                yield from zip(_SINGLE_CHARACTER_WORD.findall(part))
                yield from zip(map("".join, pairwise(part)))
        elif emoji:
            yield (emoji,)
        else:
            plain = compound.isalpha()
            if not plain and _is_code(code := fold(compound)):
                yield (_identifier(code),)
            for written in [compound] if plain else _JOINERS.split(compound):
                word, script = fold(written), languages.script_of(written)
                language = language_in(script) if script else ""
                is_name = len(word) > 1 and written.isupper() and not is_shouted
                if keep_stop_words or is_name or word not in languages.STOP_WORDS.get(language, ()):
                    term = stem = stemmer(languages.ENGLISH)(BASE_FORMS.get(word, word))
                    if language in languages.STEMMED:
                        stem = fold(stemmer(language)(written.lower())) or term
                    yield (term,) if stem == term else (term, stem)


def speaker(text: str) -> str:
    """Return the speaker's first name in a line such as "Ada Byron: hello", or else ""."""
    label = _SPEAKER.match(text)
    names = terms(label[1]) if label else []
    # Prefer a bigram: a single character is a common surname, or part of another word.
    return next(filter(is_bigram, names), names[0] if names else "")


def is_question(text: str) -> bool:
    return "?" in text or "？" in text


def is_identifier(term: str) -> bool:
    return term.startswith(IDENTIFIER)
