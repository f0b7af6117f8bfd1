"""Conflicts as people and agents meet them: the inbox, the question, and the decision."""

import re
from collections.abc import Callable, Collection
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from memgov.audit.trail import keep_note
from memgov.core.errors import ConflictError, InvalidError, NotFoundError
from memgov.knowledge.detection import check_conflicts
from memgov.knowledge.facts import memories_in_force
from memgov.knowledge.models import Conflict, Outcome
from memgov.knowledge.settling import carry_out, losers
from memgov.memories.visibility import check_changeable, visible_to
from memgov.text.sentences import HAN
from tenants.actors import Actor
from tenants.scope import locked

QUOTED = 200
_QUESTION = 'Earlier I noted "{}", and later "{}". Which is right, or are both?'
_CHINESE_QUESTION = "我之前记下“{}”，后来又记下“{}”。哪一个是对的，还是两个都对？"
_CHINESE = re.compile(f"[{HAN}]")


def with_sides(conflicts: QuerySet[Conflict]) -> QuerySet[Conflict]:
    names = ("subject", "agent", "conversation", "task")
    return conflicts.select_related(*(f"{side}__{n}" for side in ("older", "newer") for n in names))


def conflicts_of(actor: Actor) -> QuerySet[Conflict]:
    return Conflict.objects.filter(older__in=visible_to(actor), newer__in=visible_to(actor))


def open_conflicts(actor: Actor) -> QuerySet[Conflict]:
    """A conflict is open only while both sides stand."""
    standing = memories_in_force(actor)
    return Conflict.objects.filter(outcome="", older__in=standing, newer__in=standing)


def open_among(actor: Actor, ids: Collection[UUID]) -> list[Conflict]:
    touching = Q(older__in=ids) | Q(newer__in=ids)
    # Most memories have none, and this is far quicker to build than the query that follows.
    if not Conflict.objects.filter(touching, outcome="").exists():
        return []
    return list(with_sides(open_conflicts(actor)).filter(touching).order_by("id"))


def disputed_among(actor: Actor, ids: Collection[UUID]) -> set[UUID]:
    touching = open_conflicts(actor).filter(Q(older__in=ids) | Q(newer__in=ids))
    return {side for pair in touching.values_list("older", "newer") for side in pair}


def question_for(conflict: Conflict, mask: Callable[[str], str]) -> str:
    """For the agent to put to its user. It is masked first: a cut could split a secret."""
    sides = [" ".join(mask(m.content).split()) for m in (conflict.older, conflict.newer)]
    wording = _CHINESE_QUESTION if _CHINESE.search(sides[1]) else _QUESTION
    return wording.format(*(Truncator(side).chars(QUOTED) for side in sides))


def _outcome(conflict: Conflict, keep: Collection[UUID]) -> Outcome:
    if strangers := set(keep) - {conflict.older_id, conflict.newer_id}:
        raise InvalidError.of("keep", f"Memory {min(strangers)} is no side of this conflict.")
    if conflict.older_id in keep:
        return Outcome.BOTH if conflict.newer_id in keep else Outcome.OLDER
    return Outcome.NEWER if keep else Outcome.NEITHER


def resolve_conflict(
    *, actor: Actor, conflict_id: UUID, keep: Collection[UUID], note: str = ""
) -> Conflict:
    """What is not kept is superseded. The same decision sent twice counts once."""
    with locked(actor.tenant):
        conflict = with_sides(conflicts_of(actor)).filter(pk=conflict_id).first()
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
        carry_out(actor=actor, conflicts=[conflict], decided_by=actor.id, note=keep_note(note))
        # Only a few questions are asked of one statement at a time; the next are due now.
        check_conflicts(actor=actor, ids=keep, revised=keep)
        return conflict
