from memgov.accounts.members import remove_member
from tests.console.compliance.support import number_of, record_request
from tests.console.support import Member
from tests.customer import run_jobs


def test_the_page_the_preview_and_the_export_count_alike_from_any_alias(acme, officer):
    own = acme.remember("Likes tea", subject="carla")
    acme.remember("Tastes", derived_from=[own["id"]])
    acme.remember("A visit", mentions=["c2"])
    acme.patch("/subjects/carla", aliases=["c2"])
    for number in (number_of(acme, "carla"), number_of(acme, "c2")):
        assert officer.get("subject", number).context["table"].paginator.count == 3
        assert officer.get("erase", subject=number).context["preview"].memories == 3
        assert len(officer.get("subject-export", number).getvalue().splitlines()) == 3


def test_an_officer_edits_what_the_export_withholds(acme, officer):
    shared = acme.remember("Carla: flu. Dmitri: <gout>", mentions=["carla", "dmitri"])
    number = number_of(acme, "carla")
    assert "Dmitri: &lt;gout&gt;" in officer.text("subject-review", number)
    officer.post("subject-review", number, item=shared["id"], version=1, content="Carla: flu.")
    export = officer.get("subject-export", number).getvalue()
    assert b"Carla: flu." in export
    assert b"gout" not in export


def test_the_review_of_an_export_says_whose_words_an_item_has(acme, officer):
    acme.remember("Likes chess", subject="dmitri")
    acme.remember("I have epilepsy", subject="carla", speaker="Dmitri")
    assert "<strong>Dmitri</strong>" in officer.text("subject-review", number_of(acme, "carla"))
    [item] = acme.get("/subjects/carla/export/withheld")["results"]
    assert item["speaker"] == "Dmitri"


def test_a_misspelt_hold_warns_and_held_evidence_downloads_during_an_erasure(acme, officer):
    acme.remember("Owes 300", subject="free")
    page = officer.post("hold-new", subject="Free", reason="Dispute").text
    assert "Did you mean: free?" in page
    assert "The hold is in force." not in page
    assert officer.text("holds").count("Covers nothing yet") == 1
    hold = acme.post("/holds", subject="free", reason="Dispute")["id"]
    acme.remember("A visit", mentions=["guest"])
    acme.post("/holds", subject="guest", reason="Dispute")
    acme.post("/erasures", subject="free")
    run_jobs()
    assert officer.url("hold", hold) in officer.text("holds")
    assert officer.text("holds").count("Covers nothing yet") == 1
    assert officer.url("hold-export", hold) in officer.text("hold", hold)
    assert b"Owes 300" in officer.get("hold-export", hold).getvalue()


def test_erase_on_a_subjects_page_carries_out_their_recorded_request(acme, officer):
    acme.remember("Likes tea", subject="ann")
    acme.remember("Likes jazz", subject="ann@mail.test")
    request = record_request(officer, "ann", aliases="ann@mail.test", regime="ccpa")
    url = f"{officer.url('erase')}?subject={number_of(acme, 'ann')}"
    assert officer.client.post(url, {"confirmation": "ERASE"}).url == officer.url(
        "request", request
    )
    run_jobs()
    assert [erasure["outcome"] for erasure in acme.all("/erasures")] == ["erased"]
    assert acme.all("/memories") == []


def test_the_trail_names_who_recorded_and_who_erased_also_after_they_left(acme, outsider, officer):
    acme.remember("Likes tea", subject="ann")
    admin, stranger = Member(acme, "admin"), Member(outsider, "admin")
    request = record_request(officer, "ann", regime="ccpa")
    assert "Confirmed to the subject" in officer.post("request-confirm", request).text
    admin.post("request-erase", request, confirmation="ERASE")
    run_jobs()
    remove_member(actor=acme.actor, user=officer.user)

    assert acme.events(action="memory.erased")[0].actor == f"user:{admin.user.pk}"
    page = admin.text("request", request)
    assert f"Recorded by</dt><dd>{officer.user.email}" in page
    assert f"Carried out by</dt><dd>{admin.user.email}" in page
    assert f"user {officer.user.email}" in admin.text("audit", action="member.removed")
    assert stranger.user.email not in admin.text("audit", actor=f"user:{stranger.user.pk}")
