"""Applies again the changes of access that a restore of the database undid.

For each key, member, hold and so on, only its last change counts. If that took access away, it is
repeated. If it gave access, nothing is done, so the journal can never widen access.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from memgov.accounts.invitations import withdraw_invitation
from memgov.accounts.keys import revoke_key
from memgov.accounts.members import end_membership, grant_role
from memgov.accounts.tenants import set_suspended
from memgov.audit import journal
from memgov.compliance.hold_flags import holds_in_force
from memgov.compliance.holds import release_hold, restore_hold
from memgov.compliance.ledger import erasure_times
from memgov.compliance.subjects import change_profiling, restore_restrictions
from memgov.core.errors import ConflictError, NotFoundError
from memgov.insights.statistics.budget import restore_spending
from memgov.memories.lookups import ensure_subject_of
from memgov.memories.models import SEARCHED, Reason, State
from memgov.memories.policy.models import current_policy
from memgov.memories.sharing.consents import all_consents, revoke_consent
from memgov.memories.transitions import move
from memgov.memories.value import scores
from memgov.memories.visibility import not_hidden
from memgov.notifications.webhooks.endpoints import change_endpoint, delete_endpoint, get_endpoint
from memgov.retention.disposal import dispose
from memgov.retention.policies import change_policy
from memgov.retention.restore import restore_memories
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.roles import ROLE_PERMISSIONS
from tenants.scope import locked

Document = dict[str, Any]
Events = Sequence[Document]

ACTOR = "journal"
# Policy settings, each with the value that protects subjects.
SAFEGUARDS = {
    "redact": True,
    "second_approver": True,
    "profiling": False,
    "profile_special_categories": False,
}


def _last(events: Events, prefix: str, target: Callable[[Document], object]) -> list[Document]:
    """Return the last event of each target, among those whose action starts with `prefix`."""
    return list({target(e): e for e in events if e["action"].startswith(prefix)}.values())


def _revoke_keys(actor: Actor, events: Events) -> None:
    for event in _last(events, "key.revoked", lambda e: e["data"]["key"]):
        with suppress(NotFoundError):
            revoke_key(actor=actor, key_id=event["data"]["key"])


def _withdraw_invitations(actor: Actor, events: Events) -> None:
    for event in _last(events, "invitation.", lambda e: e["data"]["invitation"]):
        with suppress(NotFoundError):
            withdraw_invitation(actor=actor, invitation_id=event["data"]["invitation"])


def _demote_members(actor: Actor, events: Events) -> None:
    for event in _last(events, "member.", lambda e: e["data"]["user"]):
        for member in actor.tenant.memberships.filter(user=event["data"]["user"]):
            if event["action"] == "member.removed":
                end_membership(actor, member)
            elif ROLE_PERMISSIONS[member.role] - ROLE_PERMISSIONS[event["data"]["role"]]:
                grant_role(actor, member.user, event["data"]["role"])


def _revoke_consents(actor: Actor, events: Events) -> None:
    def consent(event: Document) -> tuple[str, int, int]:
        return event["subject"], event["data"]["from_agent"], event["data"]["to_agent"]

    for event in _last(events, "consent.", consent):
        digest, writer, reader = consent(event)
        given = all_consents().filter(
            content_object__digest=digest, from_agent=writer, to_agent=reader
        )
        for revoked in given if event["action"] == "consent.revoked" else ():
            revoke_consent(actor=actor, consent_id=revoked.pk)


def _digests(event: Document) -> list[str]:
    """Return the keyed hashes of the names that a hold or a restriction covers."""
    return [] if event["memory"] else event["data"].get("digests", [event["subject"]])


def _place_holds(actor: Actor, events: Events) -> None:
    by_hold: dict[str, list[Document]] = defaultdict(list)
    for event in events:
        if event["action"].startswith("hold."):
            by_hold[event["data"]["hold"]].append(event)
    for hold_id, changes in by_hold.items():
        if changes[-1]["action"] != "hold.released":
            memories = [UUID(event["memory"]) for event in changes if event["memory"]]
            digests = _digests(changes[-1])
            restore_hold(actor=actor, hold_id=UUID(hold_id), digests=digests, memories=memories)
    if by_hold:
        # The ledger's replay placed temporary holds. The real ones are back, so release those.
        for placeholder in holds_in_force().filter(
            placed_by=Actor.system(actor.tenant, "ledger").id
        ):
            if placeholder.placed_at > datetime.fromisoformat(events[-1]["at"]):
                release_hold(actor=actor, hold_id=placeholder.pk)


def _restrict(actor: Actor, events: Events) -> None:
    changes = [event for event in events if event["action"].startswith("subject.")]
    last = {digest: event for event in changes for digest in _digests(event)}
    # An erasure ends a subject's restriction.
    erased = erasure_times(last)
    restricted = [
        digest
        for digest, event in last.items()
        if event["action"] != "subject.unrestricted"
        and (digest not in erased or erased[digest] < datetime.fromisoformat(event["at"]))
    ]
    if restricted:
        restore_restrictions(actor=actor, digests=restricted)


def _stop_profiling(actor: Actor, events: Events) -> None:
    changes = [event for event in events if event["action"] == "profiling.changed"]
    last = {digest: event["data"]["profiling"] for event in changes for digest in _digests(event)}
    for digest in (digest for digest, profiling in last.items() if not profiling):
        if digest not in erasure_times([digest]):
            ensure_subject_of(digest)
        change_profiling(actor, [digest], profiling=False)


def _quarantine(actor: Actor, events: Events) -> None:
    last = _last(events, "memory.", lambda e: e["memory"])
    ids = [UUID(event["memory"]) for event in last if event["action"] == "memory.quarantined"]
    to_quarantine = not_hidden().filter(pk__in=ids).values_list("pk", flat=True)
    # The archive can be searched, and has no transition to quarantine, so restore these first.
    for archived in to_quarantine.filter(state=State.ARCHIVED):
        try:
            with transaction.atomic():
                restore_memories(actor=actor, ids=[archived])
        except ConflictError:
            # It cannot return, as when the quota is full. No search reads a backup.
            actor.tenant.refresh_from_db()
            score = scores([archived], current_policy(), timezone.now())
            dispose(actor=actor, scored=score, to=State.DELETED, approved_by=actor.id)
    searched = list(to_quarantine.filter(state__in=SEARCHED))
    move(actor=actor, ids=searched, to=State.QUARANTINED, reason=Reason.MANUAL)


def _stop_webhooks(actor: Actor, events: Events) -> None:
    moved = {event["data"].get("webhook") for event in events if event["data"].get("moved")}
    for event in _last(events, "webhook.", lambda e: e["data"]["webhook"]):
        webhook = event["data"]["webhook"]
        with suppress(NotFoundError):
            if event["action"] == "webhook.deleted":
                delete_endpoint(actor=actor, endpoint_id=webhook)
            elif (webhook in moved or not event["data"]["enabled"]) and get_endpoint(
                webhook
            ).enabled:
                change_endpoint(actor=actor, endpoint_id=webhook, enabled=False)


def _turn_safeguards_on(actor: Actor, events: Events) -> None:
    changes = [event["data"]["changes"] for event in events if event["action"] == "policy.changed"]
    latest = {name: value for change in changes for name, value in change.items()}
    if turned_on := {name: safe for name, safe in SAFEGUARDS.items() if latest.get(name) == safe}:
        change_policy(actor=actor, changes=turned_on)


def _spend_privacy_budget(actor: Actor, events: Events) -> None:
    for event in _last(events, "statistics.answered", lambda e: e["data"]["spending"]):
        restore_spending(
            actor=actor,
            spending_id=UUID(event["data"]["spending"]),
            epsilon=event["data"]["question"]["epsilon"],
            at=datetime.fromisoformat(event["at"]),
        )
    changes = [event["data"]["changes"] for event in events if event["action"] == "policy.changed"]
    budgets = [change["privacy_budget"] for change in changes if "privacy_budget" in change]
    if budgets and budgets[-1] < current_policy().privacy_budget:
        change_policy(actor=actor, changes={"privacy_budget": budgets[-1]})


def _suspend(actor: Actor, events: Events) -> None:
    for event in _last(events, "tenant.", lambda _: None):
        if event["action"] == "tenant.suspended" and actor.tenant.status == Tenant.Status.ACTIVE:
            set_suspended(actor=actor, suspended=True)


STEPS = (
    _revoke_keys,
    _withdraw_invitations,
    _demote_members,
    _revoke_consents,
    _place_holds,
    _restrict,
    _stop_profiling,
    _quarantine,
    _stop_webhooks,
    _turn_safeguards_on,
    _spend_privacy_budget,
    _suspend,
)


def replay_journal() -> None:
    """Take away again, in every tenant, the access that was taken away after the backup."""
    for tenant in Tenant.objects.exclude(status=Tenant.Status.CLOSED).select_related("plan"):
        with locked(tenant):
            if events := journal.take_lost_events():
                for step in STEPS:
                    step(Actor.system(tenant, ACTOR), events)
        journal.save_pending(tenant)
