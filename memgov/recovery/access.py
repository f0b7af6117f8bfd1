"""Applies again the changes of access that a restore of the database undid.

For each key, member, hold and so on, only its last change counts. If that took access away, it is
repeated. If it gave access, nothing is done, so the journal can never widen access.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db import transaction

from memgov.accounts.invitations import withdraw_invitation
from memgov.accounts.keys import revoke_key
from memgov.accounts.members import end_membership, grant_role
from memgov.accounts.tenancy import set_suspended
from memgov.audit import journal
from memgov.memories.models import SEARCHED, Reason, State
from memgov.memories.transitions import move
from memgov.memories.visibility import unconcealed
from memgov.retention.policies import change_policy
from memgov.retention.restoring import restore_memories
from memgov.sharing.consents import all_consents, revoke_consent
from memgov.webhooks.endpoints import change_endpoint, delete_endpoint, get_endpoint
from tenants.actors import Actor
from tenants.errors import ConflictError, NotFoundError
from tenants.models import Tenant
from tenants.roles import ROLE_PERMISSIONS
from tenants.scope import locked

logger = logging.getLogger(__name__)

Document = dict[str, Any]
Events = Sequence[Document]

ACTOR = "journal"
# Settings of the policy that withhold something while they are on.
SAFEGUARDS = ("redact", "second_approver")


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


def _lower_members(actor: Actor, events: Events) -> None:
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


def _quarantine(actor: Actor, events: Events) -> None:
    last = _last(events, "memory.", lambda e: e["memory"])
    ids = [UUID(event["memory"]) for event in last if event["action"] == "memory.quarantined"]
    suspects = unconcealed().filter(pk__in=ids).values_list("pk", flat=True)
    # The archive is searched on request, and has no direct way into quarantine.
    for archived in suspects.filter(state=State.ARCHIVED):
        try:
            with transaction.atomic():
                restore_memories(actor=actor, ids=[archived])
        except ConflictError as error:
            actor.tenant.refresh_from_db()
            logger.error("Memory %s stays in the archive (%s).", archived, error.code)
    searched = list(suspects.filter(state__in=SEARCHED))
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
    if turned_on := {name: True for name in SAFEGUARDS if latest.get(name)}:
        change_policy(actor=actor, changes=turned_on)


def _suspend(actor: Actor, events: Events) -> None:
    for event in _last(events, "tenant.", lambda _: None):
        if event["action"] == "tenant.suspended" and actor.tenant.status == Tenant.Status.ACTIVE:
            set_suspended(actor=actor, suspended=True)


STEPS = (
    _revoke_keys,
    _withdraw_invitations,
    _lower_members,
    _revoke_consents,
    _quarantine,
    _stop_webhooks,
    _turn_safeguards_on,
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
