"""Finding what new statements contradict, and settling it where the policy's rule may."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db.models import Max, Q
from django.utils import timezone

from memgov.core.sql import fetch
from memgov.knowledge import settling
from memgov.knowledge.facts import facts_of, in_force
from memgov.knowledge.models import Cause, Conflict, Fact, Outcome, Promotion
from memgov.memories.models import Memory
from memgov.memories.policy.current import current_policy
from memgov.memories.policy.models import ConflictStrategy
from memgov.memories.visibility import owns, unconcealed, with_names
from memgov.text.analysis import Analysis
from memgov.text.claims.claim import Claim, Clash, clash
from tenants.actors import Actor
from tenants.scope import current_keyring, locked_tenant

# A statement is compared with this many of the latest on its topic.
RIVALS = 20
# So many values at once are a series of readings, and not a contradiction.
SERIES = 6
QUESTIONS_FOR_ONE = 3

_SECURITY = re.compile(
    r"\b(?:password|passcode|pin|secret|token|credential|(?:api|ssh|access|private) key|2fa|mfa"
    r"|two-factor|permission|privilege|admin|root access|sudo|security|firewall|encrypt|authori[sz]"
    r"|authenticat|iban|bank account|allerg|medicat|blood type|emergency)(?<!\bpin(?=\w))"
    r"|密码|密钥|令牌|权限|安全|验证|银行卡|过敏|用药|血型|紧急",
    re.IGNORECASE,
)

_IN_FORCE = """
JOIN memories_memory m ON m.id = fact.memory_id
    AND m.state IN ('active', 'demoted', 'queued') AND m.reason <> 'superseded'
    AND NOT EXISTS (SELECT FROM memories_concealment WHERE memory_id = m.id)
"""
_COLUMNS = "fact.topic, fact.stated_at, fact.memory_id, fact.whole, fact.claim"
_STATEMENTS = f"""
WITH fresh AS (
    SELECT {_COLUMNS} FROM knowledge_fact fact {_IN_FORCE}
    WHERE fact.memory_id = ANY(%(ids)s) AND topic IS NOT NULL
)
SELECT * FROM fresh
UNION ALL
SELECT rival.* FROM (SELECT DISTINCT topic FROM fresh) sought CROSS JOIN LATERAL (
    SELECT {_COLUMNS} FROM knowledge_fact fact {_IN_FORCE}
    WHERE fact.topic = sought.topic AND fact.memory_id <> ALL(%(ids)s)
    ORDER BY fact.stated_at DESC LIMIT {RIVALS}
) rival
ORDER BY stated_at DESC, memory_id DESC
"""


class _Statement(NamedTuple):
    at: datetime
    memory_id: UUID
    whole: bool
    claim: Claim


class _Found(NamedTuple):
    older: UUID
    newer: UUID
    gap: timedelta
    sure: bool


def _clashes(statements: list[_Statement], fresh: Collection[UUID]) -> Iterator[_Found]:
    """`statements` share a topic, latest first."""
    for place, older in enumerate(statements):
        for newer in statements[: min(place, RIVALS)]:
            pair = (older.memory_id, newer.memory_id)
            if pair[0] != pair[1] and (pair[0] in fresh or pair[1] in fresh):
                found = clash(older.claim, newer.claim)
                if found == Clash.SURE or (found and len(statements) <= SERIES):
                    yield _Found(*pair, newer.at - older.at, found == Clash.SURE and older.whole)


def _find(ids: Collection[UUID]) -> list[_Found]:
    by_topic = defaultdict(list)
    for topic, *statement, sealed in fetch(_STATEMENTS, {"ids": list(ids)}):
        claim = Claim(**json.loads(current_keyring().decrypt(sealed)))
        by_topic[topic].append(_Statement._make((*statement, claim)))
    return [found for statements in by_topic.values() for found in _clashes(statements, ids)]


def _cause_to_wait(actor: Actor, older: Memory, newer: Memory, found: _Found) -> Cause | None:
    policy, both = current_policy(), (older, newer)
    doubted = newer.confidence < policy.verify_below or newer.is_expired(timezone.now())
    # An agent may not even see what would take the place of its memory.
    foreign = newer.agent_id not in (None, older.agent_id) or not all(owns(actor, m) for m in both)
    causes = {
        Cause.PROTECTED: any(memory.protected or memory.frozen for memory in both),
        Cause.SECURITY: any(_SECURITY.search(f"{m.attribute} {m.content}") for m in both),
        Cause.UNSURE: not found.sure or doubted,
        Cause.ELSEWHERE: foreign or any(memory.external_id for memory in both),
        Cause.STRATEGY: policy.conflict_strategy == ConflictStrategy.CONFIRM,
        Cause.TOO_CLOSE: policy.conflict_strategy == ConflictStrategy.NEWER_WINS
        and found.gap <= timedelta(hours=policy.conflict_gap_hours),
    }
    return next((cause for cause, applies in causes.items() if applies), None)


def check_conflicts(
    *, actor: Actor, ids: Collection[UUID], revised: Collection[UUID] = frozenset()
) -> None:
    """For memories that were just stated. What touches a `revised` one is left to a person."""
    locked_tenant()
    if not ids or not (clashes := _find(set(ids))):
        return
    involved = {side for found in clashes for side in found[:2]}
    memories = with_names(unconcealed()).in_bulk(involved)
    known = {
        frozenset((conflict.older_id, conflict.newer_id)): conflict
        for conflict in Conflict.objects.filter(older__in=involved, newer__in=involved)
    }
    coexist = current_policy().conflict_strategy == ConflictStrategy.COEXIST
    beaten: set[UUID] = set()
    asked: Counter[UUID] = Counter()
    changed: dict[UUID, Conflict] = {}
    for found in clashes:
        pair, older, newer = frozenset(found[:2]), memories[found.older], memories[found.newer]
        conflict = known.get(pair) or Conflict()
        if conflict.outcome or conflict.pk in changed or pair & beaten:
            continue
        cause = _cause_to_wait(actor, older, newer, found)
        cause = cause or (Cause.REVISED if any(side in revised for side in pair) else None)
        if cause or coexist:
            asked[stated := newer.pk if newer.pk in ids else older.pk] += 1
            if asked[stated] > QUESTIONS_FOR_ONE:
                continue
        else:
            beaten.add(older.pk)
        conflict.older, conflict.newer, conflict.cause = older, newer, cause or ""
        conflict.outcome = "" if cause else Outcome.BOTH if coexist else Outcome.NEWER
        known[pair] = changed[conflict.pk] = conflict
    settling.apply_rule(actor=actor, conflicts=list(changed.values()))


def check_restored(*, actor: Actor, ids: Collection[UUID]) -> None:
    """They have not met what was stated while they were away, and no earlier verdict holds."""
    touching = Conflict.objects.filter(Q(older__in=ids) | Q(newer__in=ids))
    touching.filter(in_force("older__"), in_force("newer__")).exclude(
        outcome__in=["", Outcome.BOTH]
    ).delete()
    check_conflicts(actor=actor, ids=ids, revised=ids)


def reread(*, actor: Actor, memory: Memory, analysis: Analysis, changed: Collection[str]) -> None:
    """Replace a memory's facts and check them for conflicts, after an edit of these fields."""
    if not {"content", "entity", "attribute", "relations"}.intersection(changed):
        return
    facts = Fact.objects.filter(memory=memory)
    stated_at = facts.aggregate(at=Max("stated_at"))["at"] or memory.created_at
    facts.delete()
    conflicts = Conflict.objects.filter(Q(older=memory) | Q(newer=memory))
    conflicts.filter(outcome="").delete()
    if "content" in changed:
        stated_at = memory.updated_at
        conflicts.filter(outcome=Outcome.BOTH).delete()
        Promotion.objects.filter(memory=memory).delete()
    if Fact.objects.bulk_create(facts_of(memory, analysis.claims, stated_at)):
        check_conflicts(actor=actor, ids=[memory.pk], revised=[memory.pk])
