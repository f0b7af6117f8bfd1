"""Changes and rolls back the policy. Every change saves a new version."""

from collections.abc import Mapping
from typing import Any

from django.db.models import F
from django.utils.translation import gettext as _

from memgov.audit.trail import record
from memgov.core.errors import ConflictError, InvalidError, NotFoundError, as_invalid_input
from memgov.memories.models import Memory, TtlClass
from memgov.memories.policy.models import (
    PRESETS,
    SETTINGS,
    Policy,
    Sensitive,
    current_policy,
    policy_of,
)
from memgov.retention.sweep.schedule import warn_of_age
from tenants.actors import Actor
from tenants.scope import locked

# Free text stays out of the audit trail.
FREE_TEXT_SETTINGS = {"redact_patterns", "instructions"}


def settings_of(policy: Policy) -> dict[str, Any]:
    return {name: getattr(policy, name) for name in SETTINGS}


def candidate_policy(changes: Mapping[str, Any], preset: str | None = None) -> Policy:
    """Return a validated, unsaved copy of the policy with the preset, then the changes, applied."""
    if preset is not None and preset not in PRESETS:
        raise InvalidError.of("preset", f"Choose one of {', '.join(PRESETS)}.")
    if unknown := changes.keys() - set(SETTINGS):
        raise InvalidError.of(min(unknown), "The policy has no such field.")
    policy = Policy(**{**settings_of(current_policy()), **PRESETS.get(preset or "", {}), **changes})
    with as_invalid_input():
        policy.clean_fields(exclude=["tenant", "created_by"])
        policy.check_consistency()
    policy.never_store = [name for name in Sensitive.values if name in policy.never_store]
    for name, value in settings_of(policy).items():
        if isinstance(value, float):
            # PostgreSQL fails on a product that underflows.
            setattr(policy, name, round(value, 9))
    return policy


def change_policy(
    *,
    actor: Actor,
    changes: Mapping[str, Any],
    preset: str | None = None,
    based_on: int | None = None,
) -> Policy:
    """Save the changed policy as a new version, and update the expiry dates that depend on it.

    `based_on` is the version that the caller saw, so that two admins cannot overwrite each other.
    """
    with locked(actor.tenant) as tenant:
        before, policy = policy_of(tenant), candidate_policy(changes, preset)
        if based_on not in (None, before.version):
            raise ConflictError(
                _("Nothing was changed, because the policy is now at version %(version)s.")
                % {"version": before.version},
                code="stale_version",
            )
        changed = {n: v for n, v in settings_of(policy).items() if v != getattr(before, n)}
        if not changed:
            return before
        policy.version, policy.created_by = before.version + 1, actor.id
        policy.save()
        tenant.policy_id = policy.pk
        tenant.save(update_fields=["policy_id"])
        for ttl_class in TtlClass:
            if (lifetime := policy.time_to_live(ttl_class)) != before.time_to_live(ttl_class):
                following = Memory.objects.filter(ttl_class=ttl_class, expiry_given=False)
                following.update(expires_at=F("renewed_at") + lifetime)
        audited = {
            name: None if name in FREE_TEXT_SETTINGS else value for name, value in changed.items()
        }
        record(actor, "policy.changed", version=policy.version, preset=preset, changes=audited)
        if "max_age_days" in changed:
            warn_of_age(occasion=f"version {policy.version}")
        return policy


def roll_back_policy(*, actor: Actor, version: int) -> Policy:
    """Save an earlier version's settings as the next version."""
    with locked(actor.tenant):
        earlier = Policy.objects.filter(version=version).first()
        if earlier is None:
            raise NotFoundError(f"The policy has no version {version}.")
        return change_policy(actor=actor, changes=settings_of(earlier))
