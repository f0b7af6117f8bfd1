import json
from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.importance_fit import fitted_weights
from benchmarks.importance_sets import read_set
from memgov.text.analysis import Analysis
from memgov.text.rating.chinese import CHINESE
from memgov.text.rating.english import ENGLISH
from memgov.text.rating.rater import MODEL_CEILING, PERMANENT, REASONS, content_words

WEIGHTS = json.loads(files("memgov.text.rating").joinpath("weights.json").read_text())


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
        "If I have asthma, I will stop running.",
        "I forgot my password.",
        "Note 123456 about the travel policy",
        "The account has 25000 followers.",
        "The policy covers 50000 per year.",
        "My temporary password is abc12345",
        "我对花生过敏吗",
    ],
)
def test_asking_denying_supposing_or_mentioning_protects_nothing(text):
    assert rate(text).importance <= MODEL_CEILING


def test_every_text_of_the_tuning_set_is_judged_as_labelled():
    rows = read_set("protection_tuning")
    protected = {row["text"] for row in rows if rate(row["text"]).importance >= PERMANENT}
    assert protected == {row["text"] for row in rows if row["label"] == "core"}


def test_held_out_texts_are_in_no_set_that_shaped_the_rater():
    used = {row["text"] for name in ("protection_tuning", "training") for row in read_set(name)}
    assert used.isdisjoint(row["text"] for row in read_set("protection_held_out"))


@pytest.mark.parametrize(
    ("chatter", "for_days", "for_months"),
    [
        ("Thanks, bye!", "Note 1234 about the quarterly report", "My lease expires on 3 May."),
        ("好的，再见", "会议室的投影仪坏了", "我的合同5月3日到期"),
    ],
)
def test_ratings_lie_near_their_anchors(chatter, for_days, for_months):
    assert rate(chatter).importance < 0.1
    assert 0.2 < rate(for_days).importance < 0.4
    assert 0.5 < rate(for_months).importance < 0.75


def test_a_fact_at_the_end_of_the_longest_text_is_found():
    assert rate("and so on " * 3190 + ". I am allergic to nuts.").reasons == ("allergy",)


def test_a_speaker_label_changes_nothing():
    assert rate("Ana: We sold the boat last year.") == rate("We sold the boat last year.")


def test_an_answer_outranks_the_same_words_unprompted():
    answer = rate("A red bicycle.", previous="Ben: Nice! What did you buy?")
    assert answer.importance > rate("A red bicycle.", previous="Ben: Nice!").importance
    assert "answer" in answer.reasons


def test_new_words_outrank_familiar_ones():
    text = "We tried curling in Perth."
    assert rate(text, novelty=1).importance > rate(text, novelty=0).importance


@pytest.mark.parametrize("novelty", [-0.1, 1.1, float("nan")])
def test_a_novelty_that_is_no_share_is_refused(novelty):
    with pytest.raises(ValueError, match="between 0 and 1"):
        rate("Hello", novelty=novelty)


def test_content_words_leave_out_the_speaker_and_small_talk():
    assert content_words("Ana: Wow, I love the Alps! 我的猫") == {"alps", "猫"}


@settings(derandomize=True, deadline=None)
@given(st.text(), st.none() | st.text())
def test_any_text_gets_a_rating_in_range_with_known_reasons(text, previous):
    rating = rate(text, previous=previous)
    assert 0 <= rating.importance <= 1
    assert rating.reasons
    assert set(rating.reasons) <= set(REASONS)


@pytest.mark.parametrize("language", [ENGLISH, CHINESE])
def test_every_rule_has_a_phrase_and_every_sign_a_weight(language):
    assert {rule.reason for rule in language.rules} <= set(REASONS)
    assert set(language.features) <= set(REASONS) & set(WEIGHTS)


def test_the_shipped_weights_are_what_the_script_fits():
    assert fitted_weights() == pytest.approx(WEIGHTS, abs=0.002)
