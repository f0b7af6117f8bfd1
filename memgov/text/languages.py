"""Whether the rater can read a text. If it cannot, a low rating says nothing about the text."""

import re

from memgov.text.rating.english_english import ENGLISH
from memgov.text.rating.english_features import EMPTY_WORDS
from memgov.text.sentences import HAN, split_label, tidy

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
_ENGLISH_PATTERNS = (*ENGLISH.signs.values(), ENGLISH.task, ENGLISH.environment)
# Fewer words than this show no language: they may be a name, or an item of a list.
_SHORTEST_CLAUSE = 3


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
    if len(words) < _SHORTEST_CLAUSE or is_name or 2 * known >= len(words):
        return True
    is_inflected = bool(known and _INFLECTED.search(clause))
    return is_inflected or _is_english(clause, words_per_hint=len(words))


def rater_can_read(text: str) -> bool:
    """Say whether all of a text is English or simplified Chinese. In doubt, the answer is no."""
    text = tidy(text)
    if not all(map(str.isascii, _WORD.findall(text))) or not _is_simplified_chinese(text):
        return False
    # The speaker in "Ana: hello" shows no language, but "Insulina: +10" has no other word.
    body = split_label(text)[1]
    body = body if _WORD.search(body) or _HAN.search(body) else text
    if not (_HAN.search(body) or _is_english(body, words_per_hint=3)):
        return False
    return all(map(_may_be_english, _CLAUSE_END.split(body)))
