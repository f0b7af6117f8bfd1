"""Verifies signatures, hash links and exports with only the public keys. It needs no database."""

import hashlib
import json
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import jwt

from memgov.audit.chain import CHECKPOINT, EXPIRED, EXPORT, GENESIS, RESTORE, RESTORED, event_hash
from memgov.core.errors import InvalidError

ALGORITHM = "EdDSA"

_FIELDS = {"sequence": int, "action": str, "data": dict, "previous": str, "hash": str}


class VerificationError(InvalidError):
    code = "not_verified"


def media_type(kind: str) -> str:
    return f"memgov-{kind}+jwt"


def read_keys(path: Path) -> Any:
    """Read a saved copy of /.well-known/jwks.json."""
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise VerificationError(f"{path} is not JSON: save /.well-known/jwks.json.") from None


def verify_jws(token: str, jwks: Mapping[str, Any], *, kind: str) -> dict[str, Any]:
    """Verify a signed statement of this kind and return its payload, or raise VerificationError."""
    try:
        keys = jwt.PyJWKSet.from_dict(dict(jwks))
    except (jwt.PyJWTError, AttributeError, TypeError, ValueError):
        raise VerificationError("The keys are not a JSON Web Key Set.") from None
    try:
        header = jwt.get_unverified_header(token)
        payload = jwt.decode(token, keys[header["kid"]], [ALGORITHM], {"verify_iat": False})
    except KeyError:
        raise VerificationError("It was not signed by any of these keys.") from None
    except jwt.InvalidSignatureError:
        raise VerificationError("The signature does not match: it was altered.") from None
    except (jwt.PyJWTError, UnicodeError):
        raise VerificationError("It is not a compact JWS signed with EdDSA.") from None
    if header.get("typ") != media_type(kind):
        raise VerificationError(f"It is signed, but it is no {kind}.")
    return payload


# Checks of single events, shared by the offline verifier and `check_chain`

Document = Mapping[str, Any]


class ChainError(VerificationError):
    """A fault in the chain at event `sequence`.

    `code` is edited, removed, reordered, cut_off or rewritten.
    """

    def __init__(self, code: str, sequence: int, detail: str) -> None:
        super().__init__(detail, code=code)
        self.sequence = sequence


def missing_events_error(first: int, last: int, code: str = "removed") -> ChainError:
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


def check_start(first: Document, gap_events: Collection[Document]) -> None:
    """Check that an unfiltered trail starts at event 1, or where a recorded expiry ended."""
    ends = {e["data"]["through"]: e["data"]["head"] for e in gap_events if e["action"] == EXPIRED}
    gone = first["sequence"] - 1
    if gone and ends.get(gone) != first["previous"]:
        raise missing_events_error(max((end for end in ends if end < gone), default=0) + 1, gone)


def find_restore_past_checkpoint(
    checkpoint: Document, gap_events: Collection[Document], jwks: Mapping[str, Any]
) -> Document | None:
    """Return the event of a signed restore that reset the chain to before this checkpoint."""
    for event in gap_events:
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


def rewritten_error(checkpoint: Document) -> ChainError:
    return ChainError(
        "rewritten",
        checkpoint["sequence"],
        f"The chain was rewritten at or before event {checkpoint['sequence']}: it lacks the head "
        f"that was signed at {checkpoint['issued_at']}.",
    )


# Verifying an export. The file is streamed, never held in memory.


@dataclass
class _Progress:
    count: int = 0
    first: Document | None = None
    last: Document | None = None
    digest: Any = field(default_factory=hashlib.sha256)
    # The events of expiries and restores.
    gap_events: list[Document] = field(default_factory=list)
    # The chain's head at the checkpoint's sequence.
    head_at_checkpoint: str | None = None


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Reject a repeated key, with which a reader could see one value and the hash cover another."""
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError
    return found


def _reject_constant(name: str) -> None:
    raise ValueError


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        value = json.loads(
            line, object_pairs_hook=_reject_duplicate_keys, parse_constant=_reject_constant
        )
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    with path.open("rb") as file:
        yield from ((number, line) for number, line in enumerate(file, 1) if line.strip())


def _closing_statement(path: Path, jwks: Mapping[str, Any]) -> tuple[int, dict[str, Any]]:
    ending = [(number, _parsed(line)) for number, line in deque(_lines(path), maxlen=2)]
    if not ending:
        raise VerificationError("The file is empty.")
    number, closing = ending[-1]
    if not isinstance(closing.get("jws"), str):
        if early := next((n for n, line in _lines(path) if "statement" in _parsed(line)), None):
            raise VerificationError(f"Line {early + 1}: lines follow the signed statement.")
        events = [event["sequence"] for _, event in ending if "sequence" in event]
        place = f" after event {events[-1]}" if events else ""
        raise VerificationError(
            f"Line {number}: the export is cut off{place}. Its signed statement is missing."
        )
    try:
        statement = verify_jws(closing["jws"], jwks, kind=EXPORT)
    except VerificationError as error:
        raise VerificationError(f"Line {number}, the closing statement: {error.detail}") from None
    if closing.get("statement") != statement:
        raise VerificationError(f"Line {number}: the statement was edited after it was signed.")
    return number, statement


def _ordering_error(path: Path, found: int, expected: int) -> ChainError:
    if found < expected:
        return ChainError("reordered", found, f"Event {found} is repeated or out of order.")
    for number, line in _lines(path):
        if _parsed(line).get("sequence") == expected:
            return ChainError(
                "reordered", expected, f"Event {expected} was reordered: it is on line {number}."
            )
    return missing_events_error(expected, expected)


def _add_event(progress: _Progress, event: Document, checkpoint_at: int | None) -> None:
    progress.count += 1
    progress.first, progress.last = progress.first or event, event
    progress.digest.update(event["hash"].encode())
    if event["action"] in (EXPIRED, RESTORED):
        progress.gap_events.append(event)
    if event["sequence"] == checkpoint_at:
        progress.head_at_checkpoint = event["hash"]
    elif event["sequence"] - 1 == checkpoint_at:
        progress.head_at_checkpoint = event["previous"]


def _walk(path: Path, end: int, statement: Document, checkpoint_at: int | None) -> _Progress:
    progress, runs = _Progress(), statement["runs"]
    listed = chain.from_iterable(range(first, last + 1) for first, last in runs or ())
    for number, line in _lines(path):
        expected, event = next(listed, None), _parsed(line)
        try:
            if number == end:
                if expected:
                    raise missing_events_error(expected, statement["last"], "cut_off")
                break
            if not all(isinstance(event.get(name), kind) for name, kind in _FIELDS.items()):
                raise VerificationError("This is not an event: it was edited or added.")
            check_hash(event)
            sequence = event["sequence"]
            if runs is not None and expected is None:
                raise ChainError("edited", sequence, f"Event {sequence} was added after the end.")
            after = progress.last["sequence"] + 1 if progress.last else 1
            if sequence < after or (expected and sequence != expected):
                raise _ordering_error(path, sequence, expected or after)
            check_link(progress.last, event)
        except VerificationError as error:
            raise VerificationError(f"Line {number}: {error.detail}", code=error.code) from None
        _add_event(progress, event, checkpoint_at)
    return progress


def _check_totals(progress: _Progress, statement: Document) -> None:
    if progress.count != statement["count"]:
        raise VerificationError(f"{statement['count']} events were signed, not {progress.count}.")
    if progress.digest.hexdigest() != statement["digest"]:
        raise VerificationError(
            f"These are not the events that were signed: event {statement['last']} or one before "
            "it was edited and hashed again.",
            code="edited",
        )
    if statement["filters"]:
        return
    if not progress.first or not progress.last or progress.last["hash"] != statement["head"]:
        raise VerificationError(f"Event {statement['sequence']} is not the chain's head.")
    check_start(progress.first, progress.gap_events)


def _compare(checkpoint: Document, progress: _Progress, statement: Document, jwks: Document) -> str:
    sequence = checkpoint["sequence"]
    if checkpoint["tenant"] != statement["tenant"]:
        raise VerificationError("The checkpoint is another tenant's.")
    if statement["filters"]:
        raise VerificationError("A checkpoint can be compared only with an unfiltered export.")
    if progress.head_at_checkpoint == checkpoint["head"]:
        return f"The checkpoint confirms that events up to {sequence} were not rewritten."
    if restore := find_restore_past_checkpoint(checkpoint, progress.gap_events, jwks):
        return (
            f"The checkpoint confirms nothing: the signed restore in event {restore['sequence']} "
            "abandoned the events that it covered. Use one from before the backup or after it."
        )
    if sequence > statement["sequence"] and checkpoint["issued_at"] > statement["issued_at"]:
        raise VerificationError("The checkpoint is newer than the export. Use an earlier one.")
    if sequence < statement["first"] - 1:
        raise VerificationError("The checkpoint's events have expired. Use a later one.")
    raise rewritten_error(checkpoint)


def read_checkpoint(path: Path, jwks: Mapping[str, Any]) -> dict[str, Any]:
    """Read and verify a checkpoint: the stored file, which is a bare JWS, or the API's response."""
    saved = path.read_bytes()
    token = str(_parsed(saved).get("jws") or saved.decode(errors="replace").strip())
    try:
        return verify_jws(token, jwks, kind=CHECKPOINT)
    except VerificationError as error:
        raise VerificationError(f"The checkpoint: {error.detail}") from None


def verify_export(
    path: Path, jwks: Mapping[str, Any], checkpoint: Document | None = None
) -> list[str]:
    """Verify an export, and return sentences that say what was proved.

    Raise VerificationError with the location of the first fault.
    """
    end, statement = _closing_statement(path, jwks)
    progress = _walk(path, end, statement, checkpoint["sequence"] if checkpoint else None)
    _check_totals(progress, statement)
    span = f" ({statement['first']} to {statement['last']})" if progress.count else ""
    proved = [
        f"Verified: {progress.count:,} events{span} of {statement['slug']}, "
        f"as signed at {statement['issued_at']}."
    ]
    if statement["filters"]:
        proved.append(
            f"The export is filtered by {', '.join(statement['filters'])}: it is as memgov signed "
            "it, but does not prove that the trail holds no other such events."
        )
    proved += [
        f"Event {event['sequence']} records a restore of the database."
        for event in progress.gap_events
        if event["action"] == RESTORED
    ]
    if checkpoint:
        proved.append(_compare(checkpoint, progress, statement, jwks))
    return proved
