import math
from datetime import timedelta

import pytest

from memgov.search import ranking
from tests.customer import ago, ahead
from tests.search.support import EVERYDAY, store, texts


def test_a_memory_is_found_by_its_meaning_alone(acme):
    store(acme, EVERYDAY)
    assert texts(acme, "pets")[0] == "Has a cat named Mercury"
    assert texts(acme, "which car?")[0] == "Drives an old Toyota"


@pytest.mark.parametrize(
    "query", ["quantum chromodynamics", "What is the capital of Mongolia?", "?!", "火山"]
)
def test_an_unrelated_query_returns_nothing_and_keeps_nothing_alive(acme, query):
    store(acme, EVERYDAY, conversation="c")
    assert texts(acme, query) == []
    assert {memory["score"]["frequency"] for memory in acme.all("/memories")} == {0}


@pytest.mark.parametrize(
    ("needed", "request_"),
    [
        ("I get seasick", "plan a trip to the islands"),
        ("Is allergic to peanuts", "order me a pad thai"),
        ("Prefers aisle seats on long flights", "book my trip to Lisbon"),
        ("我膝盖不好", "推荐一项运动"),
    ],
)
def test_a_request_finds_what_bears_on_it_though_they_share_no_word(acme, needed, request_):
    store(acme, dict.fromkeys([*EVERYDAY, needed]))
    assert needed in texts(acme, request_)[:3]


def test_a_turn_ranks_higher_in_the_conversation_that_matches_best(acme):
    filler = ["Fine.", "Right.", "Sure."]
    store(
        acme, ["We adopted a puppy from the shelter", *filler, "The puppy snores"], conversation="a"
    )
    store(acme, ["A puppy barked"], conversation="b")
    results = acme.search("adopted puppy", subject="ada", explain=True)["results"]
    factors = {r["content"]: r["explanation"]["factors"].get("conversation", 1) for r in results}
    assert factors["The puppy snores"] == 1 > factors["A puppy barked"]


def test_one_chance_word_in_common_is_not_a_match(acme):
    store(acme, EVERYDAY)
    assert texts(acme, "long division of polynomials with remainders") == []


@pytest.mark.parametrize("query", ["zq-4471", "ZQ4471", "what was the locker code zq-4471 for?"])
def test_an_exact_identifier_comes_before_its_look_alikes(acme, query):
    store(acme, [f"locker code is zq-{number}" for number in range(4440, 4500) if number != 4471])
    store(acme, ["zq and 4471 are on the locker code list", "The parcel is labelled zq-4471."])
    assert texts(acme, query)[0] == "The parcel is labelled zq-4471."


@pytest.mark.parametrize(
    "text",
    ["See https://tracker.example.com/browse/ZQ-4471", "Scanned zq-4471.pdf", "zq-4470/zq-4471"],
)
def test_an_identifier_within_an_address_or_a_file_name_counts_as_one(acme, text):
    store(acme, [text, "Shelf zq-4471-b is empty", "Release zq-4471.2 is out"])
    results = acme.search("where is zq-4471?", subject="ada", explain=True)["results"]
    assert [r["content"] for r in results if r["explanation"]["identifier"]] == [text]


@pytest.mark.parametrize("others", [1, 60])
def test_a_serial_alone_finds_no_other_of_its_series(acme, others):
    store(acme, [*EVERYDAY, *(f"Ticket zq-{4400 + number}" for number in range(others))])
    assert texts(acme, "zq-9999") == []
    store(acme, wanted := ["Ticket ZQ 9999", "Merged fix/zq-9999-login", "Closed ZQ9999"])
    assert set(texts(acme, "ZQ-9999?")) == set(wanted)


def test_the_answer_to_a_matching_question_is_found_through_it(acme):
    store(acme, ["Where did you spend the summer holidays?", "Tromsø, as ever."], conversation="c")
    store(acme, ["Bergen, as ever."], conversation="other")
    assert texts(acme, "summer holidays") == [
        "Where did you spend the summer holidays?",
        "Tromsø, as ever.",
    ]


def test_a_named_speaker_comes_before_one_who_names_them(acme):
    store(acme, ["Bo: Ines, I adopted a greyhound", "Ines: Bo, I adopted a terrier"])
    assert texts(acme, "What did Ines adopt?")[0].startswith("Ines:")
    assert texts(acme, "What did Bo adopt?")[0].startswith("Bo:")


def test_a_named_date_picks_that_time_from_among_many_alike(roomy):
    store(
        roomy, [f"Dinner at restaurant number {n}" for n in range(100, 300)], created_at=ago(days=1)
    )
    store(roomy, ["We had a late dinner by the harbour with Jo"], created_at="2025-03-04T20:00Z")
    assert "harbour" not in texts(roomy, "dinner restaurant")[0]
    assert "harbour" in texts(roomy, "dinner on 4 March 2025")[0]


def test_a_query_that_is_only_a_date_returns_that_day_in_the_tenants_zone(clock, acme):
    acme.set_policy(timezone="Asia/Tokyo")
    store(acme, ["Bought a kayak"], created_at="2027-02-27T16:00Z")
    store(acme, ["Sold the piano"], created_at="2027-02-28T16:00Z")
    assert texts(acme, "What happened yesterday?") == ["Bought a kayak"]
    assert texts(acme, "quantum chromodynamics yesterday") == []


def test_expiry_lowers_a_memory_at_once_but_it_is_still_found_when_best(clock, acme):
    store(acme, ["Visited the heron lounge"], expires_at=ahead(seconds=2))
    store(acme, ["Visited the otter lounge"])
    clock.shift(timedelta(seconds=3))
    fresh, expired = acme.search("lounge visit", subject="ada")["results"]
    assert (fresh["expired"], expired["expired"], expired["state"]) == (False, True, "demoted")
    assert texts(acme, "heron lounge visit")[0] == "Visited the heron lounge"


@pytest.mark.parametrize("field", ["importance", "confidence"])
def test_value_and_confidence_decide_between_equals_but_not_against_relevance(acme, field):
    store(acme, ["Likes green tea."], external_id="high", **{field: 0.85})
    store(acme, ["Likes green tea."], external_id="low", **{field: 0.1})
    store(acme, ["Likes green olives"], **{field: 1})
    results = acme.search("green tea", subject="ada")["results"]
    assert [result["external_id"] for result in results] == ["high", "low", None]


def test_being_returned_often_does_not_raise_a_memory(clock, acme):
    store(acme, EVERYDAY)
    first, *_, last = [acme.search("cello", subject="ada")["results"][0] for _ in range(20)]
    assert last["score"]["frequency"] > first["score"]["frequency"] > 0
    assert last["relevance"] == first["relevance"]


def test_near_copies_do_not_fill_the_results(roomy):
    store(roomy, [f"Drinks strong black coffee every morning, entry {n}" for n in range(150)])
    store(roomy, ["Buys coffee beans from a roaster in Leeds"])
    assert "Buys coffee beans from a roaster in Leeds" in texts(roomy, "morning coffee")


def test_an_explanation_adds_up_to_the_rank(acme):
    store(acme, ["Ines: Is ticket ab-12 about the boiler?", "Bo: Yes, it leaks"], conversation="c")
    results = acme.search("Ines boiler ab-12", subject="ada", explain=True)["results"]
    for result in results:
        parts = result["explanation"]
        total = parts["words"] + parts["meaning"] + parts["identifier"] + parts["neighbours"]
        assert total * math.prod(parts["factors"].values()) == pytest.approx(parts["score"], 1e-2)
    assert 1 > results[0]["relevance"] > results[1]["relevance"] > 0
    assert "speaker" in results[0]["explanation"]["factors"]
    assert "explanation" not in acme.search("boiler", subject="ada")["results"][0]


def test_the_end_of_a_very_long_memory_is_found(acme):
    long = " ".join(f"word{number}" for number in range(3400)) + " marzipan"
    store(acme, [*EVERYDAY, long])
    assert texts(acme, "marzipan")[0] == long
    assert texts(acme, long)[0] == long


def test_a_result_keeps_unusual_values_of_its_metadata(acme):
    metadata = {"serial": 10**30, "dose": 1e-7, "note": '"\u2028</script>\\🐝', "none": [None, {}]}
    store(acme, ["Keeps bees"], metadata=metadata)
    [result] = acme.search("bees", subject="ada")["results"]
    assert result["metadata"] == metadata


def test_a_weak_match_is_returned_only_beside_one_that_passes_the_floor(acme, monkeypatch):
    weak, strong = "Grows tomatoes on the balcony", "Paints the balcony railing every spring"
    query = "when is the balcony railing painted?"
    store(acme, [weak])
    monkeypatch.setattr(ranking, "floor", lambda size, parsed: 0)
    [hit] = acme.search(query, subject="ada", explain=True)["results"]
    similarity = hit["explanation"]["meaning"] / ranking.MEANING
    monkeypatch.setattr(ranking, "floor", lambda size, parsed: 1.3 * similarity)
    assert texts(acme, query) == []

    store(acme, [strong])

    assert texts(acme, query) == [strong, weak]
