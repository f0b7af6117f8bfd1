"""Turns audit entries and notices into deliveries, in the transaction that made them."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from django.db import transaction
from kombu.exceptions import OperationalError as BrokerError

from memgov.audit.trail import Entry, record_all
from memgov.celery import app
from memgov.notifications.webhooks.models import Delivery, Endpoint, EventType
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked_tenant

logger = logging.getLogger(__name__)

DELIVER_TASK = "memgov.webhooks.deliver"
# Keeps a message under the 20 KB that Standard Webhooks recommends.
MAX_IDS_PER_MESSAGE = 500

Data = dict[str, Any]

# For each audit action, its event and the data fields that are sent. No other field is sent.
_ACTIONS: dict[str, tuple[str, tuple[str, ...]]] = {
    "memory.erased": (EventType.ERASED, ("erasure",)),
    "erasure.closed": (EventType.ERASURE_CLOSED, ("erasure", "outcome")),
    "memory.deleted": (EventType.DELETED, ("reason",)),
    "memory.restored": (EventType.RESTORED, ()),
    "memory.queued": (EventType.QUEUED, ("reason",)),
    "review.decided": (EventType.DECIDED, ("decision",)),
    "profile.drifted": (EventType.PROFILE_DRIFTED, ("day",)),
    "conflict.found": (EventType.CONFLICT_FOUND, ("conflict", "older", "cause")),
    "conflict.resolved": (EventType.CONFLICT_RESOLVED, ("conflict", "older", "outcome")),
}
_NOTICES = {"quota_near": EventType.QUOTA_NEAR, "shortfall": EventType.QUOTA_SHORTFALL}
_GROWTH = ("memory.created", "memory.restored")


def wake_sender(tenant: Tenant) -> None:
    """Send the delivery task to the broker when the transaction commits."""

    def send() -> None:
        try:
            app.send_task(DELIVER_TASK, [tenant.pk], retry=False)
        except BrokerError:
            logger.warning("The broker is down; webhooks of %s wait for it.", tenant.slug)

    transaction.on_commit(send)


def new_delivery(endpoint: Endpoint, event: str, data: Data) -> Delivery:
    return Delivery(endpoint=endpoint, type=event, data={"tenant": locked_tenant().slug, **data})


def _publish(events: Iterable[tuple[str, Data]]) -> None:
    if endpoints := list(Endpoint.objects.filter(enabled=True).only("events")):
        deliveries = [
            new_delivery(e, *event) for event in events for e in endpoints if e.wants(event[0])
        ]
        if Delivery.objects.bulk_create(deliveries, batch_size=500):
            wake_sender(locked_tenant())


def _usage() -> Data:
    tenant = locked_tenant()
    return {"usage": tenant.memory_count, "max_memories": tenant.max_memories}


def _events(entries: Sequence[Entry]) -> Iterator[tuple[str, Data]]:
    """Yield the entries' events. Entries that differ only in their memory share one message."""
    groups = defaultdict(list)
    for entry in entries:
        event, names = _ACTIONS[entry.action]
        groups[event, tuple((name, entry.data.get(name)) for name in names)].append(entry.memory)
    for (event, details), memories in groups.items():
        data: Data = dict(details)
        ids = [str(memory) for memory in memories if memory]
        if "older" in data:
            data["newer"], ids = ids[0], [data["older"], ids[0]]
        if not ids:
            yield event, data
        for start in range(0, len(ids), MAX_IDS_PER_MESSAGE):
            yield event, {**data, "memories": ids[start : start + MAX_IDS_PER_MESSAGE]}


def record_and_publish(actor: Actor, entries: Iterable[Entry]) -> None:
    """Write audit events, and queue the webhooks that they trigger.

    Every write calls this, so an entry that triggers no webhook costs no further query.
    """
    entries = list(entries)
    record_all(actor, entries)
    if published := [entry for entry in entries if entry.action in _ACTIONS]:
        _publish(_events(published))
    tenant = locked_tenant()
    if tenant.memory_count >= tenant.max_memories and any(e.action in _GROWTH for e in entries):
        _publish([(EventType.QUOTA_FULL, _usage())])


def publish_notice(kind: str, data: Mapping[str, Any]) -> None:
    if kind in _NOTICES:
        details = {name: data[name] for name in ("shortfall", "target") if name in data}
        _publish([(_NOTICES[kind], _usage() | details)])
