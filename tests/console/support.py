"""Console users for tests: through Django's test client, or in a real browser."""

import csv
from io import StringIO

from axe_playwright_python.sync_playwright import Axe
from django.test import Client
from django.urls import reverse


def values_of(page):
    """Return the data that a browser would send for the page's form."""
    return {f.name: "" if f.value() is None else f.value() for f in page.context["form"]}


class Member:
    """A signed-in member of the customer's tenant. Routes are given by name, without the slug."""

    def __init__(self, customer, role, email=None):
        self.slug = customer.slug
        self.user = customer.member(email or f"{role}@{customer.slug}.example.com", role)
        self.client = Client()
        self.client.force_login(self.user)

    def url(self, route, *args):
        return reverse(f"console:{route}", args=[self.slug, *args])

    def get(self, route, *args, status=200, **query):
        response = self.client.get(self.url(route, *args), query)
        assert response.status_code == status, response.status_code
        return response

    def text(self, route, *args, **query):
        return self.get(route, *args, **query).text

    def post(self, route, *args, status=200, **data):
        """Post the form, and return the page that it leads to."""
        url = self.url(route, *args)
        response = self.client.post(
            url, data, follow=True, headers={"Referer": self.url("overview")}
        )
        assert response.status_code == status, response.status_code
        return response

    def csv(self, route, *args, **query):
        text = self.get(route, *args, export="csv", **query).getvalue().decode("utf-8-sig")
        return list(csv.DictReader(StringIO(text, newline="")))


class Visitor:
    """A browser tab that collects console errors."""

    def __init__(self, page):
        self.page, self.errors = page, []
        page.on(
            "console", lambda message: message.type == "error" and self.errors.append(message.text)
        )
        page.on("pageerror", lambda error: self.errors.append(str(error)))

    def sign_in(self, email, password):
        self.page.goto("/")
        self.check()
        self.page.get_by_label("Email").fill(email)
        self.page.get_by_label("Password").fill(password)
        self.press("Sign in")
        self.page.wait_for_selector("#account-menu", state="attached")

    def open(self, entry):
        """Follow an entry of the sidebar."""
        link = self.page.get_by_role("link", name=entry, exact=True, include_hidden=True)
        sidebar = self.page.locator("#sidebar")
        for collapsed in sidebar.locator("details:not([open])", has=link).all():
            collapsed.locator("summary").click()
        sidebar.locator(link).click()
        self.check()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def check(self):
        """Assert that there was no console error, and that axe-core finds nothing serious here."""
        self.page.wait_for_load_state()
        violations = Axe().run(self.page).response["violations"]
        serious = [
            (violation["id"], [node["html"] for node in violation["nodes"][:3]])
            for violation in violations
            if violation["impact"] in ("serious", "critical")
        ]
        assert not serious, (self.page.url, serious)
        assert not self.errors, (self.page.url, self.errors)
