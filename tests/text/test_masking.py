import pytest
import regex

from memgov.text import masking
from memgov.text.masking import UNCHECKED, Masker, compile_pattern

SLOW, BAIT = r"(a|aa)+$", "a" * 60 + "!"


@pytest.mark.parametrize(
    ("before", "found", "after", "kind"),
    [
        ("Pays with ", "4111 1111 1111 1111", " 12/29", "card"),
        ("In 2024 ", "5555-5555-5555-4444", ".", "card"),
        ("amex ", "3782 822463 10005", "", "card"),
        ("卡号", "４１１１１１１１１１１１１１１１", "。", "card"),
        ("SSN ", "078-05-1120", ",", "national_id"),
        ("my ssn is ", "078051120", "", "national_id"),
        ("身份证", "11010519491231002X", "号", "national_id"),
        ("NINO ", "AB 12 34 56 C", ".", "national_id"),
        ("Pay ", "DE89 3704 0044 0532 0130 00", " now", "iban"),
        ("Pay ", "BE68 5390 0754 7034", " from home", "iban"),
        ("", "GB82WEST12345698765432", "", "iban"),
        ("key ", "sk-" + "a1" * 16, " works", "secret"),
        ("", "AKIA" + "X" * 16, "", "secret"),
        ("DB_PASSWORD=", "hunter", " ok", "secret"),
        ("The password is ", "hunter2", " now", "secret"),
        ("密码是", "abc123", "。", "secret"),
        ("postgres://app:", "pw", "@db/x", "secret"),
        ("", "-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----", " end", "secret"),
    ],
)
def test_sensitive_text_is_masked_and_its_surroundings_stay(before, found, after, kind):
    assert Masker([]).text(before + found + after) == f"{before}[redacted:{kind}]{after}"


@pytest.mark.parametrize(
    "text",
    [
        "Order 4111 1111 1111 1112",
        "Call 415-555-0134 on 2026-03-01, at 1772357400000",
        "GB83WEST12345698765432",
        "110105194912310021",
        "The password is wrong.",
        "score 0.4111111111111111",
    ],
)
def test_what_only_looks_sensitive_stays(text):
    assert Masker([]).text(text) == text


def test_matches_that_overlap_are_masked_as_one():
    assert Masker([r"1111 ab", "x*"]).text("4111 1111 1111 1111 ab c") == "[redacted:card] c"


def test_keys_numbers_and_fields_named_as_secrets_are_masked_at_any_depth():
    value = {"a": [{"n": 4111111111111111, "api_key": "x", "max_tokens": 5}], "078-05-1120": True}
    assert Masker([]).value(value) == {
        "a": [{"n": "[redacted:card]", "api_key": "[redacted:secret]", "max_tokens": 5}],
        "[redacted:national_id]": True,
    }


def test_a_slow_pattern_withholds_its_text_and_then_the_rest_of_the_answer(monkeypatch):
    monkeypatch.setattr(masking, "SECONDS_FOR_AN_ANSWER", 0.25)
    masker = Masker([SLOW])
    assert masker.value([BAIT, "plain"]) == [UNCHECKED, "plain"]
    assert set(masker.value([f"{BAIT}{n}" for n in range(500)] + ["late"])) == {UNCHECKED}


@pytest.mark.parametrize(
    "pattern",
    [
        "((a{999}){999}){999}",
        "a{99999999}",
        "(" * 40 + "a" + ")+" * 40,
        "(?x)a{9 9}",
        "(?R)",
        "(?au)a",
    ],
)
def test_a_pattern_that_would_blow_up_is_never_compiled(pattern):
    with pytest.raises(regex.error):
        compile_pattern(pattern)
    assert Masker([pattern]).text("text") == UNCHECKED
