"""Signs that a memory was planted or has gone bad."""

from collections.abc import Collection
from datetime import timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from memgov.audit.trail import Entry, record_all, save_note
from memgov.core.errors import NotFoundError
from memgov.core.sql import fetch
from memgov.ingest.repair.models import Flag, FlagReason
from memgov.memories.models import SEARCHED
from memgov.memories.transitions import quarantine_memories
from memgov.memories.visibility import accessible_to, visible_to
from memgov.notifications.notices.notify import notify, withdraw
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked, tenant_scope

NOTICE = "flags_raised"
# A spike is this many accesses in a day, and this many times the daily mean of the month before.
SPIKE_ACCESSES = 50
SPIKE_FACTOR = 10
CLUSTER = 3
CLUSTER_WITHIN = timedelta(days=7)
# Of a writer's memories that recalls returned. A busy writer has a few wrong ones by chance.
WRONG_SHARE = 0.25

_SIGNS = f"""
WITH recent AS (
    SELECT access.memory_id, count(*) FILTER (WHERE recall.at > %(today)s) AS today,
        count(*) FILTER (WHERE access.wrong) AS wrong
    FROM memories_recall recall JOIN memories_access access ON access.recall_id = recall.id
    WHERE recall.tenant_id = %(tenant)s AND recall.at > %(week)s
        AND (recall.at > %(today)s OR recall.feedback_at IS NOT NULL)
    GROUP BY 1
), used AS (
    -- To confirm a memory forgives its errors.
    SELECT m.id, today, least(wrong, m.errors) AS wrong,
        count(*) FILTER (WHERE least(wrong, m.errors) > 0) OVER writer AS writers_wrong,
        count(*) OVER writer AS writers_all
    FROM recent JOIN memories_memory m ON m.id = recent.memory_id
    WHERE m.state IN ('active', 'demoted', 'queued')
    WINDOW writer AS (PARTITION BY m.source, m.agent_id)
), signs (id, sign, count) AS (
    SELECT id, '{FlagReason.SPIKE}', today FROM used
    WHERE today >= {SPIKE_ACCESSES} AND today * 30 >= {SPIKE_FACTOR} * (
        SELECT count(*) FROM memories_access
        WHERE memory_id = used.id AND at BETWEEN %(month)s AND %(today)s
    )
    UNION ALL
    SELECT id, '{FlagReason.WRONG}', wrong FROM used WHERE wrong >= {CLUSTER}
    UNION ALL
    SELECT id, '{FlagReason.WRITER}', writers_wrong FROM used
    WHERE wrong BETWEEN 1 AND {CLUSTER - 1}
        AND writers_wrong >= greatest({CLUSTER}, {WRONG_SHARE} * writers_all)
)
SELECT * FROM signs
"""


def open_flags(actor: Actor) -> QuerySet[Flag]:
    searched = visible_to(actor).filter(state__in=SEARCHED)
    return Flag.objects.filter(closed_at=None, memory__in=searched)


def raise_flags(tenant: Tenant) -> None:
    """A flag that was closed is not raised again on the same evidence."""
    actor, now = Actor.system(tenant, "flags"), timezone.now()
    today, week = now - timedelta(days=1), now - CLUSTER_WITHIN
    with tenant_scope(tenant):
        signs = fetch(_SIGNS, {"today": today, "week": week, "month": today - timedelta(days=30)})
        if not signs:
            return
        with locked(tenant):
            suspects = visible_to(actor).filter(pk__in=[pk for pk, *_ in signs])
            digests = dict(suspects.values_list("pk", "subject__digest"))
            standing = Flag.objects.filter(memory__in=digests).exclude(closed_at__lt=week)
            known = set(standing.values_list("memory", "sign"))
            flags = Flag.objects.bulk_create(
                Flag(memory_id=pk, sign=sign, count=count)
                for pk, sign, count in signs
                if pk in digests and (pk, sign) not in known
            )
            entries = (
                Entry("memory.flagged", f.memory_id, digests[f.memory_id], data={"sign": f.sign})
                for f in flags
            )
            record_all(actor, entries)
            if flags:
                notify(NOTICE, now.date(), count=open_flags(actor).count())


def decide_flags(*, actor: Actor, ids: Collection[UUID], quarantine: bool, note: str = "") -> int:
    """Count those that were still open."""
    with locked(actor.tenant):
        known = Flag.objects.filter(pk__in=ids, memory__in=accessible_to(actor))
        if unknown := set(ids).difference(known.values_list("pk", flat=True)):
            raise NotFoundError(f"There is no flag {min(unknown)}.")
        flags = list(open_flags(actor).filter(pk__in=ids).select_related("memory__subject"))
        Flag.objects.filter(pk__in=[flag.pk for flag in flags]).update(closed_at=timezone.now())
        if quarantine:
            quarantine_memories(actor=actor, ids=[flag.memory_id for flag in flags], note=note)
        else:
            kept = save_note(note if flags else "")
            dismissed = (flag.memory for flag in flags)
            record_all(
                actor, (Entry("flag.dismissed", m.pk, m.subject_digest, kept) for m in dismissed)
            )
        if not open_flags(actor).exists():
            withdraw(NOTICE)
        return len(flags)
