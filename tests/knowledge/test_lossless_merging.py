"""Only true synonyms merge, and only a value of the same kind supersedes another."""

import pytest

from memgov.text.claims.claim import Contradiction
from memgov.text.claims.parser import contradiction_of_texts, parse_claims
from tests.customer import ago, ahead

DIFFERENT = [
    ("Bug 412 was found in v2.3", "Bug 412 was fixed in v2.3"),
    ("I have few friends", "I have a few friends"),
    ("I have little money", "I have a little money"),
    ("Dana owns the billing module", "Dana maintains the billing module"),
    ("Dana manages the platform team", "Dana leads the platform team"),
    ("Billing depends on Redis", "Billing requires Redis"),
    ("I like Ana", "I love Ana"),
    ("I dislike olives", "I hate olives"),
    ("I left Alder", "I quit Alder"),
    ("Dana is a manager", "Dana is the manager"),
    ("I smoke cigars", "I still smoke cigars"),
    ("I do not eat meat", "I never eat meat"),
    ("I had bug 12", "I have bug 12"),
    ("我喜欢茶", "我更喜欢茶"),
    ("我不抽烟", "我不再抽烟"),
    ("我不喝酒", "我没喝酒"),
]
BOTH_TRUE = [
    ("My manager is Dana", "My manager is French"),
    ("My manager is Catholic", "My manager is Dana"),
    ("My manager is Dana", "My manager is 45"),
    ("I report to Dana", "I report to Finance"),
    ("I work at Alder", "I work at HQ"),
    ("I work at Alder", "I work at Reception"),
    ("I work at Alder", "I work at Building 4"),
    ("I work at Alder", "I work at Canary Wharf"),
    ("I work at Alder", "I work at the Shard"),
    ("I work at Alder", "My employer is German"),
    ("My name is Ines", "My name is Portuguese"),
    ("My favourite author is Murakami", "My favourite author is Japanese"),
    ("My birthday is March 3", "My birthday is Friday"),
    ("Dana owns the billing module", "Dana does not maintain the billing module"),
    ("I like Ana", "I do not love Ana"),
    ("我的经理是王芳", "我的经理是女的"),
    ("我在腾讯工作", "我在HQ工作"),
]


def say(customer, content, days=0, **fields):
    fields = {"subject": "ada", "protected": False, "created_at": ago(days=days), **fields}
    return customer.remember(content, **fields)


def wordings(customer, memory):
    versions = customer.get(f"/memories/{memory['id']}/versions")["results"]
    return [each["content"] for each in versions]


def test_statements_that_differ_or_both_hold_stay_as_two_active_memories(acme):
    for number, pair in enumerate(DIFFERENT + BOTH_TRUE):
        say(acme, pair[0], 9, subject=f"s{number}")
        say(acme, pair[1], subject=f"s{number}")
        active = acme.all("/memories", subject=f"s{number}", state="active")
        assert {memory["content"] for memory in active} == set(pair)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("My manager is Dana", "My manager is Priya"),
        ("My manager is Dana", "My manager is now Thandiwe"),
        ("I work at Google", "I work at Birch"),
        ("My favourite colour is blue", "My favourite colour is green"),
    ],
)
def test_a_value_of_the_same_kind_still_supersedes_another(earlier, later):
    assert contradiction_of_texts(parse_claims(earlier), parse_claims(later)) == Contradiction.SURE


def test_a_duplicate_keeps_its_wording_as_a_version_whatever_is_edited_later(acme):
    memory = say(acme, "I live in Tartu")
    for text in ("I'm based in Tartu", "I'm based in Tartu", "I live in Tartu."):
        assert say(acme, text, status=200)["content"] == "I live in Tartu"
    assert wordings(acme, memory) == ["I live in Tartu", "I'm based in Tartu", "I live in Tartu"]

    for number in range(12):
        acme.patch(f"/memories/{memory['id']}", tags=[str(number)])
    assert "I'm based in Tartu" in wordings(acme, memory)


def test_a_repair_counts_the_versions_of_a_duplicate(acme):
    memory = say(acme, "I live in Tartu", agent="bot")
    since = ago(seconds=0)
    acme.with_key(agent="bot").patch(f"/memories/{memory['id']}", content="I live in Oslo")
    until = ahead(seconds=0)
    say(acme, "I'm based in Oslo", agent="bot", status=200)
    window = {"agent": "bot", "since": since, "until": until}
    acme.post("/repairs", **window, preview=acme.post("/repairs/preview", **window)["preview"])
    assert acme.read(memory)["content"] == "I live in Tartu"
