"""The preview keeps the chosen file in the page, which only a browser can show."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

TABLE = "Notes\n\nRemark;Client;Date\nTakes café au lait;u-17;03/04/2026\n=1+1;u-18;soon\n"


def test_an_admin_maps_a_spreadsheet_in_its_preview_and_imports_it(visitor, demo):
    page, file = visitor.page, {"name": "crm.csv", "mimeType": "text/csv"}

    def shows(text):
        expect(page.locator("main")).to_contain_text(text, timeout=60_000)

    visitor.sign_in(demo.sign_in["email"], demo.sign_in["password"])
    visitor.open("Memories")
    page.locator("main").get_by_role("link", name="Import").first.click()
    page.wait_for_load_state()
    page.get_by_label("File", exact=True).set_input_files(
        {**file, "buffer": TABLE.encode("cp1252")}
    )
    page.get_by_label("Encoding").select_option("cp1252")
    page.get_by_label("Remark").select_option("content")
    shows("No heading says subject")
    page.get_by_label("Client").select_option("subject")
    shows("is ambiguous")
    page.get_by_label("Dates").select_option("dmy")
    shows("April 3, 2026")
    preview = page.get_by_role("button", name="Preview")
    assert "btn-loading" in preview.evaluate("button => (button.click(), button.className)")
    expect(page.locator(".btn-loading")).to_have_count(0, timeout=60_000)
    visitor.check()

    visitor.press("Import")
    with page.expect_download(timeout=60_000) as download:
        page.get_by_role("link", name="Download the refused rows").click(timeout=60_000)
    assert '"\'=1+1","u-18","soon"' in download.value.path().read_text()
    shows("2 of 2 lines")
