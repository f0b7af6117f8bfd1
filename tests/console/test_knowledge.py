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
    assert "Nothing is flagged" in done.text
    assert acme.read(memory)["state"] == "quarantined"


def test_quarantining_or_deleting_offers_to_bring_back_what_was_displaced(acme, admin):
    true = acme.remember("I work at Alder", subject="ada", protected=False, created_at=ago(days=3))
    false = acme.remember("I work at Birch", subject="ada", protected=False)
    assert "Bring them back" in admin.post("memories", action="quarantine", id=false["id"]).text
    assert [row["Id"] for row in admin.csv("displaced")] == [true["id"]]
    page = admin.post("memory", false["id"], action="delete", note="Planted")
    assert "I work at Alder" in page.text
    assert "Planted" in page.text
    admin.post("memory", false["id"], action="reinstate")
    assert acme.found("where do I work", subject="ada") == [true["id"]]
    assert admin.csv("displaced") == []


def test_people_are_found_by_a_part_of_their_name_and_their_cards_carry_it(acme, admin, settings):
    memory = acme.remember("I live in Rome", subject="María López")
    acme.remember("My name is Maria Chen", subject="u-17")
    acme.remember("I live in Oslo", subject="bo")
    found = {row["Entity"] for row in admin.csv("entities", name="mari")}
    assert found == {"María López", "Maria Chen"}
    page = admin.get("memory", memory["id"])
    cards = {name: entity for entity, name in page.context["entities"].items()}
    assert set(cards) == {"María López", "Rome"}
    admin.client.cookies[settings.LANGUAGE_COOKIE_NAME] = "zh-hans"
    card = admin.text("entity", cards["María López"])
    assert ("居住在" in card, "lives in" in card) == (True, False)


def test_a_card_marks_what_is_disputed_or_expired(acme, admin):
    for city in ("Rome", "Oslo"):
        acme.remember(f"I live in {city}", subject="ada")
    acme.remember("I work at Alder", subject="ada", expires_at=ago(days=1), protected=False)
    (ada,) = acme.all("/entities", name="user")
    facts = admin.get("entity", ada["id"]).context["facts"]
    assert {m.content[-4:]: [label for label, _ in marks] for _, m, marks in facts} == {
        "Rome": ["Disputed"],
        "Oslo": ["Disputed"],
        "lder": ["Expired"],
    }
    assert len(admin.csv("memories", reason="expired")) == 1
    acme.remember(
        "Ada has a cat", subject="ada", entity="user", relations=[{"type": "has", "entity": "Tom"}]
    )
    lines = admin.get("graph", ada["id"]).context["lines"]
    assert sorted(line.is_doubted for line in lines) == [False, True, True, True]


def test_a_graph_draws_fourteen_neighbours_and_says_what_it_leaves_out(acme, admin):
    for hub, count in (("api", 14), ("bus", 23)):
        for number in range(count):
            relations = [{"type": "calls", "entity": f"{hub}{number}"}]
            acme.remember(f"{hub} link {number}", entity=hub, relations=relations)
    api, bus = (admin.get("graph", acme.all("/entities", name=n)[0]["id"]) for n in ("api", "bus"))
    assert (len(api.context["nodes"]), api.context["left_out"]) == (15, 0)
    assert "do not fit in the drawing: 3." in bus.text


def test_the_earlier_side_of_a_conflict_has_the_earlier_date_after_a_repeat(acme, admin):
    acme.set_policy(conflict_strategy="confirm")
    for city, days in (("Rome", 9), ("Oslo", 6), ("Rome", 3)):
        acme.remember(f"I live in {city}", subject="ada", created_at=ago(days=days))
    page = admin.text("conflicts")
    places = [page.index(text) for text in ("Oslo", ago(days=6)[:10], "Rome", ago(days=3)[:10])]
    assert places == sorted(places)


def test_a_conflict_between_masked_values_asks_by_their_dates(acme):
    for number, days in (("4111 1111 1111 1111", 9), ("5500 0000 0000 0004", 3)):
        fields = {"entity": "user", "attribute": "card number", "created_at": ago(days=days)}
        acme.remember(f"My card is {number}", subject="ada", protected=True, **fields)
    (conflict,) = acme.with_key(redact=True).all("/conflicts")
    assert "redacted" not in conflict["question"]
    assert f'"My card is …" with one value on {ago(days=9)[:10]}' in conflict["question"]


def test_the_audit_log_and_the_lists_take_a_short_id(acme, admin):
    memory, _ = acme.remember("Tea"), acme.remember("Rain")
    events = admin.csv("audit", memory=memory["id"][-8:])
    assert {event["memory"] for event in events} == {memory["id"]}
    assert [row["Id"] for row in admin.csv("memories", q=memory["id"][-8:])] == [memory["id"]]
