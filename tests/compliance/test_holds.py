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


def test_an_alias_that_was_written_under_still_leads_to_the_whole_person(acme):
    own = acme.remember("Has a cat", subject="v1")
    acme.patch("/subjects/v1", aliases=["v1@example.com"])
    acme.remember("Has a dog", subject="v1@example.com")
    hold = acme.post("/holds", subject="v1@example.com", reason="case 1")
    acme.act(own, "discard", 409)
    acme.post(f"/holds/{hold['id']}/release")
    assert erase(acme, subject="v1@example.com")["outcome"] == "erased"
    assert acme.all("/memories") == []


def test_a_subjects_hold_keeps_the_memories_that_mention_them(acme):
    earlier = acme.remember("Met them", subject="a", mentions=["held"])
    hold = acme.post("/holds", subject="held", reason="case 2")
    acme.remember("Met them again", subject="b", mentions=["held"])
    acme.act(earlier, "discard", 409)
    erasure = erase(acme, subject="held")
    assert erasure["retained"]["legal_hold"] == 2
    acme.post(f"/holds/{hold['id']}/release")
    assert follow(acme, erasure)["removed"]["memories"] == 2


def test_a_restriction_covers_aliases_and_answers_that_were_stored_before_it(acme):
    acme.remember("Has diabetes", subject="r1-alias")
    acme.patch("/subjects/r1", aliases=["r1-alias", "r1-unused"])
    query, retry = {"query": "diabetes", "subject": "r1-alias"}, {"Idempotency-Key": "k"}
    assert acme.call("POST", "/search", query, headers=retry)["results"]

    acme.patch("/subjects/r1", restricted=True)

    assert acme.found("diabetes", subject="r1-alias") == []
    acme.call("POST", "/search", query, headers=retry, status=403)
    acme.remember("More", 409, subject="r1-unused")
    acme.patch("/subjects/r1", restricted=False)
    assert acme.found("diabetes", subject="r1-alias")


def test_a_hold_keeps_what_the_person_said_in_a_group_chat(acme):
    before = acme.remember("I moved the funds", subject="room", speaker="Hank")
    other = acme.remember("I took the minutes", subject="room", speaker="Bo")
    hold = acme.post("/holds", subject="hank", reason="case 3")
    after = acme.remember("I shredded the file", subject="room", speaker="hank")
    summary = acme.remember("Funds were moved", subject="room", derived_from=[before["id"]])

    for memory in (before, after, summary):
        acme.act(memory, "discard", 409)
    acme.act(other, "discard")
    erasure = erase(acme, subject="room")
    assert erasure["retained"]["legal_hold"] == 3
    acme.post(f"/holds/{hold['id']}/release")
    assert follow(acme, erasure)["removed"]["memories"] == 4


def test_a_restriction_hides_what_the_person_said_in_a_group_chat(acme):
    acme.remember("I have diabetes", subject="room", speaker="Rita")
    acme.remember("I have asthma", subject="room", speaker="Bo")
    acme.patch("/subjects/u-7", aliases=["Rita"], restricted=True)
    messages = [
        {"role": "user", "name": "Rita", "content": "I take insulin every day"},
        {"role": "user", "name": "Bo", "content": "I am allergic to peanuts"},
    ]
    acme.post("/extract", 200, subject="room", messages=messages)

    assert contents(acme) == ["I am allergic to peanuts", "I have asthma"]
    assert acme.remember("I moved", 409, subject="room", speaker="rita")["code"] == "restricted"
    acme.patch("/subjects/u-7", restricted=False)
    assert contents(acme) == ["I am allergic to peanuts", "I have asthma", "I have diabetes"]
