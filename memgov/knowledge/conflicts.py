"""Detects contradictions between memories, lists them, and resolves them by rule or decision."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db.models import Max, Q, QuerySet
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from memgov.audit.trail import Entry, record_all, save_note
from memgov.core import binary_sql
from memgov.core.errors import ConflictError, InvalidError, NotFoundError
from memgov.core.sql import fetch
from memgov.knowledge.facts import about_the_same, current_facts, current_memories, facts_of
from memgov.knowledge.models import Cause, Conflict, Fact, Outcome, Promotion
from memgov.knowledge.similar import Match, Text, save_vectors
from memgov.knowledge.succession import end_validity
from memgov.memories.bulk import save_fields
from memgov.memories.lookups import refresh_lookups
from memgov.memories.models import DORMANT, Memory, Reason, State
from memgov.memories.policy.models import ConflictStrategy, current_policy
from memgov.memories.transitions import move
from memgov.memories.visibility import (
    check_changeable,
    load_memories,
    owns,
    visible_to,
)
from memgov.notifications.webhooks.outbox import record_and_publish
from memgov.text.analysis import Analysis
from memgov.text.claims.claim import Claim, Contradiction, contradiction_of
from memgov.text.pairs import Verdict
from memgov.text.sentences import HAN
from tenants.actors import Actor
from tenants.scope import current_keyring, locked, locked_tenant

RULE_ACTOR = "system:conflict_strategy"

# A statement is compared with this many of the latest statements on its topic.
MAX_COMPARED = 20
# With more values than this, a topic is a series of measurements: only sure contradictions count.
MAX_UNSURE_VALUES = 6
MAX_CONFLICTS_PER_MEMORY = 3

_SECURITY = re.compile(
    r"\b(?:password|passcode|pin|secret|token|credential|(?:api|ssh|access|private) key|2fa|mfa"
    r"|two-factor|permission|privilege|admin|root access|sudo|security|firewall|encrypt|authori[sz]"
    r"|authenticat|iban|bank account|allerg|medicat|blood type|emergency)(?<!\bpin(?=\w))"
    r"|密码|密钥|令牌|权限|安全|验证|银行卡|过敏|用药|血型|紧急",
    re.IGNORECASE,
)

_JOIN_CURRENT = """
JOIN memories_memory m ON m.id = fact.memory_id
    AND m.state IN ('active', 'demoted', 'queued') AND m.reason <> 'superseded'
    AND NOT EXISTS (SELECT FROM memories_concealment WHERE memory_id = m.id)
"""
_COLUMNS = "fact.topic, fact.stated_at, fact.memory_id, fact.whole, fact.claim"
_STATEMENTS = f"""
WITH fresh AS (
    SELECT {_COLUMNS} FROM knowledge_fact fact {_JOIN_CURRENT}
    WHERE fact.memory_id = ANY(%(ids)s) AND topic IS NOT NULL
)
SELECT * FROM fresh
UNION ALL
SELECT rival.* FROM (SELECT DISTINCT topic FROM fresh) sought CROSS JOIN LATERAL (
    SELECT {_COLUMNS} FROM knowledge_fact fact {_JOIN_CURRENT}
    WHERE fact.topic = sought.topic AND fact.memory_id <> ALL(%(ids)s)
    ORDER BY fact.stated_at DESC LIMIT {MAX_COMPARED}
) rival
ORDER BY stated_at DESC, memory_id DESC
"""

_OPEN = f"SELECT {binary_sql.columns(Conflict)} FROM knowledge_conflict WHERE outcome = ''"
_OPEN_AMONG = f"""
{_OPEN} AND older_id = ANY(%(ids)b::uuid[]) UNION ALL {_OPEN} AND newer_id = ANY(%(ids)b::uuid[])
"""

MAX_QUOTE_LENGTH = 200
_QUESTION = 'Earlier I noted "{}", and later "{}". Which is right, or are both?'
_CHINESE_QUESTION = "我之前记下“{}”，后来又记下“{}”。哪一个是对的，还是两个都对？"
# For two statements that read the same once they are masked or shortened.
_BY_TIME = (
    'I noted "{}" with one value on {}, and with another on {}. I cannot show the values. '
    "Is the earlier one right, the later one, or are both?"
)
_CHINESE_BY_TIME = (
    "关于“{}”，我在 {} 和 {} 记下了两个不同的值，但不能显示它们。较早的对，较晚的对，还是两个都对？"
)
_MASKED = re.compile(r"\[redacted[^\]]*\]")
_CHINESE = re.compile(f"[{HAN}]")


def losers(conflict: Conflict) -> list[Memory]:
    """Return the memories that the conflict's outcome supersedes."""
    lost: dict[str, list[Memory]] = {
        Outcome.OLDER: [conflict.newer],
        Outcome.NEWER: [conflict.older],
        Outcome.NEITHER: [conflict.older, conflict.newer],
    }
    return lost.get(conflict.outcome, [])


def _audit_entry(conflict: Conflict, note: UUID | None) -> Entry:
    data = {
        "conflict": str(conflict.pk),
        "older": str(conflict.older_id),
        "cause": conflict.cause or None,
        "outcome": conflict.outcome or None,
    }
    action = "conflict.resolved" if conflict.outcome else "conflict.found"
    return Entry(action, conflict.newer_id, conflict.newer.subject_digest, note, data)


def apply_resolution(
    *, actor: Actor, conflicts: Sequence[Conflict], decided_by: str, note: UUID | None = None
) -> None:
    """Save the conflicts and demote the losers of those that have an outcome.

    The caller holds the tenant's lock.
    """
    for conflict in conflicts:
        if conflict.outcome:
            conflict.decided_at, conflict.decided_by = timezone.now(), decided_by
    Conflict.objects.bulk_create(
        conflicts,
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=["older", "newer", "cause", "outcome", "decided_at", "decided_by"],
    )
    record_and_publish(actor, (_audit_entry(conflict, note) for conflict in conflicts))
    lost = {m: conflict for conflict in conflicts for m in losers(conflict)}
    details = {m.pk: {"conflict": str(c.pk), "was_protected": m.protected} for m, c in lost.items()}
    if protected := [memory for memory in lost if memory.protected]:
        # Only a person's decision gets here. A protected loser would be reactivated at its next
        # use.
        for memory in protected:
            memory.protected = False
        save_fields(protected, ["protected"])
        Promotion.objects.filter(memory__in=protected).delete()
    move(actor=actor, ids=details, to=State.DEMOTED, reason=Reason.SUPERSEDED, details=details)
    end_validity(lost)


def _tag_with_dates(actor: Actor, conflicts: Sequence[Conflict]) -> None:
    """Tag both sides of each conflict with their creation time, if their tags are equal."""
    tagged: dict[Memory, str] = {}
    for conflict in conflicts:
        if set(conflict.older.tags) == set(conflict.newer.tags):
            for memory in (conflict.older, conflict.newer):
                at = memory.created_at.astimezone(UTC).isoformat(timespec="milliseconds")
                tagged[memory] = f"stated:{at.replace('+00:00', 'Z')}"
    for memory, tag in tagged.items():
        memory.tags = list(dict.fromkeys([*memory.tags, tag]))
        refresh_lookups(memory)
    save_fields(list(tagged), ["tags", "labels"])
    record_all(actor, (Entry("memory.told_apart", m.pk, m.subject_digest) for m in tagged))


def apply_rule(*, actor: Actor, conflicts: Sequence[Conflict]) -> None:
    """Save conflicts as the policy's strategy decided them. The caller holds the lock."""
    apply_resolution(actor=actor, conflicts=conflicts, decided_by=RULE_ACTOR)
    _tag_with_dates(actor, [conflict for conflict in conflicts if conflict.outcome == Outcome.BOTH])


class _Statement(NamedTuple):
    at: datetime
    memory_id: UUID
    whole: bool
    claim: Claim


class _ContradictingPair(NamedTuple):
    older: UUID
    newer: UUID
    gap: timedelta
    sure: bool


def _contradicting_pairs(
    statements: list[_Statement], fresh: Collection[UUID]
) -> Iterator[_ContradictingPair]:
    """Yield the contradictions that involve a fresh memory.

    `statements` share a topic and are sorted latest first.
    """
    for position, older in enumerate(statements):
        for newer in statements[: min(position, MAX_COMPARED)]:
            pair = (older.memory_id, newer.memory_id)
            if pair[0] != pair[1] and (pair[0] in fresh or pair[1] in fresh):
                found = contradiction_of(older.claim, newer.claim)
                if found == Contradiction.SURE or (found and len(statements) <= MAX_UNSURE_VALUES):
                    # Another sentence may qualify the newer claim: "I have two jobs."
                    is_plain = older.whole and (newer.whole or newer.claim.changed)
                    is_sure = found == Contradiction.SURE and is_plain
                    yield _ContradictingPair(*pair, newer.at - older.at, is_sure)


def _find_contradictions(ids: Collection[UUID]) -> list[_ContradictingPair]:
    by_topic = defaultdict(list)
    for topic, *statement, encrypted in fetch(_STATEMENTS, {"ids": list(ids)}):
        claim = Claim(**json.loads(current_keyring().decrypt(encrypted)))
        by_topic[topic].append(_Statement._make((*statement, claim)))
    return [
        found for statements in by_topic.values() for found in _contradicting_pairs(statements, ids)
    ]


def _cause_for_review(
    actor: Actor, older: Memory, newer: Memory, found: _ContradictingPair
) -> Cause | None:
    """Return why a person must decide this conflict, or None if the policy's strategy may."""
    policy, both = current_policy(), (older, newer)
    is_doubtful = newer.confidence < policy.verify_below or newer.is_expired(timezone.now())
    # The agent may be unable to see the memory that would supersede its own.
    foreign = newer.agent_id not in (None, older.agent_id) or not all(owns(actor, m) for m in both)
    causes = {
        Cause.PROTECTED: any(memory.protected or memory.frozen for memory in both),
        Cause.SECURITY: any(_SECURITY.search(f"{m.attribute} {m.content}") for m in both),
        Cause.UNSURE: not found.sure or is_doubtful,
        Cause.ELSEWHERE: foreign or any(memory.external_id for memory in both),
        Cause.STRATEGY: policy.conflict_strategy == ConflictStrategy.CONFIRM,
        Cause.TOO_CLOSE: policy.conflict_strategy == ConflictStrategy.NEWER_WINS
        and found.gap <= timedelta(hours=policy.conflict_gap_hours),
    }
    return next((cause for cause, applies in causes.items() if applies), None)


def _updates_among(matches: Mapping[UUID, Sequence[Match]]) -> list[_ContradictingPair]:
    """Return the updates that the pair head found, where both memories are as it read them."""
    found = [(pk, match) for pk, each in matches.items() for match in each if match.id != pk]
    found = [(pk, match) for pk, match in found if match.verdict != Verdict.REPEAT]
    ids = {side for pk, match in found for side in (pk, match.id)}
    memories, pairs = load_memories(None, ids, current_facts()), []
    for pk, match in found:
        if pk in memories and match.id in memories and memories[match.id].content == match.content:
            sides = (memories[match.id], memories[pk])
            older, newer = sorted(sides, key=lambda memory: memory.stated_at)
            is_sure = match.verdict == Verdict.UPDATE
            if about_the_same(older, newer) and older.entity == newer.entity:
                gap = newer.stated_at - older.stated_at
                pairs.append(_ContradictingPair(older.pk, newer.pk, gap, is_sure))
    return pairs


def check_conflicts(
    *,
    actor: Actor,
    ids: Collection[UUID],
    matches: Mapping[UUID, Sequence[Match]] | None = None,
    revised: Collection[UUID] = frozenset(),
    doubted: Collection[UUID] = frozenset(),
) -> None:
    """Record what the facts of the memories `ids` contradict, and the updates among `matches`.

    The policy's strategy is applied, but a conflict is left to a person if it involves a `revised`
    memory, or if its newer side is `doubted`. The caller holds the lock.
    """
    locked_tenant()
    parsed = _find_contradictions(set(ids)) if ids else []
    updates = _updates_among(matches or {})
    # Of two findings for one pair, the first counts.
    sure = [found for found in updates if found.sure]
    if not (contradictions := [*sure, *parsed, *(f for f in updates if not f.sure)]):
        return
    involved = {side for found in contradictions for side in found[:2]}
    memories = load_memories(None, involved)
    known = {
        frozenset((conflict.older_id, conflict.newer_id)): conflict
        for conflict in Conflict.objects.filter(older__in=involved, newer__in=involved)
    }
    coexist = current_policy().conflict_strategy == ConflictStrategy.COEXIST
    superseded: set[UUID] = set()
    asked: Counter[UUID] = Counter()
    changed: dict[UUID, Conflict] = {}
    for found in contradictions:
        pair, older, newer = frozenset(found[:2]), memories[found.older], memories[found.newer]
        conflict = known.get(pair) or Conflict()
        if conflict.outcome or conflict.pk in changed or pair & superseded:
            continue
        is_sure = found.sure and newer.pk not in doubted
        cause = _cause_for_review(actor, older, newer, found._replace(sure=is_sure))
        cause = cause or (Cause.REVISED if any(side in revised for side in pair) else None)
        if cause or coexist:
            asked[stated := older.pk if older.pk in ids and newer.pk not in ids else newer.pk] += 1
            if asked[stated] > MAX_CONFLICTS_PER_MEMORY:
                continue
        else:
            superseded.add(older.pk)
        conflict.older, conflict.newer, conflict.cause = older, newer, cause or ""
        conflict.outcome = "" if cause else Outcome.BOTH if coexist else Outcome.NEWER
        known[pair] = changed[conflict.pk] = conflict
    apply_rule(actor=actor, conflicts=list(changed.values()))


def check_restored(*, actor: Actor, ids: Collection[UUID]) -> None:
    """Check restored memories against what was stated while they were archived or deleted.

    Their earlier resolutions are discarded, except those that kept both sides.
    """
    touching = Conflict.objects.filter(Q(older__in=ids) | Q(newer__in=ids))
    touching.filter(current_facts("older__"), current_facts("newer__")).exclude(
        outcome__in=["", Outcome.BOTH]
    ).delete()
    check_conflicts(actor=actor, ids=ids, revised=ids)


def reparse(*, actor: Actor, memory: Memory, analysis: Analysis, changed: Collection[str]) -> None:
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
        if not analysis.is_deferred and memory.state not in DORMANT:
            save_vectors([Text.of(memory, analysis).row()])
        conflicts.filter(outcome=Outcome.BOTH).delete()
        Promotion.objects.filter(memory=memory).delete()
    if Fact.objects.bulk_create(facts_of(memory, analysis.claims, stated_at)):
        check_conflicts(actor=actor, ids=[memory.pk], revised=[memory.pk])


def with_memories(conflicts: QuerySet[Conflict]) -> QuerySet[Conflict]:
    names = ("subject", "agent", "conversation", "task")
    return conflicts.select_related(*(f"{side}__{n}" for side in ("older", "newer") for n in names))


def conflicts_of(actor: Actor) -> QuerySet[Conflict]:
    """Return the conflicts of which the actor may see both sides."""
    return Conflict.objects.filter(older__in=visible_to(actor), newer__in=visible_to(actor))


def open_conflicts(actor: Actor) -> QuerySet[Conflict]:
    """Return the unresolved conflicts of which both sides are still current."""
    current = current_memories(actor)
    return Conflict.objects.filter(outcome="", older__in=current, newer__in=current)


def open_among(actor: Actor, ids: Collection[UUID]) -> list[Conflict]:
    """Return the open conflicts that involve any of these memories."""
    rows = binary_sql.fetch_instances(_OPEN_AMONG, {"ids": list(ids)}, Conflict) if ids else []
    found = {conflict.pk: conflict for (conflict,) in rows}
    sides = {side for conflict in found.values() for side in (conflict.older_id, conflict.newer_id)}
    current, conflicts = load_memories(actor, sides, current_facts()), []
    for _id, conflict in sorted(found.items()):
        if conflict.older_id in current and conflict.newer_id in current:
            conflict.older, conflict.newer = current[conflict.older_id], current[conflict.newer_id]
            conflicts.append(conflict)
    return conflicts


def disputed_among(actor: Actor, ids: Collection[UUID]) -> set[UUID]:
    """Return the ids of both sides of each open conflict that involves these memories."""
    touching = open_conflicts(actor).filter(Q(older__in=ids) | Q(newer__in=ids))
    return {side for pair in touching.values_list("older", "newer") for side in pair}


def question_for(conflict: Conflict, text_of: Callable[[Memory], str]) -> str:
    """Build the question that an agent can ask its user to resolve the conflict.

    `text_of` masks each text before it is truncated, because truncating could split a secret.
    """
    both = (conflict.older, conflict.newer)
    sides = [Truncator(" ".join(text_of(m).split())).chars(MAX_QUOTE_LENGTH) for m in both]
    is_chinese = _CHINESE.search(sides[1])
    if sides[0] != sides[1] and not all(map(_MASKED.search, sides)):
        return (_CHINESE_QUESTION if is_chinese else _QUESTION).format(*sides)
    times = (f"{m.stated_at.astimezone(current_policy().zone):%Y-%m-%d %H:%M}" for m in both)
    return (_CHINESE_BY_TIME if is_chinese else _BY_TIME).format(_MASKED.sub("…", sides[1]), *times)


def _outcome(conflict: Conflict, keep: Collection[UUID]) -> Outcome:
    if unknown_ids := set(keep) - {conflict.older_id, conflict.newer_id}:
        raise InvalidError.of("keep", f"Memory {min(unknown_ids)} is no side of this conflict.")
    if conflict.older_id in keep:
        return Outcome.BOTH if conflict.newer_id in keep else Outcome.OLDER
    return Outcome.NEWER if keep else Outcome.NEITHER


def resolve_conflict(
    *, actor: Actor, conflict_id: UUID, keep: Collection[UUID], note: str = ""
) -> Conflict:
    """Resolve a conflict by superseding the memories not in `keep`. It is idempotent."""
    with locked(actor.tenant):
        conflict = with_memories(conflicts_of(actor)).filter(pk=conflict_id).first()
        if conflict is None:
            raise NotFoundError(f"There is no conflict {conflict_id}.")
        outcome = _outcome(conflict, keep)
        if conflict.outcome == outcome:
            return conflict
        if not open_conflicts(actor).filter(pk=conflict_id).exists():
            raise ConflictError(_("This conflict is no longer open."), code="conflict_closed")
        conflict.outcome = outcome
        for memory in losers(conflict) or (conflict.older, conflict.newer):
            check_changeable(actor, memory)
        apply_resolution(
            actor=actor, conflicts=[conflict], decided_by=actor.id, note=save_note(note)
        )
        # A memory opens only a few conflicts at a time, so look for its next ones now.
        check_conflicts(actor=actor, ids=keep, revised=keep)
        return conflict
