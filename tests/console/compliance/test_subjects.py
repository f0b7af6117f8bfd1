import json

from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.console.compliance.support import number_of, record_request

SCRIPT = "<script>alert(1)</script>"


def test_a_subjects_page_and_export_follow_aliases_and_are_audited(acme, officer):
    acme.act(acme.remember("liked coffee", subject="ada"), "discard")
    acme.remember("likes tea", subject="crm-7")
    acme.remember("unrelated", subject="bo")
    ada = number_of(acme, "ada")

    page = officer.post("subject-aliases", ada, aliases="crm-7\r\nLovelace, Ada").text

    assert ("liked coffee" in page, "likes tea" in page, "unrelated" in page) == (True, True, False)
    assert len(acme.events(action="content.viewed")[-1].data["memories"]) == 2
    assert [row["Subject"] for row in officer.csv("subjects", subject="lovelace")] == ["ada"]
    export = officer.get("subject-export", ada)
    lines = export.getvalue().splitlines()
    assert {json.loads(line)["content"] for line in lines} == {"liked coffee", "likes tea"}
    assert acme.events(action="subject.exported")


def test_an_auditor_cannot_test_whether_a_name_is_known(acme, auditor):
    acme.remember("likes tea", subject="ada")
    assert len(auditor.csv("subjects", subject="somebody else")) == 1


def test_a_restriction_hides_a_subject_from_agents_until_it_is_lifted(acme, officer):
    memory = acme.remember("likes tea", subject="ada")
    officer.post("subject-restrict", number_of(acme, "ada"), restricted="on")
    acme.read(memory, 404)
    officer.post("subject-restrict", number_of(acme, "ada"))
    acme.read(memory)


def test_a_consent_shares_memories_until_it_is_revoked(acme, admin):
    memory = acme.remember("likes tea", subject="ada", agent="travel")
    support = acme.with_key(agent="support")
    support.read(memory, 404)
    page = admin.post(
        "consent-new", number_of(acme, "ada"), from_agent="travel", to_agent="support"
    )
    support.read(memory)
    assert [list(row.values())[:4] for row in admin.csv("agents")] == [
        ["support", "0", "1", "travel (1)"],
        ["travel", "1", "0", ""],
    ]
    admin.post("consents", action="revoke", id=page.context["consents"][0].pk)
    support.read(memory, 404)


def plant(customer, member, text):
    """Put the text in every field that the compliance pages display."""
    customer.remember(text, subject=text, agent=text)
    number = number_of(customer, text)
    member.post("subject-aliases", number, aliases=f"{text} too")
    member.post("consent-new", number, from_agent=text, to_agent=f"{text} too", note=text)
    member.post("hold-new", subject=text, reason=text)
    request = record_request(member, text, reference=text)
    member.post("request-extend", request, reason=text)
    return number, request


LISTS = ("subjects", "requests", "holds", "consents", "agents")


def test_markup_stays_text_on_every_page_and_a_formula_in_every_export(acme, admin):
    number, request = plant(acme, admin, SCRIPT)
    plant(acme, admin, "=1+1")
    noted = acme.events(action="consent.given")[0].sequence
    pages = [
        *(admin.text(route) for route in LISTS),
        *(admin.text(route, number) for route in ("subject", "subject-aliases", "consent-new")),
        *(admin.text(route, request) for route in ("request", "request-erase")),
        *(admin.text(route, subject=number) for route in ("erase", "hold-new")),
        admin.text("audit-event", noted),
    ]
    assert [SCRIPT not in page and "&lt;script&gt;" in page for page in pages] == [True] * len(
        pages
    )
    for route in LISTS:
        cells = [cell for row in admin.csv(route) for cell in row.values()]
        assert "'=1+1" in cells, route
        assert not [cell for cell in cells if cell.startswith("=")], route


def test_no_list_takes_more_queries_as_it_grows(acme, admin):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            for route in (*LISTS, "audit", "report", "keys", "members"):
                admin.get(route)
        return len(captured)

    plant(acme, admin, "first")
    acme.with_key(subject="first")
    few = queries()
    for name in ("second", "third"):
        plant(acme, admin, name)
        acme.with_key(subject=name)
        acme.member(f"{name}@example.com", "auditor")
    assert queries() == few
