"""What becomes of a statement when a similar one follows a month later."""

import time
from collections import Counter

import pytest

from memgov.text.analysis import Analysis
from memgov.text.pairs import differ_in_detail, may_be_related
from tests.api.support import Mem0
from tests.customer import Customer, ago
from tests.text.test_importance import read


def outcome(customer, earlier, later, subject="ada", **fields):
    first = customer.remember(earlier, subject=subject, created_at=ago(days=30), **fields)
    if customer.remember(later, subject=subject, **fields)["id"] == first["id"]:
        return "merged"
    first = customer.read(first)
    if first["reason"] == "superseded":
        return "superseded"
    return "asked" if first["uncertain"] else "kept"


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        ("My address is 4 Elm Road", "My new address is 9 Oak Lane", "superseded"),
        ("I work at Alder", "I started a new job at Birch", "superseded"),
        ("I live in Porto", "I live in Tartu", "superseded"),
        ("I live in Berlin", "I live in Kreuzberg", "asked"),
        ("Vivo en Sevilla", "me acabo de mudar a Bilbao", "superseded"),
        ("Always answer in French", "English from now on", "asked"),
        ("I work at Alder", "I have two jobs. I work at Birch.", "asked"),
        ("fumo un paquete al día", "por fin he dejado el tabaco", "asked"),
        ("我住在南昌", "刚搬到厦门", "superseded"),
        ("Asked for a quiet art gallery", "Loved the modern art museum", "kept"),
        ("I live in Cork", "I moved to Galway", "superseded"),
        ("Ich spreche Polnisch", "Ich spreche auch Dänisch", "kept"),
        ("i live in ghent", "I live in Ghent.", "merged"),
        ("tengo epilepsia", "soy epiléptica", "merged"),
        ("I'm allergic to peanuts", "I'm not allergic to peanuts after all", "asked"),
        ("Ich habe Asthma", "ich hab doch kein Asthma", "asked"),
        ("I live in Leeds", "i live in leeds lol", "merged"),
        ("I'm good at math.", "I enjoy math.", "kept"),
        ("I use Salesforce.", "Salesforce is my employer.", "kept"),
        ("木の家具が好き", "家具は木で自作してる", "kept"),
        ("我常用淘宝", "我在淘宝有个店", "kept"),
        ("J'ai un filleul à Lille.", "J'ai une filleule à Lille.", "kept"),
        ("Vivo en Medellín.", "yo vivo en medellin", "merged"),
        ("I'm allergic to cats", "My son is no longer allergic to cats", "kept"),
        ("Ich nehme Marcumar", "Ich nehme jetzt auch Eisen", "kept"),
        ("soy vegana", "ya te dije que soy vegana", "merged"),
    ],
)
def test_an_update_is_noticed_a_repeat_merged_and_what_both_holds_kept(
    acme, earlier, later, expected
):
    assert outcome(acme, earlier, later) == expected


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("tomo 20 mg de omeprazol", "tomo 40 mg de omeprazol"),
        ("my locker code is aB12", "my locker code is Ab12"),
        ("the limit is 5 mW", "the limit is 5 MW"),
        ("j'ai yoga le mardi soir", "le jeudi soir j'ai yoga"),
        ("my dentist is called Okafor", "I see a dentist called Okoro"),
        ("ich esse gern fisch", "ich esse nicht gern fisch"),
        ("我有两个孩子", "我有三个孩子"),
        ("我每月房租三千五", "我每月房租三千零五"),
        ("we fly out in aug", "we fly out in oct"),
        ("our office is on the third floor", "we have an office on the fifth floor"),
        ("tengo dos hijos", "tengo tres hijos"),
        ("I take 20 mg of it", "I take 20 mcg of it"),
        ("Mein Arzt heißt Okafor", "Mein Arzt heißt Okoro"),
        ("I prefer tea to coffee", "I prefer coffee to tea"),
        ("Kofi reviews Lena's code", "Lena reviews Kofi's code"),
        ("小王喜欢小李", "小李喜欢小王"),
        ("Je code en C.", "Je code en C#."),
        ("I use C", "I use C++"),
        ("my blood type is O+", "my blood type is O-"),
        ("meine Blutgruppe ist A+", "meine Blutgruppe ist A-"),
        ("pago 900 € de alquiler", "pago 900 $ de alquiler"),
        ("ma vue est à -2", "ma vue est à +2"),
    ],
)
def test_texts_that_differ_in_a_number_a_date_a_name_a_negation_or_order_never_merge(
    acme, monkeypatch, first, second
):
    monkeypatch.setattr("memgov.text.pairs._merge_threshold", lambda *texts: 0)
    assert outcome(acme, first, second) != "merged"


def test_on_tidy_pairs_most_are_found_and_no_true_fact_is_lost(outsider):
    customer = Customer.create("pairs", max_memories=1000)
    counts = Counter(
        (row["label"], outcome(customer, row["earlier"], row["later"], f"s{n}", protected=False))
        for n, row in enumerate(read("tests/text/data/tidy_pairs.tsv"))
    )
    assert counts["conflict", "merged"] == counts["related", "merged"] == 0
    assert counts["repeat", "superseded"] == counts["related", "superseded"] == 0
    assert counts["repeat", "merged"] > counts["repeat", "kept"] + counts["repeat", "asked"]
    noticed = counts["conflict", "superseded"] + counts["conflict", "asked"]
    assert noticed > counts["conflict", "kept"]


def test_one_event_on_two_days_is_found_on_either(clock, acme):
    days = {"1 July 2026": "2026-07-01T09:00:00Z", "20 July 2026": "2026-07-20T09:00:00Z"}
    ids = [
        acme.remember("Walked the dog", subject="u", created_at=at)["id"] for at in days.values()
    ]
    assert [acme.found(f"What did I do on {day}?", subject="u")[0] for day in days] == ids
    assert len(set(ids)) == 2
    again = acme.remember("Walked the dog", subject="u", created_at="2026-07-20T18:00:00Z")
    assert again["id"] == ids[1]


@pytest.mark.parametrize(
    ("text", "later", "count"),
    [
        ("I have surgery tomorrow", "03-04", 2),
        ("I have surgery tomorrow", "03-03", 1),
        ("Ich habe morgen eine Operation", "09-09", 2),
        ("我明天做手术", "09-09", 2),
        ("My chemotherapy starts next week", "03-04", 1),
        ("My chemotherapy starts next week", "04-04", 2),
        ("I was diagnosed with asthma last year", "09-09", 1),
        ("Ich spritze jeden Morgen Insulin", "09-09", 1),
        ("Tomo levotiroxina por la mañana", "09-09", 1),
    ],
)
def test_the_same_words_are_a_repeat_only_if_they_mean_the_same_day(
    clock, acme, text, later, count
):
    for day in ("03-03", later):
        acme.remember(text, subject="u", created_at=f"2026-{day}T10:00:00Z")
    assert len(acme.all("/memories")) == count


@pytest.mark.parametrize("second", ["im allergic to peanuts", "I am allergic to peanuts"])
def test_a_repeat_in_three_runs_is_one_result_and_each_run_keeps_its_own(acme, second):
    mem0 = Mem0(acme)
    wordings = ("I'm allergic to peanuts", second, "I have a peanut allergy")
    for run, text in enumerate(wordings):
        mem0.add(text, user_id="u", run_id=f"chat-{run}")
    assert len(mem0.found("peanuts", {"user_id": "u"})) == 1
    mem0.call("DELETE", "/v1/memories", run_id="chat-0")
    assert len(mem0.found("peanuts", {"user_id": "u"})) == 1
    assert mem0.listed({"user_id": "u", "run_id": "chat-2"}) == [wordings[2]]


def test_an_edited_copy_is_a_result_of_its_own(acme):
    first, _ = (Mem0(acme).add("I love green tea", user_id="u", run_id=run) for run in "ab")
    acme.patch(f"/memories/{first['id']}", content="I love green apples")
    assert len(acme.found("green", subject="u")) == 2


def test_an_update_in_a_later_run_supersedes_but_not_in_another_app_or_task(clock, acme):
    month_ago = int(time.time() - 30 * 86_400)
    for user, places in {"runs": "run_id", "apps": "app_id"}.items():
        Mem0(acme).add("I live in Lisbon", user_id=user, timestamp=month_ago, **{places: "one"})
        Mem0(acme).add("I live in Berlin", user_id=user, **{places: "two"})
    acme.remember("I live in Lisbon", subject="tasks", task="one", created_at=ago(days=30))
    acme.remember("I live in Berlin", subject="tasks", task="two")
    found = [len(acme.found("where do I live", subject=name)) for name in ("runs", "apps", "tasks")]
    assert found == [1, 2, 2]


def test_notes_of_what_somebody_did_are_not_disputed(acme):
    notes = [
        "Wants tickets for the Vermeer exhibition",
        "Bought an exhibition catalogue",
        "Refund of 5116 EUR for the Nairobi hotel is due in April",
        "Refund of 5775 EUR for the Kyoto hotel is due in May",
    ]
    for days, note in enumerate(notes):
        acme.remember(note, subject="ada", created_at=ago(days=30 - 5 * days))
    assert acme.all("/conflicts") == []
    assert len(acme.all("/memories", state="active")) == len(notes)


def test_an_earlier_text_is_not_read_again_for_one_that_cannot_repeat_or_update_it():
    earlier = Analysis("I collect 45 rpm records")
    assert not may_be_related(earlier, Analysis("I collect 78 rpm records"))
    assert may_be_related(earlier, Analysis("collecting 45 rpm records is my hobby"))
    assert not earlier.is_read


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("我今年四十二岁", "我今年42岁了"),
        ("Our office is on the fifth floor", "our office is on the 5th floor btw"),
        ("My mobile is 07700 900311", "my mobile number's 07700900311"),
        ("房租每月三千五", "房租每月3500"),
        ("We fly on 9 August", "our flight is aug 9th"),
    ],
)
def test_one_number_or_date_in_two_spellings_is_no_difference(first, second):
    assert not differ_in_detail(first, second)


@pytest.mark.parametrize("pair", [("押金叁万元", "押金伍万元"), ("他廿五岁", "他卅五岁")])
def test_formal_chinese_numerals_are_numbers(pair):
    assert differ_in_detail(*pair)
