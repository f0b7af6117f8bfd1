import pytest

from memgov.knowledge.profiles.current import start_profiling
from memgov.knowledge.profiles.labels import labels_for
from memgov.knowledge.profiles.models import CurrentInterests
from tests.compliance.support import erase, exported, receipt
from tests.customer import ago, run_jobs
from tests.knowledge.topics import TOPICS

HEALTH = [
    "Read about insulin pumps for diabetes",
    "Which foods spike blood sugar with diabetes?",
    "Asked the nurse about my insulin dose",
    "Compared glucose monitors for diabetes",
]
FAITH = [
    "Went to Sunday mass at church",
    "Reading the Bible with my church group",
    "Prayed the rosary at church",
    "Which Bible verse suits a baptism?",
]
CHINESE = ["今天练了一个小时吉他", "给吉他换了新的琴弦", "吉他的横按和弦好难", "想买一把电吉他"]


def tell(customer, texts, days_ago=0, **fields):
    """Write one text a day, the last of them `days_ago`."""
    memories = [
        {"content": text, "subject": "ada", "created_at": ago(days=days_ago + n), **fields}
        for n, text in enumerate(reversed(texts))
    ]
    return customer.post("/memories/batch", memories=memories)["results"]


def labels(customer):
    return [each["label"] for each in customer.get("/profile", subject="ada")["interests"]]


def refreshed(customer):
    start_profiling(customer.tenant)
    run_jobs()


def context(customer):
    return customer.post("/context", subject="ada")["text"]


def drifts(customer):
    return [day for day in customer.all("/profile/history", subject="ada") if day["drifted"]]


@pytest.fixture
def turned(acme):
    """Ada talked of her garden for 24 days, and of the guitar for the last six."""
    tell(acme, TOPICS["garden"], 18)
    tell(acme, [f"Today: {text}" for text in TOPICS["garden"]], 6)
    return tell(acme, TOPICS["guitar"][:6]) + tell(acme, TOPICS["guitar"][6:])


def test_a_profile_has_standing_facts_and_the_current_interest_first(acme, turned):
    allergy = acme.remember("I am allergic to peanuts", subject="ada")
    profile = acme.get("/profile", subject="ada")

    assert allergy["id"] in [memory["id"] for memory in profile["standing"]]
    first, *others = profile["interests"]
    assert "guitar" in first["label"]
    assert any("garden" in each["label"] or "tomato" in each["label"] for each in others)
    assert set(first["memories"]) <= {memory["id"] for memory in turned}
    assert sum(each["weight"] for each in profile["interests"]) == pytest.approx(1, abs=0.001)
    assert acme.get("/profile", subject="nobody") == {"standing": [], "interests": []}
    acme.get("/profile", 400)


def test_a_history_follows_the_dates_and_flags_a_change_once(acme, turned):
    days = acme.all("/profile/history", subject="ada", limit=7)
    assert [day["day"] for day in days] == [ago(days=n)[:10] for n in range(29, -1, -1)]
    [drift] = drifts(acme)
    assert drift["day"] >= ago(days=5)[:10]
    assert drift["similarity"] < days[-8]["similarity"]
    assert "guitar" in drift["rising"][0]
    assert drift["fading"]


def test_a_label_has_no_piece_of_two_neighbouring_words():
    texts = ["我在阳台种了番茄", "给阳台的花施了肥", "阳台上的生菜长虫了", "番茄苗需要换大盆"]
    assert labels_for([[*texts, "我想在阳台种辣椒", "番茄开始结果了"]]) == ["阳台, 番茄"]


def test_a_steady_subject_does_not_drift(acme):
    for days_ago, opening in ((0, ""), (12, "Today: ")):
        for topic in ("chess", "baking"):
            tell(acme, [opening + text for text in TOPICS[topic]], days_ago)
    assert drifts(acme) == []


def test_a_drift_is_announced_once_and_the_interest_enters_the_context(acme, turned):
    hook = acme.post("/webhooks", url="https://example.com/", events=["profile.drifted"])
    refreshed(acme)
    tell(acme, [f"Again: {text}" for text in TOPICS["guitar"][:6]])
    refreshed(acme)

    [delivery] = acme.all(f"/webhooks/{hook['id']}/deliveries")
    assert delivery["type"] == "profile.drifted"
    assert "## Current interests\n- [inferred] guitar" in context(acme)
    assert acme.post("/context", subject="ada", max_tokens=12)["tokens"] <= 12


def test_an_erased_memory_leaves_no_trace(acme, turned):
    refreshed(acme)
    erasure = acme.post("/erasures", 202, memories=[memory["id"] for memory in turned])
    everything = [context(acme), labels(acme), acme.all("/profile/history", subject="ada")]
    assert "guitar" not in str(everything)
    run_jobs()
    assert acme.get(f"/erasures/{erasure['id']}")["removed"]["interests"] == 1
    with acme.scope():
        assert CurrentInterests.objects.get().interests == []


def test_a_profile_is_in_the_access_export_and_in_the_receipt(acme, turned):
    refreshed(acme)
    profile = exported(acme, "ada")[0]["subject_record"]["profile"]
    assert "guitar" in profile["interests"][0]["label"]
    assert sum(day["drifted"] for day in profile["history"]) == 1
    assert "profiles" in str(receipt(acme, erase(acme, subject="ada")))
    with acme.scope():
        assert not CurrentInterests.objects.exists()


def test_a_key_infers_only_from_what_it_may_see(acme):
    tell(acme, TOPICS["chess"], agent="games")
    tell(acme, TOPICS["baking"], agent="kitchen")
    refreshed(acme)
    kitchen = acme.with_key(agent="kitchen")
    assert "chess" in context(acme).partition("[inferred]")[2]
    assert "[inferred]" in context(kitchen)
    assert "chess" not in str([labels(kitchen), context(kitchen)])
    acme.with_key(subject="bo").get("/profile", 403, subject="ada")


def test_an_objection_a_restriction_and_the_policy_each_end_profiling(acme):
    tell(acme, TOPICS["chess"])
    for change, name, off in (
        (lambda **given: acme.patch("/subjects/ada", **given), "profiling", False),
        (lambda **given: acme.patch("/subjects/ada", **given), "restricted", True),
        (acme.set_policy, "profiling", False),
    ):
        refreshed(acme)
        assert "[inferred] chess" in context(acme)
        change(**{name: off})
        assert (labels(acme), acme.all("/profile/history", subject="ada")) == ([], [])
        assert "[inferred]" not in context(acme)
        change(**{name: not off})
    acme.with_key().patch("/subjects/ada", 403, profiling=False)


def test_an_objection_covers_an_alias_that_is_learnt_later(acme):
    tell(acme, TOPICS["chess"])
    acme.patch("/subjects/u-1", profiling=False)
    acme.patch("/subjects/u-1", aliases=["ada"])
    assert labels(acme) == []


def test_special_categories_are_inferred_only_if_the_tenant_opts_in(acme):
    for texts in (HEALTH, FAITH, CHINESE):
        tell(acme, texts)
    assert [label.split(", ")[0] for label in labels(acme)] == ["吉他"]
    acme.set_policy(profile_special_categories=True)
    refreshed(acme)
    assert all(word in str(labels(acme)) for word in ("diabetes", "church"))
    acme.set_policy(profile_special_categories=False)
    assert "diabetes" not in context(acme).partition("[inferred]")[2].partition("\n")[0]
