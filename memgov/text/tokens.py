"""Split text into the terms that the index stores and a query looks for.

Stored entries depend on this output and carry no version, so a change makes them stop matching.
"""

import unicodedata
from collections.abc import Iterator
from itertools import pairwise

import regex
import Stemmer  # type: ignore[import-not-found]

# Word lists, all in folded form: lower case, no accents.
_ENGLISH = """
a about above after again all also am an and any are aren as at be because been before being below
between both but by can could couldn d did didn do does doesn doing don down during each few for
from further had hadn has hasn have haven having he her here hers herself him himself his how i if
in into is isn it its itself just ll m me might more most must my myself no nor not of off on once
only or other our ours ourselves out over own re s same shall she should shouldn so some such t than
that the their theirs them themselves then there these they this those through to too under until
up us ve very was wasn we were weren what when where which while who whom whose why will with would
wouldn you your yours yourself yourselves
"""
# Only those that are not English words as well.
_EUROPEAN = """
au aux ce cette dans de des du elle en est et il je la le les mon ne nous ou pas qu que quel quelle
qui sur un une vous
auf das dem der ein eine einen er es ich im ist mein meine mit nicht sie und von wie wir wo zu
como cual del di el las los mi para por se su una
"""
STOP_WORDS = frozenset((_ENGLISH + _EUROPEAN).split())

# Particles, pronouns and question words of Chinese and Japanese. Longer ones come first.
UNSPACED_STOP_WORDS = (
    *[
        "为什么",
        "有没有",
        "是不是",
        "是否",
        "请问",
        "如何",
        "哪些",
        "什么",
        "怎么",
        "哪里",
        "哪个",
        "多少",
        "我们",
        "你们",
        "他们",
        "ました",
        "ません",
        "ます",
        "です",
        "でした",
        "ですか",
    ],
    *"的了是在吗呢吧啊和我你他她它这那哪谁をはがの私何",
)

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
    return list(_terms(fold(text), STOP_WORDS))


def terms(text: str) -> list[str]:
    """Return a text's terms in order, with repeats. Stop words stay if there is nothing else."""
    return content_terms(text) or list(_terms(fold(text), frozenset()))


def indexed_terms(text: str) -> list[str]:
    """Return a memory's `terms`, plus the identifiers inside its URLs and file names."""
    compounds = [c for _, c, _ in _PIECES.findall(fold(text))] if _PATH.search(text) else []
    paths = [steps for steps in map(_STEPS_OF_A_PATH.split, compounds) if len(steps) > 1]
    return terms(text) + [_identifier(step) for steps in paths for step in steps if _is_code(step)]


def _is_code(compound: str) -> bool:
    return bool(_CODE_SIGN.search(compound)) and not _ORDINARY_NUMBER.fullmatch(compound)


def _identifier(compound: str) -> str:
    # zq-4471 is ZQ4471, but 1.2.3 is not 12.3.
    return IDENTIFIER + _JOINERS.sub("-", _JOINER_BESIDE_A_LETTER.sub("", compound))


def is_bigram(term: str) -> bool:
    """Tell whether a term is a pair of characters from a script without spaces."""
    return bool(_BIGRAM.fullmatch(term))


def _terms(folded: str, stop_words: frozenset[str]) -> Iterator[str]:
    # A cache would keep words of erased memories, and a stemmer is not thread-safe.
    stem = Stemmer.Stemmer("english", 0).stemWord
    for run, compound, emoji in _PIECES.findall(folded):
        if run:
            for part in _UNSPACED_STOPS.split(run) if stop_words else [run]:
                yield from _SINGLE_CHARACTER_WORD.findall(part)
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
    """Return the speaker's first name in a line such as "Ada Byron: hello", or else ""."""
    label = _SPEAKER.match(text)
    names = terms(label[1]) if label else []
    # Prefer a bigram: a single character is a common surname, or part of another word.
    return next(filter(is_bigram, names), names[0] if names else "")


def is_question(text: str) -> bool:
    return "?" in text or "？" in text


def is_identifier(term: str) -> bool:
    return term.startswith(IDENTIFIER)
