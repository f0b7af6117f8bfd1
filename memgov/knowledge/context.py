"""Build the context for an agent's prompt: one text within a budget of tokens."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from uuid import UUID

from django.utils import timezone

from memgov.knowledge.conflicts import open_among
from memgov.knowledge.expansion import expand_hits
from memgov.knowledge.facts import current_memories, entity_id
from memgov.knowledge.graph import facts_about
from memgov.knowledge.models import Conflict, Fact
from memgov.memories.models import Memory, State, TtlClass
from memgov.memories.policy.models import current_policy
from memgov.memories.usage import record_recall
from memgov.memories.visibility import check_subject, in_state, with_names
from memgov.search.filters import Owners
from memgov.search.pipeline import search
from memgov.search.query import SearchQuery
from memgov.text import tokens
from memgov.text.secrets import PASSWORD_LABEL, Span, credential_spans, mask_spans, password_spans
from tenants.actors import Actor
from tenants.scope import tenant_scope

MAX_MATCHES = 20
MAX_KNOWLEDGE = 200
TOP_MATCHES = 3
MAX_FACTS_PER_CARD = 15
MAX_OFTEN_USED = 10
MIN_USES_FOR_OFTEN = 2

_REQUEST_WORDS = frozenset(
    tokens.terms(
        f"{tokens.REMINDER_WORDS} need give show know get please current"
        " quel est mon le cuál es mi la qual é minha wie lautet ist mein das какой мой"
    )
)
_CHINESE_REQUEST_WORDS = re.compile("什么|多少|告诉|请问|来着|忘了|[我的是啥]")
_PIECE = re.compile(r"[A-Za-z]{1,4}|\d{1,2}|\S|\n")


class Section(StrEnum):
    KNOWLEDGE = "Knowledge"
    CARDS = "Facts"
    BUFFER = "This conversation"
    OFTEN_USED = "Often used"
    MATCHES = "Best matches"


@dataclass(frozen=True)
class Context:
    text: str
    tokens: int
    recall_id: UUID
    memories: Sequence[Memory]
    conflicts: Sequence[Conflict]


def estimate_tokens(text: str) -> int:
    """Estimate a text's tokens. It errs high, since models differ and an overrun is worse."""
    wide = (len(text.encode()) - len(text)) / 4
    return math.ceil(max(len(_PIECE.findall(text)) + wide, len(text) / 4))


def _gather(
    actor: Actor, owners: Owners, matches: Sequence[Memory]
) -> list[tuple[Section, Sequence[Memory]]]:
    """Collect each section's memories, in the order in which they get their share of the budget."""
    current = with_names(current_memories(actor)).filter(owners.condition)
    knowledge = current.filter(promotion__approved=True).order_by("-reference_count", "id")

    policy, now = current_policy(), timezone.now()
    active = current.filter(in_state(State.ACTIVE, now), confidence__gte=policy.min_confidence)
    buffer = active.filter(ttl_class=TtlClass.EPHEMERAL, conversation=owners.conversation_id)
    permanent = active.exclude(ttl_class=TtlClass.EPHEMERAL)
    often = permanent.filter(reference_count__gte=MIN_USES_FOR_OFTEN).order_by(
        "-reference_count", "id"
    )

    named = Fact.objects.filter(memory__in=matches[:TOP_MATCHES]).values_list("entity", flat=True)
    entities = {*named, *([entity_id(owners.subject_id)] if owners.subject_id else [])}
    ids = list(
        dict.fromkeys(f.memory_id for f in facts_about(actor, entities, each=MAX_FACTS_PER_CARD))
    )
    on_cards = permanent.in_bulk(ids)
    return [
        (Section.KNOWLEDGE, list(knowledge[:MAX_KNOWLEDGE])),
        (Section.MATCHES, matches[:TOP_MATCHES]),
        (Section.BUFFER, list(buffer.order_by("-turn")[: policy.buffer_size])),
        (Section.MATCHES, matches[TOP_MATCHES:]),
        (Section.CARDS, [on_cards[pk] for pk in ids if pk in on_cards]),
        (Section.OFTEN_USED, list(often[:MAX_OFTEN_USED])),
    ]


def _other_terms(text: str) -> set[str]:
    """Return the terms that say which password a text is about."""
    rest = _CHINESE_REQUEST_WORDS.sub(" ", PASSWORD_LABEL.sub(" ", text))
    return set(tokens.terms(rest.replace("-", ""))) - _REQUEST_WORDS


def _passwords_asked_for(query: str, matches: Sequence[Memory]) -> set[UUID]:
    """Choose the matches whose password the query asks for: the Wi-Fi's is not the bank's."""
    if not PASSWORD_LABEL.search(query):
        return set()
    wanted = _other_terms(query)
    shared = {
        memory.pk: len(wanted & _other_terms(f"{memory.entity} {memory.content}"))
        for memory in matches
        if any(password_spans(_labelled(memory)))
    }
    best = max(shared.values(), default=0)
    return {pk for pk, count in shared.items() if count == best and (count or not wanted)}


def _labelled(memory: Memory) -> str:
    """Prefix the content with its attribute, which may be all that marks it as a secret."""
    return f"{memory.attribute}: {memory.content}" if memory.attribute else memory.content


def _without_secrets(memory: Memory, *, with_password: bool) -> str:
    """Return the content with credentials masked, and passwords too unless one is asked for."""
    text = _labelled(memory)
    spans = [*credential_spans(text), *(() if with_password else password_spans(text))]
    offset = len(text) - len(memory.content)
    in_content = (Span(max(0, a - offset), b - offset, kind) for a, b, kind in spans if b > offset)
    return mask_spans(memory.content, in_content)


def _line(memory: Memory, content: str, disputed: bool) -> str:
    """Format a memory as one line of the context, with any warnings."""
    now = timezone.now()
    marks = {
        "uncertain": disputed or memory.is_uncertain(current_policy(), now),
        "disputed": disputed,
        "expired": memory.is_expired(now) and not memory.protected,
    }
    marked = ", ".join(mark for mark, applies in marks.items() if applies)
    # One line each, so that no memory can pass for a heading or for another memory.
    text = " ".join(content.split())
    return f"- ({marked}) {text}\n" if marked else f"- {text}\n"


def build_context(
    *,
    actor: Actor,
    subject: str | None,
    conversation: str | None,
    query: str,
    max_tokens: int,
    mask: Callable[[str], str],
) -> Context:
    """Assemble the context and record the recall.

    A memory is included whole or not at all, and only those included count as accessed.
    """
    with tenant_scope(actor.tenant):
        check_subject(actor, subject)
        search_query = SearchQuery(
            text=query, subject=subject, conversation=conversation, limit=MAX_MATCHES
        )
        owners, matches = Owners.named_in(search_query), []
        if query.strip():
            matches = search(
                actor=actor, query=search_query, expand=expand_hits, record=False
            ).memories
        gathered = _gather(actor, owners, matches)
        conflicts = open_among(actor, {m.pk for _, memories in gathered for m in memories})
        disputed = {side for c in conflicts for side in (c.older_id, c.newer_id)}

        revealed = _passwords_asked_for(query, matches)
        lines: dict[Section, dict[Memory, str]] = {section: {} for section in Section}
        taken: dict[UUID, Memory] = {}
        left = max_tokens
        for section, memories in gathered:
            for memory in (m for m in memories if m.pk not in taken):
                content = mask(_without_secrets(memory, with_password=memory.pk in revealed))
                if memory.speaker:
                    content = f"{mask(memory.speaker)}: {content}"
                line = _line(memory, content, memory.pk in disputed)
                cost = estimate_tokens(line if lines[section] else f"## {section}\n{line}\n")
                if cost <= left:
                    lines[section][memory], taken[memory.pk] = line, memory
                    left -= cost
        lines[Section.BUFFER] = dict(reversed(lines[Section.BUFFER].items()))
        text = "\n".join(
            f"## {s}\n{''.join(section_lines.values())}"
            for s, section_lines in lines.items()
            if section_lines
        )
        included = [memory for section_lines in lines.values() for memory in section_lines]
        ids, now = [memory.pk for memory in included], timezone.now()
        recall_id = record_recall(actor=actor, subject_id=owners.subject_id, memory_ids=ids, at=now)
        return Context(
            text=text.rstrip(),
            tokens=max_tokens - left,
            recall_id=recall_id,
            memories=included,
            conflicts=[c for c in conflicts if c.older_id in taken or c.newer_id in taken],
        )
