from datetime import UTC, date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memgov.text import tokens
from memgov.text.dates import named_period

TODAY = date(2027, 3, 3)


def period(query):
    found = named_period(tokens.fold(query), today=TODAY, zone=UTC)
    return found and (str(found.start.date()), (found.end - found.start).days)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("on 4th of July, 2025", ("2025-07-04", 1)),
        ("Sept. 9, 2025", ("2025-09-09", 1)),
        ("2025-02-28", ("2025-02-28", 1)),
        ("February 2024", ("2024-02-01", 29)),
        ("in June", ("2026-06-01", 30)),
        ("during 2024", ("2024-01-01", 366)),
        ("2025年3月4日", ("2025-03-04", 1)),
        ("2025년 3월", ("2025-03-01", 31)),
        ("last week", ("2027-02-22", 7)),
        ("the last week of May 2025", ("2025-05-01", 31)),
        ("3 days ago", ("2027-02-28", 1)),
        ("昨天", ("2027-03-02", 1)),
        ("May I march on?", None),
        ("03/04/2026", None),
        ("order 2024", None),
    ],
)
def test_a_date_in_a_query_is_parsed(query, expected):
    assert period(query) == expected


@pytest.mark.parametrize(
    ("one", "other"),
    [("bought shoes", "buying a shoe"), ("ＣＡＦÉ", "cafe"), ("Straße", "strasse")],
)
def test_forms_of_a_word_are_one_term(one, other):
    assert tokens.terms(one) == tokens.terms(other)


def test_versions_that_differ_only_in_their_dots_stay_apart():
    assert tokens.terms("1.2.3")[0] != tokens.terms("12.3")[0]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text() | st.from_regex(r"(in )?\d{1,4}[-年 ](may|\d\d?)[-月 ]\d{0,4}", fullmatch=True))
def test_any_text_is_parsed_into_terms_and_a_period_that_are_not_empty(text):
    assert all(tokens.terms(text))
    assert (period(text) or ("", 1))[1] > 0
