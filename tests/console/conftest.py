import shutil

import pytest
from playwright.sync_api import sync_playwright

from memgov.home import DEMO_SIGN_IN, read_record
from tests.console.support import Member, Visitor
from tests.instances import Instance


@pytest.fixture
def admin(acme):
    return Member(acme, "admin")


@pytest.fixture(scope="session")
def demo():
    """A real `memgov up --demo`. Tests that use it are marked slow."""
    with Instance("--demo") as instance:
        instance.sign_in = read_record(instance.home / DEMO_SIGN_IN)
        yield instance


@pytest.fixture
def visitor(demo):
    """The system's Chromium. Playwright's event loop ends with the test: Django refuses one."""
    chromium = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None
    )
    assert chromium, "The console's journeys need Chromium on the PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        visitor = Visitor(browser.new_page(base_url=demo.url, reduced_motion="reduce"))
        yield visitor
        browser.close()
    assert not visitor.errors
