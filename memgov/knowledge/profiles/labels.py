"""Names each cluster of memories by the rare words that its texts share."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cache

import regex
import Stemmer  # type: ignore[import-not-found]

from memgov.text import languages, tokens
from memgov.text.encoder import encoder
from memgov.text.sentences import split_label

MAX_WORDS = 3
MAX_CHARACTERS_READ = 300
# In units of negative log probability. Words below the first are common in any talk.
COMMON = 9.5
RARE = 13.0
# A further word needs this share of the first one's score.
MIN_SHARE_OF_BEST = 0.4

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}"
# Whole words only, so that no part of an address or a code gets into a label.
_RUN = regex.compile(
    rf"([{_UNSPACED}]+)|(?<![\w@/'’.-])([[\p{{L}}\p{{M}}]--[{_UNSPACED}]]{{2,24}})(?![\w@]|\.\w)",
    regex.V1,
)
_STOP_WORDS = frozenset().union(*languages.STOP_WORDS.values())
# No pronouns: their characters are also parts of words, as in 吉他.
_UNSPACED_STOPS = regex.compile(r"\p{Hiragana}|[的了是在吗呢吧啊我]")


def _words(text: str) -> Iterator[str]:
    for place, (run, word) in enumerate(_RUN.findall(split_label(text[:MAX_CHARACTERS_READ])[1])):
        if run:
            # Without spaces, any few characters may be a word. The texts share only real ones.
            for part in _UNSPACED_STOPS.split(run):
                for size in range(2, 7):
                    yield from (part[at : at + size] for at in range(len(part) - size + 1))
        elif (folded := tokens.fold(word)) not in _STOP_WORDS and not _is_past(folded):
            yield word.lower() if place == 0 and word.istitle() else word


def _is_past(word: str) -> bool:
    """Tell whether it is an English verb's past form, which says what was done, not about what."""
    return word in tokens.BASE_FORMS or (word.endswith("ed") and not word.endswith("eed"))


def labels_for(clusters: Sequence[Sequence[str]]) -> list[str]:
    """Return a label for each list of texts. It is empty if they share no telling word."""
    stem = cache(Stemmer.Stemmer(languages.ENGLISH, 0).stemWord)
    counts, spellings = [], []
    for texts in clusters:
        stemmed = [{stem(tokens.fold(word)): word for word in _words(text)} for text in texts]
        counts.append(Counter(term for words in stemmed for term in words))
        spellings.append(Counter(pair for words in stemmed for pair in words.items()))
    shared = Counter(term for each in counts for term, count in each.items() if count > 1)

    labels = []
    for own, written in zip(counts, spellings, strict=True):
        # The commonest spelling comes last, and stays.
        words = dict(pair for pair, _ in reversed(written.most_common()))
        # A word of many clusters, such as the person's name, tells none of them apart.
        scores = {
            words[term]: count * _rarity(words[term]) / shared[term] ** 2
            for term, count in own.items()
            if count > 1
        }
        labels.append(", ".join(_best(scores)))
    return labels


def _best(scores: Mapping[str, float]) -> list[str]:
    """Choose the highest scoring words, and of a word and a part of it only one."""
    best: list[str] = []
    needed = MIN_SHARE_OF_BEST * max([0, *scores.values()])
    for word in sorted(scores, key=lambda each: (-scores[each], -len(each))):
        if scores[word] > needed and not any(
            _overlaps(word, other, scores) or _overlaps(other, word, scores) for other in best
        ):
            best.append(word)
            if len(best) == MAX_WORDS:
                break
    return best


def _overlaps(first: str, second: str, shared: Container[str]) -> bool:
    """Tell whether a word is part of another, or runs into it in the texts, as 阳台 into 台种."""
    return first in second or any(
        first.endswith(second[:size]) and first + second[size:] in shared
        for size in range(1, len(second))
    )


def _rarity(word: str) -> float:
    return min(encoder().surprisal(word), encoder().surprisal(word.lower()), RARE) - COMMON
