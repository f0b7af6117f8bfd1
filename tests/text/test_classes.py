import pytest

from memgov.text.analysis import Analysis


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
    assert Analysis(text).ttl_class == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sent the draft to the client.", "task"),
        ("I am allergic to nuts.", "preference"),
        ("The server runs Ubuntu 24.04.", "environment"),
    ],
)
def test_within_a_task_only_neutral_text_becomes_task(acme, text, expected):
    assert acme.remember(text, task="launch")["ttl_class"] == expected


def test_a_lasting_fact_keeps_a_mixed_text_from_expiring():
    assert Analysis("TODO: book lunch. I have coeliac disease.").ttl_class == "preference"


def test_one_line_about_a_version_does_not_make_a_document_expire(acme):
    document = " ".join(f"Chapter {number} tells of the firm's history." for number in range(6))
    assert Analysis(f"{document} The server runs Ubuntu 24.04.").ttl_class == "general"
    assert (
        acme.remember(f"{document} The server runs Ubuntu 24.04.", task="launch")["ttl_class"]
        == "task"
    )
