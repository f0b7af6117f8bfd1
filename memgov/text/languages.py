"""Detects which language a text is in, and whether the built-in rules can read it."""

import re
from functools import cache

from memgov.text.rating.english import ENGLISH
from memgov.text.rating.english_features import EMPTY_WORDS
from memgov.text.rating.patterns import Language
from memgov.text.sentences import HAN, Sentence, clause_starts, normalize, sentences, split_label

# Reads a memory into sentences, each with the languages whose patterns apply to it.


@cache
def chinese() -> Language:
    """Its patterns take a quarter of a second to compile, which most commands can do without."""
    from memgov.text.rating.chinese import CHINESE

    return CHINESE


def languages_of(sentence: Sentence) -> tuple[Language, ...]:
    return (chinese(), ENGLISH) if sentence.is_chinese else (ENGLISH,)


def spoken_sentences(text: str) -> list[Sentence]:
    """The sentences without the speaker's label."""
    return sentences(split_label(normalize(text))[1])


def labelled_sentences(text: str) -> list[Sentence]:
    """As `spoken_sentences`, and the first once more with its label.

    What looks like a speaker may be a heading that matters: "Allergies: latex".
    """
    label, body = split_label(normalize(text))
    found = sentences(body)
    return [*sentences(label + found[0].written), *found] if label and found else found


def is_question(sentence: Sentence) -> bool:
    last_clause = sentence.lower[clause_starts(sentence.lower)[-1] :]
    return "?" in last_clause[-3:] or any(
        language.question.search(last_clause) for language in languages_of(sentence)
    )


# Whether the rater can read a text. If it cannot, a low rating says nothing about the text.

# English words that other languages have too, so that they do not show a text to be English.
SHARED_WORDS = frozenset(
    re.findall(
        r"\S+",
        """a after all also am an are as at back be been best but by can cool do even for fun get go
        had haha has have he her here hey hi i if in into is just kind let life lol lot made make me
        more most my no not of oh ok okay on one or over say see so super take than them these
        time to us very want was we were will wow""",
    )
)
_HAN = re.compile(f"[{HAN}]")
_WORD = re.compile(rf"[^\W\d_{HAN}]+(?:'[a-z]+)?")
_CLAUSE_END = re.compile(rf"[{HAN}\n。、,;:!?()\"“”—]|\.(?!\w)")
_PHRASE = re.compile(r"[a-z] [a-z]")
_INFLECTED = re.compile(r"[a-z]{4}(?:ed|ing|ly)\b")
_ENGLISH_PATTERNS = (*ENGLISH.features.values(), ENGLISH.task, ENGLISH.environment)
# Fewer words than this show no language: they may be a name, or an item of a list.
_MIN_CLAUSE = 3


def _is_simplified_chinese(text: str) -> bool:
    """The Chinese rules know no traditional or Japanese characters, and nor does GB 2312."""
    characters = "".join(_HAN.findall(text))
    return len(characters.encode("gb2312", "ignore")) == 2 * len(characters)


def _is_english(text: str, *, words_per_hint: int) -> bool:
    words = _WORD.findall(lower := text.lower())
    known = [word for word in words if word in EMPTY_WORDS]
    if len(known) == len(words):
        return True
    # "I miei figli" is Italian.
    sure = sum(word not in SHARED_WORDS for word in known)
    sure += text.lstrip().startswith("I ") and len(known) > 1
    if not sure:
        matches = (match[0] for pattern in _ENGLISH_PATTERNS for match in pattern.finditer(lower))
        sure = any(map(_PHRASE.search, matches)) or len(set(known)) > 3
        sure |= len(set(known)) > 1 and bool(_INFLECTED.search(lower))
    return bool(sure) and words_per_hint * (len(known) + sure) >= len(words)


def _may_be_english(clause: str) -> bool:
    """A weaker test, for one clause of a text that is otherwise English or Chinese."""
    words = _WORD.findall(clause)
    known = sum(word.lower() in EMPTY_WORDS for word in words)
    is_name = all(word[0].isupper() for word in words)
    if len(words) < _MIN_CLAUSE or is_name or 2 * known >= len(words):
        return True
    is_inflected = bool(known and _INFLECTED.search(clause))
    return is_inflected or _is_english(clause, words_per_hint=len(words))


def rater_can_read(text: str) -> bool:
    """Say whether all of a text is English or simplified Chinese. In doubt, the answer is no."""
    text = normalize(text)
    if not all(map(str.isascii, _WORD.findall(text))) or not _is_simplified_chinese(text):
        return False
    # The speaker in "Ana: hello" shows no language, but "Insulina: +10" has no other word.
    body = split_label(text)[1]
    body = body if _WORD.search(body) or _HAN.search(body) else text
    if not (_HAN.search(body) or _is_english(body, words_per_hint=3)):
        return False
    return all(map(_may_be_english, _CLAUSE_END.split(body)))


# Telling text that the rules cannot read from English or Chinese that says nothing.

_ANY_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")

_KANA_OR_HANGUL = re.compile("[\u3041-\u3096\u30a1-\u30fa\uac00-\ud7a3]")
_CODE = re.compile(r"[{}=\\]|\w\(|</|://")


def is_in_another_language(text: str) -> bool:
    """In doubt it says yes: to keep some chatter is better than to lose an allergy."""
    if _HAN.search(text):
        return bool(_KANA_OR_HANGUL.search(text))
    words = _ANY_WORD.findall(text.lower())
    known = [word for word in words if word in EMPTY_WORDS]
    # A lone "Hmm" shows no language. Some scripts have no spaces, though.
    is_too_short = len(words) < 2 and all(map(str.isascii, words))
    if is_too_short or len(known) == len(words) or _CODE.search(text):
        return False
    # "I miei figli" is Italian.
    is_first_person = text.startswith("I ") and len(known) > 1
    sure = sum(word not in SHARED_WORDS for word in known) + is_first_person
    return not sure or 2 * (len(known) + sure) < len(words)
