from collections import Counter

import numpy as np
import pytest
from django.db.models.expressions import RawSQL

from memgov.accounts.tenants import set_quota
from memgov.insights.experiments import difference, ratio
from memgov.memories.models import Subject
from memgov.retention.sweep.planner import current_arm
from tenants.scope import tenant_scope
from tests.customer import ago

SUBJECTS = 80


@pytest.fixture
def many(outsider):
    """Create 80 subjects with a minor and a major memory each, in a quota of 200."""
    customer = type(outsider).create("many", max_memories=200)
    drafts = [
        {
            "content": f"{size} parcel",
            "subject": f"user-{number}",
            "importance": importance,
            "ttl_class": "general",
            "created_at": ago(days=30),
        }
        for number in range(SUBJECTS)
        for size, importance in (("minor", 0.1), ("major", 0.5))
    ]
    customer.post("/memories/batch", memories=drafts)
    return customer


def active_counts(customer):
    """Count how many subjects have each number of active memories."""
    active = Counter(memory["subject"] for memory in customer.all("/memories", state="active"))
    return Counter(active.values())


def test_a_sweep_treats_each_arm_by_its_own_policy(many):
    many.set_policy(trigger_at=0.9)
    experiment = many.post("/experiments", 201, policy={"archive_below": 0.1})
    sides = experiment["results"]["subjects"]

    assert many.sweep(dry_run=True)["counts"]["archived"] == sides["trial"]
    assert many.sweep()["counts"]["archived"] == sides["trial"]
    assert active_counts(many) == {1: sides["trial"], 2: sides["control"]}
    storage = many.get(f"/experiments/{experiment['id']}")["results"]["storage"]
    assert (storage["difference"]["value"], storage["clear"]) == (-1, True)


def test_each_arm_is_relieved_within_its_share_of_the_quota(many):
    # Clear of the trigger, which a side's rounded share of the quota could otherwise just miss.
    many.set_policy(trigger_at=0.75)
    sides = many.post("/experiments", policy={"target_at": 0.4})["results"]["subjects"]
    sweep = many.sweep()

    assert sweep["usage_after"] == pytest.approx(1.5 * sides["control"] + sides["trial"], abs=2)
    assert (sweep["target"], sweep["shortfall"]) == (sweep["usage_after"], 0)


def test_no_difference_is_clear_until_a_sweep_has_treated_the_arms(many):
    # Room for one more each, however many subjects the draw puts in the trial.
    set_quota(actor=many.actor, plan=many.tenant.plan, max_memories=3 * SUBJECTS)
    path = f"/experiments/{many.post('/experiments', policy={'observe_days': 14})['id']}"
    with tenant_scope(many.tenant):
        sql = f"SELECT id FROM memories_subject WHERE {current_arm().covers('id')}"
        tried = [subject.name for subject in Subject.objects.filter(pk__in=RawSQL(sql, []))]
    drafts = [{"content": "The ferry leaves at noon", "subject": name} for name in tried]
    many.post("/memories/batch", memories=drafts)
    storage = many.get(path)["results"]["storage"]

    assert (storage["difference"]["low"], storage["clear"]) == (1, False)


def test_a_tenant_with_spare_quota_loses_nothing_to_an_uneven_split(many):
    many.set_policy(trigger_at=0.85)
    many.post("/experiments", policy={"preset": "support"}, share=0.1)

    assert many.sweep()["counts"]["queued"] == 0


def test_stopping_freezes_the_results_and_ends_the_split(many, outsider):
    many.set_policy(trigger_at=0.9)
    path = f"/experiments/{many.post('/experiments', policy={'archive_below': 0.1})['id']}"
    for number in range(SUBJECTS):
        many.search("parcel", subject=f"user-{number}")
    outsider.post(f"{path}/stop", 404)
    results = many.post(f"{path}/stop")["results"]
    many.search("parcel", subject="user-1")

    assert results["hit_rate"]["trial"]["value"] == 1 > results["hit_rate"]["trial"]["low"]
    assert not results["hit_rate"]["clear"]
    assert many.get(path)["results"] == results
    assert many.sweep()["counts"]["archived"] == 0
    assert many.post(f"{path}/stop", adopt=True)["adopted_version"] == 3
    assert many.sweep()["counts"]["archived"] == SUBJECTS


def test_what_cannot_be_split_is_refused(acme):
    assert "max_age_days" in acme.post("/experiments", 400, policy={"max_age_days": 9})["errors"]
    assert "policy" in acme.post("/experiments", 400, policy={})["errors"]
    assert "share" in acme.post("/experiments", 400, policy={"grace_days": 1}, share=1)["errors"]
    started = acme.post("/experiments", 201, policy={"grace_days": 1})

    assert started["results"]["storage"]["difference"] is None
    acme.post("/experiments", 409, policy={"grace_days": 2})


def test_equal_arms_seldom_differ_though_subjects_do():
    chance = np.random.default_rng(1)

    def side():
        recalls = chance.integers(1, 60, 30)
        hits = chance.binomial(recalls, chance.beta(4, 2, 30))
        return ratio(list(zip(hits, recalls, strict=True)), is_share=True)

    gaps = [difference(side(), side()) for _ in range(1000)]

    assert 0.93 < np.mean([gap.low <= 0 <= gap.high for gap in gaps]) < 0.98
