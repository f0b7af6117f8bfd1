"""Decides whose passwords and numbers a query asks for. Being found is not enough to show them."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from uuid import UUID

from memgov.knowledge.topics import Topic, labelled
from memgov.memories.models import Memory
from memgov.search.embedding import Vectors
from memgov.search.embedding.vectors import encode
from memgov.search.models import EmbeddingModel
from memgov.search.query import Hit, ParsedQuery
from memgov.text import tokens
from memgov.text.secrets import PASSWORD_LABEL, password_spans

# A confidential memory must be this similar to the query, or less if they also share a word.
ASKED_FROM = 0.45
ASKED_WITH_WORDS_FROM = 0.25
# Below this similarity, it must also be within the margin of the most similar match.
SURELY_ASKED_FROM = 0.55
ASKED_MARGIN = 0.15

# Any question about a number resembles any number. So a confidential one must be closer to the
# query than all of these are. Other languages than English resemble each other, hence the Spanish.
EVERYDAY_NUMBERS = [
    *(f"My {kind} number is 48213" for kind in ("phone", "flight", "order", "house", "favourite")),
    *(f"My {kind} code is 48213" for kind in ("postal", "discount")),
    *(f"Mi número de {kind} es 48213" for kind in ("teléfono", "vuelo", "pedido", "casa")),
    "Mi código postal es 48213",
]
EVERYDAY_MARGIN = 0.02

_REQUEST_WORDS = frozenset(
    tokens.terms(
        f"{tokens.REMINDER_WORDS} need give show know get please current answer"
        " quel est mon le cuál es mi la qual é minha wie lautet ist mein das какой мой"
    )
)
_CHINESE_REQUEST_WORDS = re.compile("什么|多少|告诉|请问|来着|忘了|[我的是啥]")


def _other_terms(text: str) -> set[str]:
    """Return the terms that say which password or number a text is about."""
    rest = _CHINESE_REQUEST_WORDS.sub(" ", PASSWORD_LABEL.sub(" ", text))
    return set(tokens.content_terms(rest.replace("-", ""))) - _REQUEST_WORDS


def _labels(text: str) -> set[str]:
    return {label[0].casefold() for label in PASSWORD_LABEL.finditer(text)}


def _gives_a_password(memory: Memory) -> bool:
    text, is_confidential = labelled(memory), Topic.CONFIDENTIAL.label in memory.topics
    return any(password_spans(text)) or (is_confidential and bool(_labels(text)))


def passwords_asked_for(query: str, matches: Sequence[Memory]) -> set[UUID]:
    """Choose the matches whose password the query asks for: the Wi-Fi's is not the bank's."""
    if not (labels := _labels(query)):
        return set()
    wanted = _other_terms(query)
    # Between equals, a question about a PIN is not about a password.
    shared = {
        memory.pk: (
            len(wanted & _other_terms(f"{memory.entity} {memory.content}")),
            bool(labels & _labels(labelled(memory))),
        )
        for memory in matches
        if _gives_a_password(memory)
    }
    best = max(shared.values(), default=None)
    return {pk for pk, fit in shared.items() if fit == best and (fit[0] or not wanted)}


@cache
def _everyday_vectors(name: str, center: bytes, dimensions: int) -> Vectors:
    return encode(EmbeddingModel(name=name, center=center, dimensions=dimensions), EVERYDAY_NUMBERS)


def _may_be_confidential(memory: Memory) -> bool:
    # Without topics it is unread.
    return not memory.topics or Topic.CONFIDENTIAL.label in memory.topics


def _is_about_an_everyday_number(parsed: ParsedQuery, hit: Hit) -> bool:
    model = parsed.model
    everyday = _everyday_vectors(model.name, bytes(model.center), model.dimensions)
    return hit.similarity < float((parsed.literal_vectors @ everyday.T).max()) + EVERYDAY_MARGIN


def numbers_asked_for(parsed: ParsedQuery, hits: Sequence[Hit]) -> Iterator[UUID]:
    """Yield the matches that the query is about, whose numbers may be shown."""
    similarities = [max(0.0, hit.similarity) for hit in hits]
    near_best = min(SURELY_ASKED_FROM, max(similarities, default=0) - ASKED_MARGIN)
    guarded = {hit.memory for hit in hits if _may_be_confidential(hit.memory)}
    wanted = _other_terms(parsed.question) if guarded else set()
    named = {memory for memory in guarded if wanted and wanted <= _other_terms(labelled(memory))}
    for hit, similarity in zip(hits, similarities, strict=True):
        why = hit.explanation
        is_close = similarity >= max(near_best, ASKED_WITH_WORDS_FROM if why.words else ASKED_FROM)
        if is_close and hit.memory in guarded and hit.memory not in named:
            # Beside the number that the query names, only the same in other words is wanted.
            is_another = named and similarity < SURELY_ASKED_FROM
            is_close = not (is_another or _is_about_an_everyday_number(parsed, hit))
        # Where the model cannot read the script, the words must do.
        if why.identifier or is_close or (why.words and not similarity):
            yield hit.memory.pk
