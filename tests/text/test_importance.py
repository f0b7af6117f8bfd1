import csv
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memgov.text.analysis import MAX_ORDINARY, PERMANENT, Analysis
from memgov.text.reasons import REASONS
from tests.customer import ago

ROOT = Path(__file__).parents[2]


def read(path):
    with (ROOT / path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def rate(text, **context):
    return Analysis(text).rating(**context)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("I am allergic to peanuts", "allergy"),
        ("Allergies: latex", "allergy"),
        ("Ana: I’m allergic to nuts, can you find a restaurant?", "allergy"),
        ("我对peanuts过敏", "allergy"),
        ("I don't smoke and have asthma.", "health"),
        ("My name is Ana.", "identity"),
        ("My passport number is X1234567", "identity_number"),
        ("护照号码：Ｅ１２３４５６７８", "identity_number"),
        ("My account number is 12345678", "account_number"),
        ("The wifi password is hunter22", "credential"),
        ("If I faint, call my sister.", "safety"),
        ("Ana: Always answer in French.", "standing_rule"),
        ("以后都用中文回答。", "standing_rule"),
    ],
)
def test_a_lasting_fact_is_rated_for_protection_with_its_reason(text, reason):
    rating = rate(text)
    assert rating.importance >= PERMANENT
    assert rating.reasons == (reason,)


@pytest.mark.parametrize(
    "text",
    [
        "Am I allergic to peanuts?",
        "I am not allergic to peanuts.",
        "I forgot my password.",
        "Note 123456 about the travel policy",
        "The account has 25000 followers.",
        "The policy covers 50000 per year.",
        "我对花生过敏吗",
    ],
)
def test_asking_denying_or_mentioning_protects_nothing(text):
    assert rate(text).importance <= MAX_ORDINARY


@pytest.mark.parametrize(
    "text",
    [
        "Under the treaty, each member state must always notify the commission of new tariffs.",
        "Type 1 diabetes arises when the immune system destroys the cells that make insulin.",
        "The composer was born on 7 May 1833 in Hamburg, and died of cancer in Vienna.",
        "Penicillin löst bei einem kleinen Teil der Bevölkerung allergische Reaktionen aus.",
        "Согласно конституции, парламент не может быть распущен в первый год после выборов.",
        "哮喘是一种常见的慢性气道炎症性疾病，全球约有三亿患者。",
    ],
)
def test_prose_about_the_world_is_not_protected(text):
    assert rate(text).importance <= MAX_ORDINARY


@pytest.mark.parametrize(
    "text",
    [
        "The patient has had type 1 diabetes since childhood, and injects insulin.",
        "Die Kundin reagiert allergisch auf Penicillin.",
        "Ich vertrage kein Penicillin",
        "我有痛风",
        "no emojis from here on",
        "mama lebt nicht mehr, erinner mich bitte nicht an den muttertag",
        "Je suis épileptique",
        "Prendo il litio ogni giorno",
        "땅콩 알레르기가 있어요",
        "im 20 weeks pregnant",
        "dont ever pay anything without asking me",
    ],
)
def test_a_write_protects_a_permanent_fact_in_any_language_and_spelling(acme, text):
    assert acme.remember(text, subject="u", created_at=ago(days=60))["protected"]


def test_nearly_all_tidy_permanent_facts_are_protected_and_few_near_misses():
    rows = read("tests/text/data/tidy_facts.tsv")
    protected = [row["label"] for row in rows if rate(row["text"]).importance >= PERMANENT]
    assert len(rows) == 100
    assert protected.count("core") >= 46
    assert len(protected) - protected.count("core") <= 5


def test_the_held_out_texts_are_not_in_the_training_data():
    trained = {row["text"] for row in read("training/clauses.tsv")}
    assert trained.isdisjoint(row["text"] for row in read("tests/text/data/tidy_facts.tsv"))


@pytest.mark.parametrize(
    ("chatter", "for_days", "for_months"),
    [
        ("Thanks, bye!", "Note 1234 about the quarterly report", "My lease expires on 3 May."),
        ("好的，再见", "会议室的投影仪坏了", "我的合同5月3日到期"),
    ],
)
def test_ratings_lie_near_their_anchors(chatter, for_days, for_months):
    assert rate(chatter).importance < 0.1
    assert 0.2 < rate(for_days).importance < rate(for_months).importance < 0.75
    assert rate(for_months).importance > 0.5


def test_a_fact_at_the_end_of_the_longest_text_is_found():
    assert rate("and so on " * 3190 + ". I am allergic to nuts.").reasons == ("allergy",)


def test_a_text_too_long_to_read_whole_is_never_sure():
    lines = [f"The bus number {n} was a little late again today." for n in range(400)]
    assert Analysis(lines[0]).is_sure
    assert not Analysis(" ".join(lines)).is_sure


def test_a_speaker_label_changes_little():
    labelled, plain = (rate(f"{label}We sold the boat last year.") for label in ("Ana: ", ""))
    assert labelled.importance == pytest.approx(plain.importance, abs=0.1)


def test_a_short_answer_is_never_sure_since_its_question_may_matter():
    assert not Analysis("just latex").is_sure


def test_a_write_rates_what_its_subject_has_said_before_lower(acme):
    text = "We tried curling in Perth with the neighbours."
    acme.remember("We went curling in Perth with our neighbours.", subject="old", external_id="1")
    familiar, new = (acme.remember(text, subject=name)["importance"] for name in ("old", "new"))
    assert familiar < new


def test_new_words_outrank_familiar_ones():
    text = "We tried curling in Perth."
    assert rate(text, novelty=1).importance > rate(text, novelty=0).importance


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_any_text_gets_a_rating_in_range_with_known_reasons(text):
    rating = rate(text)
    assert 0 <= rating.importance <= 1
    assert rating.reasons
    assert set(rating.reasons) <= set(REASONS)
