"""Writes signed checkpoints outside the database, and checks the stored chain against them."""

import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from memgov.audit import verify
from memgov.audit.chain import CHECKPOINT, EXPIRED, RESTORED, timestamp
from memgov.audit.export import in_chunks
from memgov.audit.models import Event
from memgov.audit.signing import public_keys, sign
from memgov.audit.verify import ChainError, Document, VerificationError, verify_jws
from memgov.core.storage import store_errors_as_unavailable, stored_names
from tenants.models import Tenant
from tenants.scope import tenant_scope

CHECK_SECONDS = 5.0


@dataclass(frozen=True)
class Checkpoint:
    """A signed head of the chain, stored where a change to the database cannot affect it.

    The fields come from the file's name. Only the result of `verified` can be trusted.
    """

    path: str
    issued_at: datetime
    sequence: int

    @classmethod
    def at(cls, path: str) -> "Checkpoint":
        issued_at, sequence = path.rpartition("/")[2].removesuffix(".jws").split("_")[:2]
        return cls(path, datetime.fromisoformat(issued_at), int(sequence))

    @property
    def jws(self) -> str:
        with store_errors_as_unavailable(), default_storage.open(self.path) as file:
            return bytes(file.read()).decode(errors="replace")

    def verified(self) -> dict[str, Any]:
        return verify_jws(self.jws, public_keys(), kind=CHECKPOINT)


def checkpoints_of(tenant: Tenant) -> list[Checkpoint]:
    """Return the tenant's checkpoints, oldest first."""
    folder = f"checkpoints/{tenant.uid}"
    names = [name for name in stored_names(folder) if name.endswith(".jws")]
    return [Checkpoint.at(f"{folder}/{name}") for name in names]


def write_checkpoint(tenant: Tenant) -> Checkpoint:
    """Sign and store the chain's head, unless the latest checkpoint already has it.

    Do not call it in a transaction that has appended events: after a rollback, the checkpoint would
    name a head that does not exist.
    """
    now = timezone.now()
    sequence, head = Tenant.objects.values_list("audit_sequence", "audit_head").get(pk=tenant.pk)
    for latest in checkpoints_of(tenant)[-1:]:
        if latest.sequence == sequence and _has_head(latest, head):
            return latest
    statement = {"tenant": str(tenant.uid), "sequence": sequence, "head": head}
    jws = sign({**statement, "issued_at": timestamp(now)}, kind=CHECKPOINT)
    path = f"checkpoints/{tenant.uid}/{now:%Y%m%dT%H%M%S.%fZ}_{sequence}.jws"
    with store_errors_as_unavailable():
        return Checkpoint.at(default_storage.save(path, ContentFile(jws.encode())))


def _has_head(checkpoint: Checkpoint, head: str) -> bool:
    try:
        return bool(checkpoint.verified()["head"] == head)
    except VerificationError:
        return False


# Checking the stored chain


@dataclass
class ChainCheck:
    """The result of `check_chain`."""

    # The range and number of the events that passed.
    first: int | None = None
    last: int | None = None
    count: int = 0
    checkpoints: int = 0
    # False if time ran out. Continue with `after=last`.
    complete: bool = False
    # edited, removed, cut_off, rewritten or bad_signature.
    fault: str | None = None
    fault_at: int | None = None
    detail: str = ""

    @property
    def ok(self) -> bool:
        return self.fault is None


class _Checker:
    def __init__(self, tenant: Tenant) -> None:
        self.tenant, self.result, self.keys = tenant, ChainCheck(), public_keys()
        # List the checkpoints before reading the head, so that none is ahead of it.
        self.checkpoints: dict[int, list[Checkpoint]] = defaultdict(list)
        for checkpoint in checkpoints_of(tenant):
            self.checkpoints[checkpoint.sequence].append(checkpoint)
        heads = Tenant.objects.values_list("audit_sequence", "audit_head")
        self.end, self.head = heads.get(pk=tenant.pk)

    @cached_property
    def gap_events(self) -> list[Document]:
        return [e.document() for e in Event.objects.filter(action__in=(EXPIRED, RESTORED))]

    def compare(self, sequence: int, head: str | None) -> None:
        for checkpoint in self.checkpoints.pop(sequence, ()):
            try:
                signed = verify_jws(checkpoint.jws, self.keys, kind=CHECKPOINT)
                if signed["head"] == head:
                    self.result.checkpoints += 1
                    continue
                restore = verify.find_restore_past_checkpoint(signed, self.gap_events, self.keys)
            except VerificationError as error:
                detail = f"{checkpoint.path} cannot be compared. {error.detail}"
                raise ChainError("bad_signature", sequence, detail) from None
            if not restore:
                raise verify.rewritten_error(signed)

    def check_event(self, before: Document | None, event: Document, after: int) -> None:
        sequence = event["sequence"]
        verify.check_hash(event)
        if before and sequence != before["sequence"] + 1:
            raise verify.missing_events_error(before["sequence"] + 1, sequence - 1)
        if not before and sequence > max(after, 1):
            verify.check_start(event, self.gap_events)
        verify.check_link(before, event)
        self.compare(sequence, event["hash"])
        self.result.first, self.result.last = self.result.first or sequence, sequence
        self.result.count += 1

    def run(self, after: int, deadline: float) -> None:
        before: Document | None = None
        events = Event.objects.filter(sequence__lte=self.end)
        # Start at `after` itself, to check the link to the next event.
        for chunk in in_chunks(self.tenant, events, after - 1):
            for event in map(Event.document, chunk):
                self.check_event(before, event, after)
                before = event
            if chunk[-1].sequence < self.end and time.monotonic() > deadline:
                return
        if (last_checked := self.result.last or max(after - 1, 0)) < self.end:
            raise verify.missing_events_error(last_checked + 1, self.end, "cut_off")
        if before and before["hash"] != self.head:
            raise ChainError("edited", self.end, f"Event {self.end} is not the chain's head.")
        for sequence in sorted(s for s in self.checkpoints if s > self.end):
            self.compare(sequence, None)
        self.result.complete = True


def check_chain(tenant: Tenant, *, after: int = 0, seconds: float = CHECK_SECONDS) -> ChainCheck:
    """Check the chain's hashes and checkpoints, starting at event `after`.

    Stop at the head, at the first fault, or after about `seconds`.
    """
    with tenant_scope(tenant):
        checker = _Checker(tenant)
        result = checker.result
        try:
            checker.run(after, time.monotonic() + seconds)
        except ChainError as error:
            result.fault, result.fault_at, result.detail = error.code, error.sequence, error.detail
        return result
