"""Policies that are only being thought about."""

from collections.abc import Mapping
from typing import Any

from memgov.memories.policy.current import current_policy
from memgov.memories.policy.models import Policy
from memgov.retention.policies import candidate_policy, settings_of
from memgov.retention.sweep.planner import Room
from tenants.scope import current_tenant


def differences(changes: Mapping[str, Any], preset: str | None) -> dict[str, Any]:
    """Where these differ from the policy in force. Refused unless they make a valid policy."""
    wanted, current = settings_of(candidate_policy(changes, preset)), current_policy()
    return {name: value for name, value in wanted.items() if value != getattr(current, name)}


def changed(policy: Policy, changes: Mapping[str, Any]) -> Policy:
    return Policy(**{**settings_of(policy), **changes})


def room_of(max_memories: int) -> Room:
    return Room(max_memories, current_tenant().max_archived)
