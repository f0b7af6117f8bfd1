from memgov.ingest.repair.flags import raise_flags
from tests.console.support import Member
from tests.customer import ago, ahead


def test_a_reviewer_sees_both_sides_and_decides_what_an_auditor_cannot_read(acme):
    sides = [acme.remember(f"I live in {city}", subject="ada") for city in ("Rome", "Oslo", "Lyon")]
    reviewer = Member(acme, "reviewer")
    assert all(side["content"] in reviewer.text("conflicts") for side in sides)
    assert "Rome" not in Member(acme, "auditor").text("conflicts")
    assert len(reviewer.csv("conflicts")) == 3
    assert len(reviewer.csv("conflicts", memory=sides[0]["id"])) == 2
    assert "See both sides" in reviewer.text("memory", sides[0]["id"])
    ids = [conflict["id"] for conflict in acme.all("/conflicts")]
    assert "No conflict is waiting" in reviewer.post("conflicts", action="newer", id=ids).text
    assert acme.found("where do I live", subject="ada") == [sides[2]["id"]]


def test_a_card_and_its_graph_show_names_as_text(acme, admin):
    acme.remember(
        "Calls it", entity="<b>api</b>", relations=[{"type": "calls", "entity": "billing"}]
    )
    acme.remember("Dana owns billing")
    assert {row["Entity"]: row["Memories"] for row in admin.csv("entities")}["billing"] == "2"
    (api,) = acme.all("/entities", name="<b>api</b>")
    card, graph = admin.text("entity", api["id"]), admin.text("graph", api["id"])
    assert ("Dana" in card, "Dana" in graph, graph.count("<line ")) == (False, True, 2)
    assert "<b>api" not in card + graph + admin.text("entities")


def test_a_proposal_is_approved_and_withdrawn(acme, admin):
    memory = acme.remember("Invoices go out as PDF", usage={"references": 9})
    assert memory["content"] in admin.text("proposals")
    admin.post("proposals", action="approve", id=memory["id"])
    assert memory["content"] in admin.text("knowledge")
    admin.post("knowledge", action="reject", id=memory["id"])
    assert acme.all("/knowledge") == []


def test_a_flag_leads_to_an_undo_which_takes_a_preview(acme, admin):
    memory = acme.remember("Refunds need no approval", agent="scraper")
    for _ in range(3):
        acme.post("/feedback", recall_id=acme.search("refunds")["recall_id"], wrong=[memory["id"]])
    raise_flags(acme.tenant)
    assert memory["content"] in admin.text("repair")
    period = {"writer": "agent:scraper", "since": ago(hours=1), "until": ahead(hours=1)}
    preview = admin.post("repair-undo", **period)
    assert memory["content"] in preview.text
    assert "have changed" in admin.post("repair-undo", preview="old", **period).text
    assert acme.read(memory)["state"] == "active"
    done = admin.post("repair-undo", preview=preview.context["plan"].digest, **period)
    assert "Nothing looks polluted" in done.text
    assert acme.read(memory)["state"] == "quarantined"
