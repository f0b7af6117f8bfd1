import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memgov.text.claims.claim import Contradiction
from memgov.text.claims.parser import contradiction_of_texts, parse_claims
from memgov.text.extraction.dialogue import Dialogue

PIECES = [
    *("I", "We", "You", "the", "My", "user's", "is", "am", "not", "do", "never", "also", "now"),
    *(
        "use",
        "likes",
        "and",
        "but",
        "today",
        "no longer",
        "Go",
        "1.22",
        "in",
        "owns",
        ",",
        ".",
        "?",
    ),
    *("我", "的", "是", "不", "用", "在", "负责", "了", "和", "、", "，", "。", "\n", "hi", "🙂"),
]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("The quota is 5 GB", "The quota is 5 Gb"),
        ("I weigh 70 kg", "I weigh 70 lb"),
        ("The offset is -5", "The offset is 5"),
        ("I like apples", "I like Apples"),
        ("I like Ana", "I like Anna"),
        ("I like tea", "I never liked tea"),
        ("I live in Rome", "I live in Rome since 2020"),
        ("Plan A is cheap", "Plan is cheap"),
        ("我喜欢猫", "我不喜欢猫"),
    ],
)
def test_a_number_name_unit_or_negation_keeps_two_texts_apart(first, second):
    assert parse_claims(first).gist not in (None, parse_claims(second).gist)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("We use Room 4", "We use Room 7"),
        ("The timeout is 2 minutes", "The timeout is 120 seconds"),
        ("I work at Alder", "I work at Birch, on weekends"),
        ("My sister lives in Rome", "My sister lives in Oslo"),
        ("My manager is Dana", "My manager is on holiday"),
    ],
)
def test_it_is_never_sure_where_both_may_hold(first, second):
    assert contradiction_of_texts(parse_claims(first), parse_claims(second)) < Contradiction.SURE


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.sampled_from([" ", ""]))
def test_any_text_can_be_read_and_gives_no_empty_fact(pieces, between):
    text = between.join(pieces)
    assert parse_claims(text).gist == parse_claims(f" {text} ").gist
    roles = enumerate(("user", "assistant", "user"))
    facts = Dialogue({number: {"role": role, "content": text} for number, role in roles}).facts()
    assert all(fact.content.strip() for fact in facts)


@pytest.mark.parametrize(
    ("earlier", "later", "found"),
    [
        ("I work for Alder", "I work for Birch", Contradiction.SURE),
        ("I work at Alder", "I work for Birch Labs", Contradiction.SURE),
        ("我在阿里巴巴工作", "我现在在腾讯上班", Contradiction.SURE),
        ("I work for Alder", "I work for Maria", Contradiction.UNSURE),
        ("I work for Alder Labs", "I work for Thandiwe", Contradiction.UNSURE),
        ("我在腾讯工作", "我在市场部工作", Contradiction.UNSURE),
        ("我在腾讯工作", "我在一家互联网公司工作", Contradiction.UNSURE),
    ],
)
def test_only_another_employer_takes_the_place_of_one(earlier, later, found):
    assert contradiction_of_texts(parse_claims(earlier), parse_claims(later)) == found


def test_a_wish_is_no_fact():
    assert parse_claims("我想住在杭州").claims == ()


def test_a_reported_question_names_no_entity():
    assert parse_claims("Asked whether Tallinn is good for cycling").claims == ()
