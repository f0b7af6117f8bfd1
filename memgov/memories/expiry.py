"""Computes when a memory expires. These functions set fields; the caller saves them."""

from datetime import datetime, timedelta

from memgov.memories.models import Memory, TtlClass
from memgov.memories.policy.models import Policy

CONVERSATION_IDLE = timedelta(hours=24)
MIN_RENEWAL = timedelta(days=1)
EXPIRY_FIELDS = ("renewed_at", "expires_at", "expiry_given")


def derive_expiry(memory: Memory, policy: Policy) -> None:
    """Set `expires_at` from the class, unless it was given."""
    if memory.expiry_given:
        return
    ephemeral = memory.ttl_class == TtlClass.EPHEMERAL
    lifetime = CONVERSATION_IDLE if ephemeral else policy.time_to_live(memory.ttl_class)
    memory.expires_at = memory.renewed_at + lifetime if lifetime else None


def renew(memory: Memory, policy: Policy, now: datetime) -> None:
    """Restart the time to live.

    A given expiry date is kept until it has passed. It is then extended by its class's time to
    live, or else by its original duration, up to that of a task's memory.
    """
    if memory.expiry_given and memory.expires_at:
        if memory.expires_at > now:
            return
        as_before = min(memory.expires_at - memory.renewed_at, timedelta(policy.task_ttl_days))
        lifetime = policy.time_to_live(memory.ttl_class) or as_before
        memory.expires_at = now + max(lifetime, MIN_RENEWAL)
    memory.renewed_at = now
    derive_expiry(memory, policy)


def give_grace(memory: Memory, policy: Policy, now: datetime) -> None:
    """Give a restated memory the same grace period from sweeps as a new one."""
    memory.spared_until = max(now + timedelta(policy.grace_days), memory.spared_until or now)


def change_class(memory: Memory, ttl_class: str, policy: Policy, now: datetime) -> None:
    """Change the TTL class and restart the time to live.

    A given date is kept unless it has passed.
    """
    memory.ttl_class = ttl_class
    is_ahead = memory.expires_at is not None and not memory.is_expired(now)
    memory.expiry_given = memory.expiry_given and is_ahead
    memory.renewed_at = now
    derive_expiry(memory, policy)
