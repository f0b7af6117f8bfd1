"""Checking the chain where it lies, against itself and against the stored checkpoints."""

import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from memgov.audit import walking
from memgov.audit.chain import CHECKPOINT, EXPIRED, RESTORED
from memgov.audit.checkpoints import Checkpoint, checkpoints_of
from memgov.audit.export import in_chunks
from memgov.audit.models import Event
from memgov.audit.signing import public_keys
from memgov.audit.verifying import VerificationError, verify_jws
from memgov.audit.walking import ChainError, Document
from tenants.models import Tenant
from tenants.scope import tenant_scope

SECONDS = 5.0


@dataclass
class ChainCheck:
    # The events that were found sound.
    first: int | None = None
    last: int | None = None
    count: int = 0
    checkpoints: int = 0
    # False if time ran out: go on with `after=last`.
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
        # Listed before the head is read, so that none can be ahead of it.
        self.checkpoints: dict[int, list[Checkpoint]] = defaultdict(list)
        for checkpoint in checkpoints_of(tenant):
            self.checkpoints[checkpoint.sequence].append(checkpoint)
        heads = Tenant.objects.values_list("audit_sequence", "audit_head")
        self.end, self.head = heads.get(pk=tenant.pk)

    @cached_property
    def accounts(self) -> list[Document]:
        return [e.document() for e in Event.objects.filter(action__in=(EXPIRED, RESTORED))]

    def compare(self, sequence: int, head: str | None) -> None:
        for checkpoint in self.checkpoints.pop(sequence, ()):
            try:
                signed = verify_jws(checkpoint.jws, self.keys, kind=CHECKPOINT)
                if signed["head"] == head:
                    self.result.checkpoints += 1
                    continue
                restore = walking.abandoning_restore(signed, self.accounts, self.keys)
            except VerificationError as error:
                detail = f"{checkpoint.path} cannot be compared. {error.detail}"
                raise ChainError("bad_signature", sequence, detail) from None
            if not restore:
                raise walking.rewritten(signed)

    def take(self, before: Document | None, event: Document, after: int) -> None:
        sequence = event["sequence"]
        walking.check_hash(event)
        if before and sequence != before["sequence"] + 1:
            raise walking.missing(before["sequence"] + 1, sequence - 1)
        if not before and sequence > max(after, 1):
            walking.check_start(event, self.accounts)
        walking.check_link(before, event)
        self.compare(sequence, event["hash"])
        self.result.first, self.result.last = self.result.first or sequence, sequence
        self.result.count += 1

    def run(self, after: int, deadline: float) -> None:
        before: Document | None = None
        events = Event.objects.filter(sequence__lte=self.end)
        # From `after` itself, for the link to the event that follows it.
        for chunk in in_chunks(self.tenant, events, after - 1):
            for event in map(Event.document, chunk):
                self.take(before, event, after)
                before = event
            if chunk[-1].sequence < self.end and time.monotonic() > deadline:
                return
        if (reached := self.result.last or max(after - 1, 0)) < self.end:
            raise walking.missing(reached + 1, self.end, "cut_off")
        if before and before["hash"] != self.head:
            raise ChainError("edited", self.end, f"Event {self.end} is not the chain's head.")
        for sequence in sorted(s for s in self.checkpoints if s > self.end):
            self.compare(sequence, None)
        self.result.complete = True


def check_chain(tenant: Tenant, *, after: int = 0, seconds: float = SECONDS) -> ChainCheck:
    """Check from event `after` to the head, to the first fault, or for about `seconds`."""
    with tenant_scope(tenant):
        checker = _Checker(tenant)
        result = checker.result
        try:
            checker.run(after, time.monotonic() + seconds)
        except ChainError as error:
            result.fault, result.fault_at, result.detail = error.code, error.sequence, error.detail
        return result
