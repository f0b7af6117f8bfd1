import pytest

DEFAULTS = {
    "version": 1, "weights": {"alpha": 0.4, "beta": 0.3, "gamma": 0.3}, "decay_lambda": 0.01,
    "task_ttl_days": 30, "environment_ttl_days": 30, "buffer_size": 50, "sweep_hour": 2,
    "urgent_at": 0.95, "observe_days": 21, "trigger_at": 0.8, "target_at": 0.6,
    "max_per_subject": None, "auto_approve_below": 0.3, "review_timeout_days": None,
    "disposal": "delete", "archive_below": 0, "archive_unused_days": None, "backup_days": 7,
    "important_backup_days": 90, "keep_above": 0.7, "grace_days": 7, "protect_at": 0.9,
    "max_age_days": None, "ignored_limit": 5, "verify_below": 0.3, "archive_fallback": False,
    "timezone": "UTC", "audit_days": 730,
}  # fmt: skip


def test_a_new_tenant_has_the_documented_defaults(acme):
    assert DEFAULTS.items() <= acme.get("/policy").items()


def test_each_change_is_a_version_that_can_be_gone_back_to(acme, outsider):
    assert acme.set_policy(preset="support", grace_days=3)["version"] == 2
    assert acme.set_policy(grace_days=3)["version"] == 2
    assert acme.set_policy(preset="gdpr_strict")["weights"]["beta"] == 0.5

    back = acme.post("/policy/rollback", version=1)

    assert {**DEFAULTS, "version": 4}.items() <= back.items()
    assert [policy["version"] for policy in acme.all("/policy/versions", limit=3)] == [4, 3, 2, 1]
    assert acme.events(action="policy.changed")[1].data["changes"] == {"max_age_days": 180}
    assert outsider.get("/policy")["version"] == 1
    acme.post("/policy/rollback", 404, version=9)


def test_a_policy_that_was_read_can_be_sent_back_unless_it_is_out_of_date(acme):
    read = acme.get("/policy")
    assert acme.set_policy(**{**read, "grace_days": 1})["grace_days"] == 1
    assert acme.set_policy(status=409, **{**read, "grace_days": 2})["code"] == "stale_version"


@pytest.mark.parametrize(
    ("changes", "field", "cause"),
    [
        ({"weights": {"alpha": 0.5, "beta": 0.5, "gamma": 0.5}}, "weights", "sum to 1, not 1.5"),
        ({"weights": {"alpha": -0.2, "beta": 0.9, "gamma": 0.3}}, "weights.alpha", "greater"),
        ({"weights": {"delta": 1}}, "weights.delta", "Unknown"),
        ({"target_at": 0.8}, "target_at", "must be below"),
        ({"trigger_at": 1.2}, "trigger_at", "less than or equal to 1"),
        ({"keep_above": "nan"}, "keep_above", "valid number"),
        ({"timezone": "Mars/Olympus"}, "timezone", "time zone"),
        ({"sweep_hour": 24}, "sweep_hour", "23"),
        ({"grace_days": None}, "grace_days", "null"),
        ({"audit_days": 179}, "audit_days", "180"),
        ({"disposal": "shred"}, "disposal", "choice"),
        ({"preset": "strictest"}, "preset", "gdpr_strict"),
        ({"redact_patterns": ["("]}, "redact_patterns", "regular expression"),
        ({"grace_day": 1}, "grace_day", "Unknown"),
    ],
)
def test_an_invalid_policy_is_refused_with_the_reason(acme, changes, field, cause):
    errors = acme.set_policy(status=400, **changes)["errors"]
    assert cause in errors[field][0]
    assert acme.get("/policy")["version"] == 1
