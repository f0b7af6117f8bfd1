from memgov.memories.models import Memory, Subject
from tests.compliance.support import contents, erase, follow, receipt


def test_an_erasure_hides_what_is_held_and_finishes_when_the_last_hold_is_released(acme):
    held, _ = acme.remember_many(2, subject="ines")
    acme.remember("A summary", derived_from=[held["id"]])
    holds = [acme.post("/holds", 201, memories=[held["id"]], reason=why) for why in "AB"]
    acme.act(held, "discard", 409)

    first, second = erase(acme, subject="ines"), erase(acme, subject="ines")
    assert first["outcome"] == second["outcome"] == "partly_erased"
    assert first["removed"]["memories"] == 2
    assert first["retained"] == {"legal_hold": 1, "subject_record": 1}
    assert contents(acme) == []

    acme.post(f"/holds/{holds[0]['id']}/release")
    assert follow(acme, first)["outcome"] == "partly_erased"
    acme.post(f"/holds/{holds[1]['id']}/release")
    assert follow(acme, first)["outcome"] == follow(acme, second)["outcome"] == "erased"
    assert receipt(acme, first)["number"] == 2
    with acme.scope():
        assert not Memory.objects.exists()
        assert not Subject.objects.exists()


def test_a_hold_that_comes_between_hiding_and_removal_still_counts(acme):
    acme.remember("Evidence", subject="ines")
    started = acme.post("/erasures", 202, subject="ines")
    hold = acme.post("/holds", 201, subject="ines", reason="Lawsuit of Ines")
    assert follow(acme, started)["retained"]["legal_hold"] == 1

    later = acme.remember("Back again", subject="ines")
    acme.act(later, "discard", 409)
    acme.post(f"/holds/{hold['id']}/release")
    assert follow(acme, started)["outcome"] == "erased"
    assert contents(acme) == ["Back again"]
    assert [(h["subject"], h["reason"]) for h in acme.all("/holds")] == [(None, "")]


def test_a_restriction_hides_and_freezes_but_does_not_stop_an_erasure(acme):
    memory = acme.remember("Likes tea", subject="team/ines")
    assert acme.patch("/subjects/team/ines", restricted=True)["restricted"]
    assert acme.found("tea", subject="team/ines") == []
    acme.remember("Likes coffee", 409, subject="team/ines")
    acme.patch("/subjects/team/ines", restricted=False)
    assert acme.found("tea", subject="team/ines") == [memory["id"]]
    acme.patch("/subjects/team/ines", restricted=True)
    assert erase(acme, subject="team/ines")["outcome"] == "erased"
    acme.get("/subjects/team/ines", 404)
