"""Browser tests of the demo's pattern and statistic, in both languages."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

WORDS = {
    "en": ("Patterns", "Approve", "Approved", "Look now", "Statistics", "Count them", "Class"),
    "zh-hans": ("模式", "批准", "已批准", "立即查找", "统计", "开始统计", "类别"),
}


@pytest.mark.parametrize(("language", "epsilon"), [("en", "1"), ("zh-hans", "1.5")])
def test_a_pattern_is_approved_and_subjects_are_counted(demo, visitor, language, epsilon):
    patterns, approve, approved, look, statistics, count, by_class = WORDS[language]
    page, wording = visitor.page, f"Offer a car ({language})."
    visitor.sign_in(demo.sign_in["email"], demo.sign_in["password"])
    page.context.add_cookies([{"name": "django_language", "value": language, "url": demo.url}])
    page.goto("/t/demo-travel/")

    visitor.open(patterns)
    page.get_by_role("link", name="booked:flight → rented:car").click()
    visitor.check()
    page.locator("[name=wording]").fill(wording)
    visitor.press(approve)
    expect(page.get_by_role("row").filter(has_text=wording)).to_contain_text(approved)
    visitor.press(look)
    visitor.check()
    page.goto("/t/demo-travel/playground/?subject=ada.example&query=trip")
    expect(page.locator(".prompt-line", has_text=wording)).to_be_visible()

    visitor.open(statistics)
    expect(page.get_by_role("cell").filter(has_text="±").first).to_be_visible()
    left = float(page.locator("#budget-left").inner_text().split("/")[0])
    page.locator("[name=group_by]").select_option(label=by_class)
    page.locator("[name=epsilon]").fill(epsilon)
    visitor.press(count)
    expect(page.locator("section.card").first.get_by_role("row")).to_have_count(6)
    assert float(page.locator("#budget-left").inner_text().split("/")[0]) == left - float(epsilon)
    visitor.check()
