"""Which memories one summary could stand for, and that summary."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from memgov.knowledge.conflicts import open_conflicts
from memgov.memories.expiry import CONVERSATION_IDLE
from memgov.memories.guards import frozen
from memgov.memories.models import Access, Memory, State
from memgov.memories.policy.current import current_policy, is_on
from memgov.memories.visibility import visible_to
from memgov.text import client, llm, tokens
from memgov.text.claims.parser import read
from memgov.text.sentences import HAN
from tenants.actors import Actor

RARELY_USED = 1
UNREAD_FOR = timedelta(days=30)
ALIKE = 0.7
SHORTEST_CONVERSATION = 3
# Characters of the sources of one summary. A longer text is poorly found.
MOST_SUMMED = 1500

# Numbers with their units, names, and negations.
_TELLING = re.compile(
    r"\S*\d\S*(?: \w+)?|(?<=[a-z,] )[A-Z]\w+|\b(?:not|no|never)\b|n['’]t\b|[不没无]", re.ASCII
)
_CHINESE = re.compile(f"[{HAN}]")


def dispensable(actor: Actor) -> QuerySet[Memory]:
    """Rarely used, and tied to nothing. A summary has sources, so it is never summed up again."""
    policy, now, disputed = current_policy(), timezone.now(), open_conflicts(actor)
    read_lately = Access.objects.filter(memory=OuterRef("pk"), at__gt=now - UNREAD_FOR)
    plain = visible_to(actor).filter(
        ~Exists(read_lately),
        state=State.ACTIVE,
        protected=False,
        expires_at=None,
        external_digest=None,
        entity__isnull=True,
        attribute__isnull=True,
        relations__isnull=True,
        sources=None,
        reference_count__lte=RARELY_USED,
        confidence__gte=policy.verify_below,
        created_at__lt=now - timedelta(policy.grace_days),
    )
    free = plain.exclude(frozen()).exclude(spared_until__gt=now)
    return free.exclude(pk__in=disputed.values("older")).exclude(pk__in=disputed.values("newer"))


def _runs(memories: Sequence[Memory]) -> Iterator[list[Memory]]:
    run: list[Memory] = []
    for memory in memories:
        if sum(len(each.content) for each in (*run, memory)) > MOST_SUMMED:
            yield run
            run = []
        run.append(memory)
    yield run


def _near_duplicates(memories: Sequence[Memory]) -> Iterator[list[Memory]]:
    """Each is compared with its group's first, so that a chain of likenesses cannot drift."""
    groups: list[tuple[set[str], list[Memory]]] = []
    for memory in memories:
        terms = set(tokens.terms(memory.content))
        for first, group in groups:
            if terms and len(terms & first) >= ALIKE * len(terms | first):
                group.append(memory)
                break
        else:
            groups.append((terms, [memory]))
    return (run for _, group in groups for run in _runs(group) if len(run) > 1)


def groups_among(memories: Sequence[Memory]) -> list[list[Memory]]:
    """`memories` come oldest first, with their names."""
    busy_since = timezone.now() - CONVERSATION_IDLE
    conversations, alike = defaultdict(list), defaultdict(list)
    for memory in memories:
        # A summary is on no card, and no later statement could supersede a part of it.
        if any(claim.holds or claim.target for claim in read(memory.content).claims):
            continue
        place, talk = (memory.owner, memory.agent_id), memory.conversation
        if talk is None:
            alike[place, frozenset(_TELLING.findall(memory.content))].append(memory)
        elif talk.active_at is None or talk.active_at < busy_since:
            conversations[place, talk.pk].append(memory)
    runs = (run for turns in conversations.values() for run in _runs(turns))
    return [
        *(run for run in runs if len(run) >= SHORTEST_CONVERSATION),
        *(group for each in alike.values() for group in _near_duplicates(each)),
    ]


def summary_of(memories: Sequence[Memory]) -> str:
    """Without a model it is the texts themselves, each once, so that nothing is lost."""
    texts, written = list(dict.fromkeys(memory.content.strip() for memory in memories)), None
    with suppress(client.ModelUnavailableError):
        written = llm.summarise(texts) if is_on() else None
    label = "摘要：" if _CHINESE.search(texts[0]) else "Summary: "
    return label + (written or "\n".join(texts))
