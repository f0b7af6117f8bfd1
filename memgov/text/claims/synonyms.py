"""Whether two wordings of a statement differ only in true synonyms.

The reader gives one claim for "was found in" and "was fixed in", which is right for a card and too
coarse for a merge. So a merge also compares the words, and any word not listed here counts.
"""

import re
from collections import Counter

from memgov.text.claims.vocabulary import CONTRACTIONS, THIRD_PERSON
from memgov.text.sentences import HAN, tidy

# Each applies to a lower-case text, in this order.
_SYNONYMS = [
    (re.compile(pattern), usual)
    for pattern, usual in (
        (r"^(?:the )?user\b|^(?:i|my)\b", ""),
        (r"\bdoes\b", "do"),
        (r"\b(?:am|are|is)\b", "is"),
        (r"\ban\b", "a"),
        (r"\b(?<!not )really\b|\b(?:currently|now)\b", ""),
        (r"\benjoys?\b", "like"),
        (r"\bdislikes?\b", "do not like"),
        (r"\bis (?:based|living) in\b", "live in"),
        (r"\b(?:works?|is working) (?:at|for)\b|\bis employed by\b", "work at"),
        (r"\brelocated\b", "moved"),
        (r"\bis (?:deployed|hosted) on\b", "run on"),
        (r"\bis (?:called|named)\b", "name is"),
        (r"\bis (own|maintain)ed by\b", r"\1"),
        (r"\bboss\b", "manager"),
        (r"\be-?mail(?: address)?\b", "email"),
        (r"\bphone number\b", "phone"),
        (r"\btimezone\b", "time zone"),
        (r"\b(favo|colo)u(rite|r)\b", r"\1\2"),
        ("^(?:用户|我(?!们))的?|现在|目前", ""),
        ("(?<!不)(?:很|非常|特别)(?=喜欢|爱)", ""),
        ("爱(?=[吃喝])", "喜欢"),
        ("讨厌", "不喜欢"),
        ("居住在", "住在"),
        ("使用", "用"),
        ("依赖于", "依赖"),
        ("(?:上班|任职|就职)(?=\\W*$)", "工作"),
        ("(?<=是)我的", ""),
    )
]
_WORD = re.compile(rf"[{HAN}]|[^\W{HAN}]+")


def _words(text: str) -> Counter[str]:
    for pattern, full in CONTRACTIONS:
        text = pattern.sub(full, text)
    text = text.lower()
    for pattern, usual in _SYNONYMS:
        text = pattern.sub(usual, text)
    return Counter(THIRD_PERSON.get(word, word) for word in _WORD.findall(text))


def is_rewording(first: str, second: str) -> bool:
    """Say whether two texts with the same claim differ only in synonyms and word order."""
    texts = tidy(first), tidy(second)
    one, other = map(_words, texts)
    # "The cache is full" and "Cache is full".
    optional = {"the"} if any(text.lower().startswith("the ") for text in texts) else set()
    return optional.issuperset((one - other) + (other - one))
