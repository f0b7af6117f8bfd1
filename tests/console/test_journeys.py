"""Browser tests in Chromium, against a real `memgov up --demo`."""

import re
import signal

import pytest
from playwright.sync_api import expect

from tests.customer import ago
from tests.operations.local.support import call, child, eventually

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)


def expect_text(visitor, text):
    expect(visitor.page.locator("main")).to_contain_text(text)
    visitor.check()


def follow(visitor, name):
    visitor.page.locator("main").get_by_role("link", name=name).first.click()


@pytest.fixture
def owner(visitor, demo):
    visitor.sign_in(demo.sign_in["email"], demo.sign_in["password"])
    visitor.check()
    return visitor


def test_an_admin_changes_the_policy_sweeps_and_restores(owner):
    page = owner.page
    owner.open("Policy")
    page.get_by_role("button", name="Customer support").click()
    expect(page.get_by_label("Weight of use")).to_have_value("0.5")
    page.get_by_label("Start at").fill("0.5")
    page.get_by_label("Relieve to").fill("0.45")
    owner.press("Preview the change")
    expect_text(owner, "What a sweep would do today")
    deleted = page.get_by_role("row", name=re.compile("^Deleted")).locator("td").last.inner_text()
    assert int(deleted) > 0
    owner.press("Save the policy")
    expect_text(owner, "is in force")

    owner.open("Sweeps")
    owner.press("Sweep now")
    owner.press("Confirm")
    expect_text(owner, "Its plan")
    expect(page.locator(".figures")).to_contain_text(f"Deleted{deleted}")

    follow(owner, "See its backups")
    expect_text(owner, f"of {deleted}")
    memory = page.locator(".excerpt a").first.get_attribute("href")
    page.get_by_label("Select row 1", exact=True).check()
    owner.press("Restore")
    expect_text(owner, "Memories restored: 1.")
    page.goto(memory)
    expect_text(owner, "Kept or restored recently")


CREATE_REVIEWER = """
from tests.customer import Customer
customer = Customer.create("busy", max_memories=100)
user = customer.member("reviewer@example.com", "reviewer")
user.set_password("a reviewer's passphrase")
user.save()
print(customer.secret)
"""


@pytest.fixture
def reviewer(visitor, demo, pytestconfig):
    """Sign in as a reviewer of a new tenant, which has thirty memories in the queue."""
    created = demo.run("shell", "-v0", "--pythonpath", pytestconfig.rootpath, "-c", CREATE_REVIEWER)
    key, old = created.stdout.strip(), {"importance": 0.8, "created_at": ago(days=30)}
    call(
        demo,
        key,
        "memories/batch",
        {"memories": [{"content": f"note {n}", **old} for n in range(90)]},
    )
    sweep = call(demo, key, "sweeps", {"dry_run": False})
    eventually(lambda: call(demo, key, f"sweeps/{sweep['id']}")["state"] == "done")
    visitor.sign_in("reviewer@example.com", "a reviewer's passphrase")


def test_a_reviewer_clears_the_queue_by_keyboard(visitor, reviewer):
    page = visitor.page
    visitor.open("Review")
    second = page.locator(".excerpt a").nth(1).get_attribute("href")

    page.keyboard.type("jjs")
    expect_text(visitor, "Kept: 1.")
    expect(page.locator(f'a[href="{second}"]')).to_have_count(0)
    page.keyboard.type("u")
    expect_text(visitor, "Back in the queue: 1.")
    page.keyboard.type("xjxp")
    expect_text(visitor, "Protected: 2.")

    page.get_by_label("All 28").check()
    page.get_by_label("Note").fill("Checked against the bookings")
    visitor.press("Approve")
    expect_text(visitor, "The queue is clear")
    follow(visitor, "Decided")
    expect_text(visitor, "reviewer@example.com")


@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 375)])
def test_each_page_of_the_sidebar_is_accessible_and_fits_the_screen(owner, theme, width):
    page = owner.page
    addresses = page.locator("#sidebar .nav-link").evaluate_all("all => all.map(a => a.href)")
    page.emulate_media(color_scheme=theme)
    page.set_viewport_size({"width": width, "height": 800})
    for address in addresses:
        page.goto(address)
        owner.check()
        assert page.evaluate("document.documentElement.scrollWidth") <= width, address


def test_the_api_reference_works_under_the_content_security_policy(visitor):
    visitor.page.goto("/api/docs")
    # Of a long list, Swagger UI renders only the routes that are in view.
    expect(visitor.page.get_by_text("/api/v1/memories").first).to_be_visible()


def test_signing_in_needs_no_redis(visitor, demo):
    redis = child(demo, "redis")
    redis.send_signal(signal.SIGSTOP)
    try:
        visitor.sign_in(demo.sign_in["email"], demo.sign_in["password"])
        expect_text(visitor, "Usage against the quota")
    finally:
        redis.send_signal(signal.SIGCONT)
