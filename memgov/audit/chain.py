"""Hashes audit events. It needs no database, so that an export can be checked anywhere."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

GENESIS = "0" * 64

# The kinds of signed statement.
EXPORT, CHECKPOINT, RESTORE = "audit-export", "checkpoint", "restore"
# The events that explain an expired start of the chain, and an end that a restore abandoned.
EXPIRED, RESTORED = "audit.expired", "database.restored"

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False).encode


def timestamp(at: datetime) -> str:
    return at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def event_body(event: Any, *, sequence: int, at: str, actor: str) -> dict[str, Any]:
    """Return the hashed fields of an `Event`, or of an `Entry` that is about to become one."""
    return {
        "sequence": sequence,
        "at": at,
        "action": event.action,
        "actor": actor,
        "memory": event.memory and str(event.memory),
        "subject": event.subject_digest,
        "note": event.note and str(event.note),
        "data": event.data,
    }


def _as_stored(number: str) -> float | int:
    return int(Decimal(number)) if "e+" in number else float(number) + 0.0


def encode(body: Mapping[str, Any]) -> str:
    """Return the JSON text to hash. jsonb reads -0.0 back as 0.0 and 1e+16 as an integer, so this
    normalises them in the same way.
    """
    text = canonical(body)
    if "-0.0" in text or "e+" in text:
        return canonical(json.loads(text, parse_float=_as_stored))
    return text


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def event_hash(document: Mapping[str, Any]) -> str:
    """Return the SHA-256 of the event without its `hash`, as compact JSON with sorted keys."""
    body = {name: value for name, value in document.items() if name != "hash"}
    return text_hash(canonical(body))
