"""Browser tests that the console says what will happen, undoes it whole, and loses no typing."""

import json
import re

import httpx
import pytest
from playwright.sync_api import expect

from tests.customer import ago, ahead
from tests.operations.local.support import eventually

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)

EMAIL, PASSWORD = "admin@journeys.example.com", "an admin's passphrase"
CREATE_TENANTS = f"""
import json
from tests.customer import Customer
customers = [Customer.create(f"journey-{{n}}", max_memories=100) for n in range(7)]
for customer in customers:
    user = customer.member("{EMAIL}", "admin")
user.set_password("{PASSWORD}")
user.save()
print(json.dumps([(customer.slug, customer.secret) for customer in customers]))
"""


class Journey:
    """An admin in the browser, and an agent on the API, of one new tenant."""

    def __init__(self, visitor, url, slug, key):
        self.visitor, self.page, self.slug = visitor, visitor.page, slug
        self.client = httpx.Client(
            base_url=f"{url}/api/v1", headers={"Authorization": f"Bearer {key}"}, timeout=60
        )

    def api(self, method, path, **body):
        return self.client.request(method, path, json=body or None).raise_for_status().json()

    def remember(self, content, **fields):
        return self.api("POST", "/memories", content=content, **fields)["id"]

    def remember_many(self, count, **fields):
        memories = [{"content": f"note {n}", **fields} for n in range(count)]
        return self.api("POST", "/memories/batch", memories=memories)["results"]

    def sweep(self):
        path = f"/sweeps/{self.api('POST', '/sweeps', dry_run=False)['id']}"
        eventually(lambda: self.api("GET", path)["state"] == "done")
        return self.api("GET", path)["counts"]

    def open(self, path):
        self.page.goto(f"/t/{self.slug}/{path}")

    def press(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def submit(self, name):
        with self.page.expect_navigation():
            self.press(name)

    def shows(self, text):
        expect(self.page.locator("main")).to_contain_text(text)


@pytest.fixture(scope="module")
def tenants(demo, pytestconfig):
    created = demo.run("shell", "-v0", "--pythonpath", pytestconfig.rootpath, "-c", CREATE_TENANTS)
    return json.loads(created.stdout)


@pytest.fixture
def go(visitor, demo, tenants):
    visitor.sign_in(EMAIL, PASSWORD)
    journey = Journey(visitor, demo.url, *tenants.pop())
    with journey.client:
        yield journey


def test_a_preview_is_what_the_sweep_does_and_typing_survives_presets_and_a_rival(go):
    go.remember_many(10, ttl_class="task", importance=0.2, created_at=ago(days=19))
    go.open("policy/")
    go.page.get_by_label("Days for a task").fill("5")
    go.submit("Customer support")
    go.page.get_by_label("Days of observation").fill("0")
    go.submit("Strict GDPR")
    go.submit("Preview the change")
    deleted = go.page.get_by_role("row", name=re.compile("^Deleted")).locator("td")
    expect(deleted).to_have_text(["Deleted", "0", "10", "10"])
    go.api("PATCH", "/policy", backup_days=30)
    go.submit("Save the policy")
    go.shows("Now: 30")
    go.visitor.check()
    go.submit("Preview the change")
    go.submit("Save the policy")
    policy = go.api("GET", "/policy")
    assert (policy["weights"]["beta"], policy["max_age_days"], policy["backup_days"]) == (
        0.5,
        180,
        30,
    )
    assert go.sweep()["deleted"] == 10


def test_a_forecast_gives_its_reason_and_coming_up_leads_to_keeping_the_memory(go):
    go.remember_many(84, importance=0.8, ttl_class="general", created_at=ago(days=16))
    errand = go.remember("An errand", importance=0.1, ttl_class="task", created_at=ago(days=16))
    go.open("")
    go.shows("The next sweep will free 1.")
    go.open(f"memories/{errand}/")
    expect(go.page.locator(".next-step")).to_contain_text(re.compile(r"deleted.*Why: Quota", re.S))
    go.open("coming-up/")
    go.visitor.check()
    bar = go.page.evaluate(
        """() => Chart.getChart(document.querySelector("canvas"))
            .getDatasetMeta(3).data[0].getCenterPoint()"""
    )
    go.page.locator("canvas").click(position=bar)
    go.shows("An errand")
    go.visitor.check()
    go.page.get_by_label("Select row 1", exact=True).check()
    go.submit("Keep")
    go.shows("Kept: 1.")
    assert go.sweep()["deleted"] == 0


def test_a_deletion_takes_a_reason_and_an_undo_brings_the_true_fact_back(go):
    fields = {"subject": "Maria Chen", "protected": False, "agent": "scraper"}
    true = go.remember("I work at Alder", created_at=ago(days=3), **{**fields, "agent": None})
    false = go.remember("I work at Birch", **fields)
    (conflict,) = go.api("GET", "/conflicts")["results"]
    go.open("entities/?name=mar")
    go.page.get_by_role("link", name="Maria Chen").click()
    go.shows("Disputed")
    go.api("POST", f"/conflicts/{conflict['id']}/resolve", keep=[false])

    go.open(f"memories/{false}/")
    go.press("Delete")
    go.page.get_by_label("Reason (optional)").fill("Planted by a web page")
    go.page.keyboard.press("Enter")
    go.shows("Planted by a web page")
    go.shows("This memory had superseded others")
    go.visitor.check()
    go.open("repair/undo/")
    go.page.get_by_label("Key or agent").select_option("agent:scraper")
    go.page.get_by_label("Until").fill(ahead(hours=1)[:16])
    go.submit("Preview")
    go.shows("I work at Alder")
    go.submit("Undo these writes")
    assert go.api("GET", f"/memories/{true}")["state"] == "active"


def test_the_review_keys_undo_each_decision_and_skip_no_row(go):
    go.remember_many(90, importance=0.8, ttl_class="general", created_at=ago(days=30))
    go.sweep()
    go.open("review/")
    keys, links = go.page.keyboard, go.page.locator(".excerpt a")
    fourth = links.nth(3).get_attribute("href")
    keys.type("jxjxjxa")
    go.shows("Approved: 3.")
    expect(go.page.locator("tr.current a")).to_have_attribute("href", fourth)
    go.page.evaluate(
        """() => [1, 2].forEach(() => document.activeElement.dispatchEvent(
            new KeyboardEvent("keydown", {key: "a", bubbles: true})))"""
    )
    go.shows("of 26")
    expect(go.page.locator("tr.current")).to_have_count(1)
    keys.type("o")
    go.shows("What happens next")
    go.page.go_back()
    expect(go.page.locator("tr.current")).to_have_count(1)
    keys.type("u")
    go.shows("of 27")
    go.page.wait_for_load_state()
    keys.type("u")
    go.shows("of 30")


def test_an_old_form_does_not_win_and_a_reload_makes_no_second_key_or_request(go):
    memory = go.remember("Ship on Monday")
    go.open(f"memories/{memory}/edit/")
    go.page.get_by_label("What to remember").fill("Ship on Friday")
    go.api("PATCH", f"/memories/{memory}", content="Ship on Tuesday")
    go.submit("Save")
    go.shows("Now: Ship on Tuesday")
    go.submit("Save")
    assert go.api("GET", f"/memories/{memory}")["content"] == "Ship on Friday"

    go.open("keys/new/")
    go.page.get_by_label("Name", exact=True).fill("reloaded")
    go.submit("Create the key")
    go.page.reload()
    go.shows("You have already created this key")
    go.open("keys/")
    expect(go.page.get_by_role("cell", name="reloaded")).to_have_count(1)

    go.open("requests/new/")
    for _ in range(2):
        go.page.locator("[name=subject]").fill("ada")
        with go.page.expect_navigation():
            go.page.locator("main form .btn-primary").click()
        repeated = go.page.get_by_text("You have already recorded this request").count()
        if not repeated:
            go.page.go_back()
    assert (repeated, len(go.api("GET", "/erasures")["results"])) == (1, 1)


def test_lists_agree_before_a_sweep_and_small_edits_and_restores_tell_the_truth(go):
    go.remember("A lapsed offer", expires_at=ago(days=1), protected=False)
    memory = go.remember("Ship on Monday", tags=["Smith, J"], importance=0.5)
    go.open("memories/?reason=expired")
    expect(go.page.locator("tbody tr")).to_have_text([re.compile("A lapsed offer")])

    go.open(f"memories/{memory}/edit/")
    importance = go.page.locator("[name=importance]")
    importance.fill("")
    go.press("Save")
    expect(importance.and_(go.page.locator(":invalid, [aria-invalid=true]"))).to_be_visible()
    importance.fill("0.6")
    go.submit("Save")
    assert go.api("GET", f"/memories/{memory}")["tags"] == ["Smith, J"]
    go.open(f"audit/?memory={memory[-8:]}")
    go.shows("memory.edited")

    old = go.remember("An old address", created_at=ago(days=40))
    for each in (old, memory):
        go.api("POST", f"/memories/{each}/discard")
    go.api("PATCH", "/policy", max_age_days=30)
    go.open("backups/")
    go.page.locator("[data-tick-all]").first.check()
    go.submit("Restore")
    go.shows("Memories restored: 1.")
    go.shows("past the legal limit of 30 days")
    go.visitor.check()


def test_a_large_files_preview_is_checked_by_a_job(go):
    go.api("PATCH", "/policy", urgent_at=None)
    bad = (5, 59, 122, 203, 600)
    rows = [f"note {n % 50},{'high' if n in bad else 0.5}" for n in range(2, 602)]
    data = "\n".join(["content,importance", *rows]).encode()
    go.open("imports/")
    file = {"name": "notes.csv", "mimeType": "text/csv", "buffer": data}
    go.page.get_by_label("File", exact=True).set_input_files(file)
    go.shows("Line 5, 59, 122, 203, 600")
    go.shows("To be created50")
    go.visitor.check()
    assert go.api("GET", "/usage")["memories"] == 0
