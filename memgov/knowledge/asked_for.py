"""Decides which secrets a query asks for. Being found is not enough to show one."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from uuid import UUID

from memgov.knowledge.topics import Topic, doubtful_values, labelled, secrets_of
from memgov.memories.models import Memory
from memgov.search.query import Explanation, Hit
from memgov.text import heads, tokens
from memgov.text.confidential import CODES, DOUBTFUL, NUMBERS, PASSWORDS, kinds_asked_for
from memgov.text.extraction.segments import clause_spans
from memgov.text.secrets import PASSWORD_LABEL

# The numbers of a memory that is not read yet are shown from this similarity to the query.
UNREAD_ASKED_FROM = 0.55
MAX_LABEL_TERMS = 2

_REQUEST_WORDS = (
    f"{tokens.REMINDER_WORDS} need give show know get please pls current answer again login"
    " quel est mon le cuál es mi la qual é minha wie lautet ist mein das какой мой"
)
_CHINESE_REQUEST_WORDS = re.compile("什么|多少|告诉|请问|来着|忘了|[我的是啥]")
# In many countries one number serves as both.
_OTHERWISE = {"tax": "national", "national": "tax", "health": "national"}
_NAMED = Explanation(words=0, meaning=0, identifier=1, neighbours=0, factors={}, score=1)

# For each memory, the kinds of secret to show.
Shown = dict[UUID, set[str]]


@cache
def _request_terms() -> frozenset[str]:
    return frozenset(tokens.terms(_REQUEST_WORDS))


def _other_terms(text: str) -> set[str]:
    """Return the terms that say which password or number a text is about."""
    rest = _CHINESE_REQUEST_WORDS.sub(" ", PASSWORD_LABEL.sub(" ", text))
    return set(tokens.content_terms(rest.replace("-", ""))) - _request_terms()


def _asks(query: str) -> bool:
    """Tell a question from a remark. People often leave out the question mark."""
    return tokens.is_question(query) or heads.predict(query).kind is heads.Kind.QUESTION


def _best_of_a_kind(kind: str, wanted: set[str], memories: Collection[Memory]) -> Iterator[Memory]:
    """Choose among the memories with one kind of secret: the gate's code is not the safe's."""
    shared = {
        memory: len(wanted & _other_terms(f"{memory.entity} {labelled(memory)}"))
        for memory in memories
        if any(span.kind == kind for span in secrets_of(memory))
    }
    best = max(shared.values(), default=0)
    # People have many passwords and many numbers of membership, but few of the other kinds.
    if best or not wanted or kind not in ("password", "member"):
        least = best if kind in ("password", "member", *CODES) else 0
        yield from (memory for memory, count in shared.items() if count >= least)


def _named_kinds(question: str, memory: Memory) -> set[str]:
    """Return the kinds of the secrets whose clause the question repeats: "what's our zip code?"."""
    asked = set(tokens.content_terms(question)) - _request_terms()
    text, kinds = memory.content, set()
    for start, end in clause_spans(text):
        for span in (each for each in secrets_of(memory) if start <= each.start < end):
            label = set(tokens.content_terms(f"{text[start : span.start]} {text[span.end : end]}"))
            if asked and asked == label - _request_terms():
                kinds.add(span.kind)
    return kinds


def secrets_asked_for(question: str, hits: Sequence[Hit], others: Sequence[Memory]) -> Shown:
    """Choose the secrets to show, among those of the hits and of some other memories."""
    memories = {*others, *(hit.memory for hit in hits if secrets_of(hit.memory))}
    unread = [hit for hit in hits if not hit.memory.topics]
    shown: Shown = {
        hit.memory.pk: {*NUMBERS} for hit in unread if hit.similarity >= UNREAD_ASKED_FROM
    }
    if memories and question:
        shown |= _secrets_of_kinds(question, memories)
    # Most of these are harmless, so for them it is enough to be found.
    for hit in (each for each in hits if doubtful_values(each.memory)):
        shown.setdefault(hit.memory.pk, set()).add(DOUBTFUL)
    return shown


def _has_only_a_secret(memory: Memory) -> bool:
    """Also count "my locker code is …", whose label the word head may take for another fact."""
    if Topic.ONLY_CONFIDENTIAL.label in memory.topics:
        return True
    stands = not {Topic.SAFETY.label, Topic.RULE.label}.isdisjoint(memory.topics)
    text, spans = memory.content, secrets_of(memory)
    rest = f"{text[: spans[0].start]} {text[spans[0].end :]}" if spans else text
    return not stands and len(_other_terms(rest)) <= MAX_LABEL_TERMS


def _similar_to(kinds: set[str]) -> set[str]:
    """Return the kinds that the heads often confuse with these."""
    return {kind for group in (NUMBERS, CODES + PASSWORDS) if kinds & {*group} for kind in group}


def _secrets_of_kinds(question: str, memories: Collection[Memory]) -> Shown:
    shown: Shown = {}
    wanted, kinds = _other_terms(question), kinds_asked_for(question)
    if kinds & {*PASSWORDS} and not (PASSWORD_LABEL.search(question) or _asks(question)):
        kinds -= {*PASSWORDS}
    stored = {span.kind for memory in memories for span in secrets_of(memory)}
    for kind in (each if each in stored else _OTHERWISE.get(each, each) for each in kinds):
        for memory in _best_of_a_kind(kind, wanted, memories):
            shown.setdefault(memory.pk, set()).add(kind)
    # The head does not know every kind of number, but a query may use the memory's own words.
    for memory in memories:
        is_asked = kinds or _has_only_a_secret(memory)
        if is_asked and wanted and wanted <= _other_terms(labelled(memory)):
            shown.setdefault(memory.pk, _similar_to(kinds) or {*NUMBERS, *CODES})
        elif (named := _named_kinds(question, memory)) and _asks(question):
            shown.setdefault(memory.pk, named)
    if not shown and (similar := _similar_to(kinds - {*NUMBERS})):
        for memory in (each for each in memories if wanted & _other_terms(labelled(each))):
            if len(held := secrets_of(memory)) == 1 and held[0].kind in similar:
                shown[memory.pk] = {held[0].kind}
    return shown


def with_secrets(hits: Sequence[Hit], others: Sequence[Memory], shown: Shown) -> list[Hit]:
    """Put the memories whose secrets are shown first, and drop those with nothing else to say."""
    found = {hit.memory for hit in hits}
    missed = [Hit(each, 1, _NAMED) for each in others if each.pk in shown and each not in found]
    asked = [hit for hit in (*hits, *missed) if hit.memory.pk in shown and secrets_of(hit.memory)]
    only = Topic.ONLY_CONFIDENTIAL.label
    return asked + [hit for hit in hits if hit not in asked and only not in hit.memory.topics]
