"""How an event is hashed. It needs no database, so that an export can be checked anywhere."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

GENESIS = "0" * 64

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False).encode


def timestamp(at: datetime) -> str:
    return at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def event_hash(document: Mapping[str, Any]) -> str:
    """SHA-256 of the event without its own `hash`, as JSON with sorted keys and no spaces."""
    body = {name: value for name, value in document.items() if name != "hash"}
    return hashlib.sha256(canonical(body).encode()).hexdigest()
