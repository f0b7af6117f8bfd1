import re

import httpx
import pytest
from playwright.sync_api import expect

from memgov.console.demo.content import TRAVEL
from memgov.console.demo.interests import SKIING, SUBJECT

pytestmark = pytest.mark.slow

WORKER_MS = 90_000


def test_an_officer_takes_a_request_to_a_verified_receipt(demo, visitor, tmp_path):
    page = visitor.page
    made = demo.run_json("create_tenant", "journey")
    officer = demo.run_json("add_member", "journey", "dpo@example.com", "--role=compliance_officer")
    key = {"Authorization": f"Bearer {made['api_key']}"}
    memories = [
        {"content": "Prefers aisle seats", "subject": "u-17"},
        {"content": "Shared a taxi with Ada Quillon", "subject": "u-18"},
    ]
    batch = f"{demo.url}/api/v1/memories/batch"
    httpx.post(batch, json={"memories": memories}, headers=key, timeout=60).raise_for_status()

    def follow(name):
        page.locator("main").get_by_role("link", name=name, exact=True).click(timeout=WORKER_MS)
        visitor.check()

    visitor.sign_in(officer["email"], officer["password"])
    visitor.open("Requests")
    follow("Record a request")
    page.get_by_label("Subject").fill("u-17")
    page.get_by_label("Aliases").fill("Ada Quillon")
    visitor.press("Record the request")
    follow("Preview the erasure")
    expect(page.get_by_text("Memories that this reaches: 1")).to_be_visible()
    page.get_by_label("Type ERASE to confirm").fill("ERASE")
    visitor.press("Erase for good")

    expect(page.get_by_text("Shared a taxi with Ada Quillon")).to_be_visible(timeout=WORKER_MS)
    visitor.check()
    page.get_by_label("Select row 1").check()
    visitor.press("Erase")
    visitor.press("Confirm")
    expect(page.locator(".page-heading .pill-green")).to_have_text("Erased", timeout=WORKER_MS)

    follow("Receipt")
    expect(page.get_by_text("Signature verified.")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the JWS").click()
    download.value.save_as(tmp_path / "receipt.jws")
    (tmp_path / "jwks.json").write_bytes(httpx.get(f"{demo.url}/.well-known/jwks.json").content)
    demo.run("verify_receipt", tmp_path / "receipt.jws", "--keys", tmp_path / "jwks.json")
    assert httpx.get(f"{demo.url}/api/v1/memories", headers=key).json()["results"] == []


# From an entry of the sidebar, the addresses of the links to follow, one page after another.
LINK_PATHS = {
    "Subjects": [r"/subjects/\d+/$", r"/erase/\?subject"],
    "Legal holds": ["/holds/new/"],
    "Audit log": [r"/audit/\d+/$"],
    "General": ["/settings/close/"],
    "Members": [r"/members/\d+/$"],
    "Agents": [r"/agents/\d+/$", "/keys/new/"],
    "Tenants": [r"/tenants/\d+/$"],
}


def test_the_pages_behind_the_sidebar_are_accessible_and_real_workers_answer(demo, visitor):
    page = visitor.page
    visitor.sign_in(demo.sign_in["email"], demo.sign_in["password"])
    for entry, patterns in LINK_PATHS.items():
        visitor.open(entry)
        for pattern in patterns:
            page.wait_for_load_state()
            links = page.locator("main a").evaluate_all("all => all.map(a => a.href)")
            page.goto(next(link for link in links if re.search(pattern, link)))
            visitor.check()
    visitor.open("Health")
    visitor.press("Ping the workers")
    expect(page.get_by_text("erasure@")).to_be_visible()


@pytest.mark.parametrize(
    ("language", "profiling", "box", "objected"),
    [
        ("en", "Profiling", "Infer this subject's interests", "has objected to profiling"),
        ("zh-hans", "画像", "推断该数据主体的兴趣", "已反对画像"),
    ],
)
def test_an_officer_sees_a_drift_and_records_an_objection(
    demo, visitor, language, profiling, box, objected
):
    page = visitor.page
    visitor.sign_in(demo.sign_in["email"], demo.sign_in["password"])
    page.goto(f"/t/{TRAVEL.slug}/subjects/?subject={SUBJECT}")
    page.context.add_cookies([{"name": "django_language", "value": language, "url": demo.url}])
    page.get_by_role("link", name=SUBJECT).click()
    visitor.check()
    expect(page.locator("p", has=page.locator(".pill"), has_text="ski")).to_be_visible()
    page.get_by_role("link", name=re.compile("^ski")).click()
    expect(page.locator("tbody tr")).to_have_count(len(SKIING))

    for is_on in (False, True):
        page.get_by_role("link", name=profiling, exact=True).click()
        page.get_by_label(box).set_checked(is_on)
        page.locator("main form .btn-primary").click()
        visitor.check()
        expect(page.get_by_text(objected)).to_have_count(int(not is_on))
        expect(page.locator("canvas")).to_have_count(int(is_on))
