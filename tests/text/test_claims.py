import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memgov.text.claims.claim import Clash
from memgov.text.claims.parser import clash_of_texts, read
from memgov.text.extraction import facts_in, inferences_in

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
    assert read(first).gist not in (None, read(second).gist)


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
    assert clash_of_texts(read(first), read(second)) < Clash.SURE


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.sampled_from([" ", ""]))
def test_any_text_can_be_read_and_gives_no_empty_fact(pieces, between):
    text = between.join(pieces)
    assert read(text).gist == read(f" {text} ").gist
    assert all(fact.strip() for fact in [*facts_in(text), *inferences_in(text)])


@pytest.mark.parametrize(
    ("earlier", "later", "found"),
    [
        ("I work for Alder", "I work for Birch", Clash.SURE),
        ("I work at Alder", "I work for Birch Labs", Clash.SURE),
        ("我在阿里巴巴工作", "我现在在腾讯上班", Clash.SURE),
        ("I work for Alder", "I work for Maria", Clash.UNSURE),
        ("I work for Alder Labs", "I work for Thandiwe", Clash.UNSURE),
        ("我在腾讯工作", "我在市场部工作", Clash.UNSURE),
        ("我在腾讯工作", "我在一家互联网公司工作", Clash.UNSURE),
    ],
)
def test_only_another_employer_takes_the_place_of_one(earlier, later, found):
    assert clash_of_texts(read(earlier), read(later)) == found


def test_a_wish_is_no_fact():
    assert read("我想住在杭州").claims == ()


def test_a_reported_question_names_no_entity():
    assert read("Asked whether Tallinn is good for cycling").claims == ()
