import pytest

from memgov.rating.classes import infer_ttl_class


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I prefer tea.", "preference"),
        ("Ana: I am allergic to nuts.", "preference"),
        ("我住在成都。", "preference"),
        ("TODO: write the release notes", "task"),
        ("The rollout is blocked on a review.", "task"),
        ("待办：更新文档", "task"),
        ("The server runs Ubuntu 24.04.", "environment"),
        ("数据库版本是16.2", "environment"),
        ("I'm working on a painting.", "general"),
        ("Does the server run Ubuntu 24.04?", "general"),
        ("", "general"),
    ],
)
def test_the_class_follows_the_wording(text, expected):
    assert infer_ttl_class(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sent the draft to the client.", "task"),
        ("I am allergic to nuts.", "preference"),
        ("The server runs Ubuntu 24.04.", "environment"),
    ],
)
def test_within_a_task_only_neutral_text_becomes_task(text, expected):
    assert infer_ttl_class(text, has_task=True) == expected


def test_a_lasting_fact_keeps_a_mixed_text_from_expiring():
    assert infer_ttl_class("TODO: book lunch. I have coeliac disease.") == "preference"


def test_one_line_about_a_version_does_not_make_a_document_expire():
    document = " ".join(f"Chapter {number} tells of the firm's history." for number in range(6))
    assert infer_ttl_class(f"{document} The server runs Ubuntu 24.04.") == "general"
    assert infer_ttl_class(f"{document} The server runs Ubuntu 24.04.", has_task=True) == "task"
