"""Raises and closes flags on memories that may be poisoned, wrong or unwanted."""

from collections.abc import Collection
from datetime import timedelta
from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from memgov.audit.trail import Entry, record_all, save_note
from memgov.core.errors import NotFoundError
from memgov.core.sql import fetch
from memgov.knowledge.repair.models import Flag, FlagReason
from memgov.memories.models import SEARCHED, State
from memgov.memories.transitions import quarantine_memories
from memgov.memories.visibility import accessible_to, visible_to
from memgov.notifications.notices.notify import notify, withdraw
from memgov.retention.disposal import discard_memories
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

NOTICE = "flags_raised"
# A spike is this many accesses in a day, and this many times the daily mean of the month before.
SPIKE_ACCESSES = 50
SPIKE_FACTOR = 10
MIN_ERRORS = 3
ERROR_WINDOW = timedelta(days=7)
# The share of a writer's recalled memories that must be wrong. A busy writer has a few by chance.
WRONG_SHARE = 0.25

_FINDINGS = f"""
WITH recent AS (
    SELECT access.memory_id, count(*) FILTER (WHERE recall.at > %(today)s) AS today,
        count(*) FILTER (WHERE access.wrong) AS wrong
    FROM memories_recall recall JOIN memories_access access ON access.recall_id = recall.id
    WHERE recall.tenant_id = %(tenant)s AND recall.at > %(week)s
        AND (recall.at > %(today)s OR recall.feedback_at IS NOT NULL)
    GROUP BY 1
), used AS (
    -- Confirming a memory clears its errors.
    SELECT m.id, today, least(wrong, m.errors) AS wrong,
        count(*) FILTER (WHERE least(wrong, m.errors) > 0) OVER writer AS writers_wrong,
        count(*) OVER writer AS writers_all
    FROM recent JOIN memories_memory m ON m.id = recent.memory_id
    WHERE m.state IN ('active', 'demoted', 'queued')
    WINDOW writer AS (PARTITION BY m.source, m.agent_id)
), findings (id, sign, count) AS (
    SELECT id, '{FlagReason.SPIKE}', today FROM used
    WHERE today >= {SPIKE_ACCESSES} AND today * 30 >= {SPIKE_FACTOR} * (
        SELECT count(*) FROM memories_access
        WHERE memory_id = used.id AND at BETWEEN %(month)s AND %(today)s
    )
    UNION ALL
    SELECT id, '{FlagReason.WRONG}', wrong FROM used WHERE wrong >= {MIN_ERRORS}
    UNION ALL
    SELECT id, '{FlagReason.WRITER}', writers_wrong FROM used
    WHERE wrong BETWEEN 1 AND {MIN_ERRORS - 1}
        AND writers_wrong >= greatest({MIN_ERRORS}, {WRONG_SHARE} * writers_all)
)
SELECT * FROM findings
"""


def open_flags(actor: Actor) -> QuerySet[Flag]:
    # The archive answers questions about the past, so a request to forget matters there too.
    matters = Q(memory__state__in=SEARCHED) | Q(
        memory__state=State.ARCHIVED, sign=FlagReason.FORGET
    )
    return Flag.objects.filter(matters, closed_at=None, memory__in=visible_to(actor))


def flag_memories(*, actor: Actor, findings: Collection[tuple[UUID, str, int]]) -> None:
    """Raise a flag for each memory, sign and count.

    A flag that was closed is not raised again on the same evidence. A request to forget is new
    evidence, and replaces a flag from before the memory was said again.
    """
    now, system = timezone.now(), Actor.system(actor.tenant, "flags")
    with locked(actor.tenant):
        flagged = visible_to(actor).filter(pk__in=[pk for pk, *_ in findings])
        digests = dict(flagged.values_list("pk", "subject__digest"))
        recent = Flag.objects.filter(memory__in=digests).exclude(closed_at__lt=now - ERROR_WINDOW)
        asked = [pk for pk, sign, _ in findings if sign == FlagReason.FORGET]
        earlier = recent.filter(memory__in=asked, sign=FlagReason.FORGET, closed_at=None)
        earlier.filter(memory__restated_at__gt=F("raised_at")).update(closed_at=now)
        recent = recent.exclude(sign=FlagReason.FORGET, closed_at__isnull=False)
        known = set(recent.values_list("memory", "sign"))
        flags = Flag.objects.bulk_create(
            Flag(memory_id=pk, sign=sign, count=count)
            for pk, sign, count in findings
            if pk in digests and (pk, sign) not in known
        )
        entries = (
            Entry("memory.flagged", f.memory_id, digests[f.memory_id], data={"sign": f.sign})
            for f in flags
        )
        record_all(actor, entries)
        if flags:
            notify(NOTICE, now.date(), count=open_flags(system).count())


def raise_flags(tenant: Tenant) -> None:
    """Flag the memories with a spike in use or repeated error reports."""
    now = timezone.now()
    today, week = now - timedelta(days=1), now - ERROR_WINDOW
    with tenant_scope(tenant):
        findings = fetch(
            _FINDINGS, {"today": today, "week": week, "month": today - timedelta(days=30)}
        )
        if findings:
            flag_memories(actor=Actor.system(tenant, "flags"), findings=findings)


def decide_flags(*, actor: Actor, ids: Collection[UUID], quarantine: bool, note: str = "") -> int:
    """Close flags, optionally quarantining their memories. Return how many were still open.

    An archived memory cannot be quarantined, and is deleted with a backup instead.
    """
    with locked(actor.tenant):
        known = Flag.objects.filter(pk__in=ids, memory__in=accessible_to(actor))
        if unknown := set(ids).difference(known.values_list("pk", flat=True)):
            raise NotFoundError(f"There is no flag {min(unknown)}.")
        flags = list(open_flags(actor).filter(pk__in=ids).select_related("memory__subject"))
        Flag.objects.filter(pk__in=[flag.pk for flag in flags]).update(closed_at=timezone.now())
        if quarantine:
            archived = [f.memory_id for f in flags if f.memory.state == State.ARCHIVED]
            others = [f.memory_id for f in flags if f.memory.state != State.ARCHIVED]
            discard_memories(actor=actor, ids=archived, note=note)
            quarantine_memories(actor=actor, ids=others, note=note)
        else:
            note_id = save_note(note if flags else "")
            dismissed = (flag.memory for flag in flags)
            record_all(
                actor, (Entry("flag.dismissed", m.pk, m.subject_digest, note_id) for m in dismissed)
            )
        if not open_flags(actor).exists():
            withdraw(NOTICE)
        return len(flags)
