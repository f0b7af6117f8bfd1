import pytest

from memgov.memories.policy.models import SETTINGS
from tests.console.support import Member, values_of
from tests.customer import ago


def filled_in(admin, preset="", **changes):
    page = admin.get("policy")
    if preset:
        page = admin.post("policy", **values_of(page), preset=preset)
    return values_of(page) | changes


def test_every_setting_is_on_the_page_with_its_explanation(admin):
    form = admin.get("policy").context["form"]
    shown = [field for _, _, fields in form.groups() for field in fields]
    assert sorted(field.name for field in shown) == sorted(SETTINGS)
    assert all(field.help_text for field in shown)


def test_the_form_as_shown_changes_nothing(acme, admin):
    acme.set_policy(redact_patterns=[r"EX-\d+ ", "a,b"], urgent_at=None)
    acme.set_policy(never_store=["credentials", "health"], instructions="Diet only.\nBe brief. ")
    version = acme.get("/policy")["version"]
    admin.post("policy", **filled_in(admin), step="save")
    assert acme.get("/policy")["version"] == version


def test_a_preview_shows_the_effect_and_only_saving_applies_it(acme, admin):
    acme.remember_many(80, importance=0.1, ttl_class="general", created_at=ago(days=30))
    preview = admin.post("policy", **filled_in(admin, "never_delete"))
    assert ("Deleted", 20, 0, 0) in preview.context["effects"]
    assert ("Archived", 0, 80, 80) in preview.context["effects"]
    assert ("Disposal", "Back up and delete", "Archive") in preview.context["differences"]
    assert acme.get("/policy")["version"] == 1
    admin.post("policy", **filled_in(admin, "never_delete"), step="save")
    assert acme.get("/policy")["disposal"] == "archive"


def test_what_extraction_leaves_out_is_previewed_saved_and_rolled_back(acme, admin):
    form = filled_in(admin, never_store=["finance", "health"], instructions="Diet\r\nonly")
    preview = admin.post("policy", **form)
    assert preview.context["differences"] == [
        ("Never store", "None", "Health, allergies and medication; Finances and account numbers"),
        ("Instructions", "0 characters", "9 characters"),
    ]
    assert preview.text.count('type="hidden" name="never_store"') == 2
    admin.post("policy", **form, step="save")
    policy = acme.get("/policy")
    assert (policy["never_store"], policy["instructions"]) == (["health", "finance"], "Diet\nonly")
    admin.post("policy-rollback", 1, step="save")
    assert acme.get("/policy")["never_store"] == []


def test_a_limit_of_age_comes_with_a_warning(admin):
    assert "cannot be restored" in admin.post("policy", **filled_in(admin, "gdpr_strict")).text


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"alpha": 0.9}, "must sum to 1"),
        ({"target_at": 0.9}, "The target must be below"),
        ({"timezone": "Mars"}, "name of a time zone"),
        ({"redact_patterns": "("}, "no regular expression"),
    ],
)
def test_an_invalid_policy_is_refused_with_the_reason(acme, admin, changes, cause):
    assert cause in admin.post("policy", **filled_in(admin, **changes), step="save").text
    assert acme.get("/policy")["version"] == 1


def test_one_admin_does_not_undo_anothers_change(acme, admin):
    form = filled_in(admin, grace_days=1)
    acme.set_policy(backup_days=30)
    stale = admin.post("policy", **form, step="save")
    assert stale.context["changed_meanwhile"] == [("Days in backup", "30", None)]
    assert acme.get("/policy")["grace_days"] == 7
    admin.post("policy", **values_of(stale), step="save")
    policy = acme.get("/policy")
    assert (policy["backup_days"], policy["grace_days"]) == (30, 1)


def test_the_history_shows_each_change_and_rolls_back_after_a_preview(acme, admin):
    acme.set_policy(grace_days=3)
    assert admin.csv("policy-history")[0]["Changes"] == "Days of grace: 7 → 3"
    assert admin.post("policy-rollback", 1).context["differences"] == [("Days of grace", "3", "7")]
    admin.post("policy-rollback", 1, step="save")
    policy = acme.get("/policy")
    assert (policy["version"], policy["grace_days"]) == (3, 7)


def test_an_auditor_does_not_see_the_patterns_that_were_typed(acme):
    acme.set_policy(redact_patterns=["Lovelace"], instructions="Nothing about Lovelace")
    auditor = Member(acme, "auditor")
    assert "Lovelace" not in auditor.text("policy") + auditor.text("policy-history")
