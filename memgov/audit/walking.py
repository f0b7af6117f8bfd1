"""Following a chain event by event, for the offline verifier and the console's check alike."""

from collections.abc import Collection, Mapping
from typing import Any

from memgov.audit.chain import EXPIRED, GENESIS, RESTORE, RESTORED, event_hash
from memgov.audit.verifying import VerificationError, verify_jws

Document = Mapping[str, Any]


class ChainError(VerificationError):
    """`code` is edited, removed, reordered, cut_off or rewritten; `sequence` is the place."""

    def __init__(self, code: str, sequence: int, detail: str) -> None:
        super().__init__(detail, code=code)
        self.sequence = sequence


def missing(first: int, last: int, code: str = "removed") -> ChainError:
    events = f"Event {first} was" if first == last else f"Events {first} to {last} were"
    return ChainError(code, first, f"{events} {code.replace('_', ' ')}.")


def check_hash(event: Document) -> None:
    if event_hash(event) != event["hash"]:
        sequence = event["sequence"]
        raise ChainError("edited", sequence, f"Event {sequence} was edited: its hash is wrong.")


def check_link(before: Document | None, event: Document) -> None:
    sequence = event["sequence"]
    if sequence == 1 and event["previous"] != GENESIS:
        raise ChainError("edited", 1, "Event 1 was edited: it does not begin a chain.")
    if before and before["sequence"] == sequence - 1 and before["hash"] != event["previous"]:
        raise ChainError(
            "edited",
            sequence - 1,
            f"Event {sequence - 1} or {sequence} was edited and hashed again: they do not link.",
        )


def check_start(first: Document, accounts: Collection[Document]) -> None:
    """A whole trail starts at 1, or where one of its own events says that expiry ended."""
    ends = {e["data"]["through"]: e["data"]["head"] for e in accounts if e["action"] == EXPIRED}
    gone = first["sequence"] - 1
    if gone and ends.get(gone) != first["previous"]:
        raise missing(max((end for end in ends if end < gone), default=0) + 1, gone)


def abandoning_restore(
    checkpoint: Document, accounts: Collection[Document], jwks: Mapping[str, Any]
) -> Document | None:
    """The event of a signed restore that took the chain back to before this checkpoint."""
    for event in accounts:
        if event["action"] == RESTORED:
            signed = verify_jws(event["data"]["jws"], jwks, kind=RESTORE)
            if (
                signed["tenant"] == checkpoint["tenant"]
                and signed["resumed"]["head"] == event["previous"]
                and signed["resumed"]["sequence"] < checkpoint["sequence"]
                and signed["issued_at"] >= checkpoint["issued_at"]
            ):
                return event
    return None


def rewritten(checkpoint: Document) -> ChainError:
    return ChainError(
        "rewritten",
        checkpoint["sequence"],
        f"The chain was rewritten at or before event {checkpoint['sequence']}: it lacks the head "
        f"that was signed at {checkpoint['issued_at']}.",
    )
