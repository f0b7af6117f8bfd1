"""Telling text that the rules cannot read from English or Chinese that says nothing."""

import re

from memgov.text.languages import SHARED_WORDS
from memgov.text.rating.english_features import EMPTY_WORDS
from memgov.text.sentences import HAN

_ANY_WORD = re.compile(r"[^\W\d_]+(?:'[a-z]+)?")
_HAN = re.compile(f"[{HAN}]")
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
