import pytest
from django.core.files.storage import FileSystemStorage

from memgov.compliance import erase as compliance_erase
from memgov.compliance.identity import NameFinder
from memgov.compliance.models import Erasure
from memgov.core.jobs.models import Job
from memgov.core.jobs.runner import run_job
from memgov.memories.models import Conversation, Memory, Subject
from tests.compliance.support import contents, erase, follow, receipt
from tests.customer import run_jobs


def test_a_subject_is_hidden_before_any_worker_runs_and_nobody_else_is_touched(acme, outsider):
    hers = acme.remember_many(3, "locker code", subject="ines")
    his = acme.remember_many(3, "locker code", subject="tomas")
    elsewhere = outsider.remember("locker code 1", subject="ines")

    started = acme.post("/erasures", 202, subject="ines")
    acme.read(hers[0], 404)
    assert acme.found("locker code", subject="ines") == []
    assert acme.get("/usage")["memories"] == 3
    acme.get(f"/erasures/{started['id']}/receipt", 409)
    outsider.get(f"/erasures/{started['id']}", 404)

    done = follow(acme, started)
    assert (done["outcome"], done["removed"]["memories"]) == ("erased", 3)
    assert set(acme.found("locker code", subject="tomas")) == {m["id"] for m in his}
    outsider.read(elsewhere)


def test_erasure_covers_every_state_alias_mention_and_derivative_as_previewed(acme):
    first, *others = acme.remember_many(4, subject="ines", protected=True, conversation="hers")
    for memory, action in zip(others, ("archive", "quarantine", "discard"), strict=True):
        acme.act(memory, action)
    acme.remember("Under her other name", subject="crm-17")
    acme.patch("/subjects/ines", aliases=["crm-17"])
    acme.remember("Had lunch with her", subject="tomas", mentions=["ines"])
    summary = acme.remember("A summary", derived_from=[first["id"]])
    acme.remember("A summary of summaries", derived_from=[summary["id"]])
    acme.remember("Likes tea", subject="tomas", conversation="his")

    preview = acme.post("/erasures/preview", subject="ines")
    assert (preview["memories"], preview["linked"]) == (8, 3)
    assert erase(acme, subject="ines")["removed"] == preview["stores"]
    assert acme.get("/usage")["memories"] == 1
    with acme.scope():
        assert [memory.content for memory in Memory.objects.all()] == ["Likes tea"]
        assert [subject.name for subject in Subject.objects.all()] == ["tomas"]
        assert [conversation.name for conversation in Conversation.objects.all()] == ["his"]


def test_an_alias_that_another_subject_shares_leads_to_no_memories(acme):
    for name in ("ines", "tomas", "alex"):
        acme.remember("Likes tea", subject=name)
    acme.patch("/subjects/ines", aliases=["alex"])
    acme.patch("/subjects/tomas", aliases=["alex"])
    assert erase(acme, subject="ines")["found"] == 1


def test_deleting_a_memory_erases_it_at_once_and_leaves_its_trail(acme):
    memory = acme.remember("locker code is zq-4471")
    acme.patch(f"/memories/{memory['id']}", content="locker code is zq-4472")
    erasure = acme.call("DELETE", f"/memories/{memory['id']}", status=200)
    assert (erasure["state"], erasure["outcome"]) == ("done", "erased")
    assert erasure["removed"]["versions"] == 1
    assert acme.found("locker code") == acme.all("/backups") == []
    acme.call("DELETE", f"/memories/{memory['id']}", status=404)
    actions = [event.action for event in acme.events(memory=memory["id"])]
    assert actions == ["memory.created", "memory.edited", "memory.erased"]


def test_a_bad_request_erases_nothing(acme, outsider):
    mine, theirs = acme.remember("Mine"), outsider.remember("Theirs")
    acme.post("/erasures", 400)
    acme.post("/erasures", 400, subject="ines", memories=[mine["id"]])
    acme.post("/erasures", 404, memories=[mine["id"], theirs["id"]])
    acme.with_key().post("/erasures", 403, memories=[mine["id"]])
    assert erase(acme, subject="nobody")["outcome"] == "nothing_found"
    acme.read(mine)


def test_a_bound_key_erases_only_what_it_owns(acme):
    acme.remember("Aisle seat", subject="ines", agent="travel")
    acme.remember("Vegetarian", subject="ines", agent="food")
    shared = acme.remember("Office closes at six")
    travel = acme.with_key(["erase"], agent="travel")
    travel.call("DELETE", f"/memories/{shared['id']}", status=403)
    travel.post("/holds", 403, subject="ines", reason="Dispute")
    acme.with_key(["erase"], subject="tomas").post("/erasures", 403, subject="ines")
    erase(travel, subject="ines")
    assert contents(acme) == ["Office closes at six", "Vegetarian"]


def test_an_erasure_resumes_from_its_last_step_after_any_number_of_failures(acme, monkeypatch):
    acme.remember_many(5, subject="ines")
    run_jobs()
    monkeypatch.setattr(compliance_erase, "CHUNK", 2)
    started = acme.post("/erasures", 202, subject="ines")
    with monkeypatch.context() as patch:
        patch.setattr(compliance_erase, "_remove_person", lambda erasure: 1 / 0)
        for _ in range(6):
            run_job(Job.objects.get(kind="erasure").pk)
    assert acme.get(f"/erasures/{started['id']}")["removed"]["memories"] == 4
    assert follow(acme, started)["removed"]["memories"] == 5


def test_nothing_changes_if_the_ledger_cannot_be_written(acme, monkeypatch):
    def full(*args):
        raise OSError(28, "No space left on device")

    memory = acme.remember("Likes tea", subject="ines")
    monkeypatch.setattr(FileSystemStorage, "save", full)
    acme.post("/erasures", 503, subject="ines")
    acme.read(memory)


def test_names_in_other_texts_keep_the_request_open_until_an_officer_decides(acme):
    acme.remember("Likes tea", subject="u-1")
    plain = acme.remember("Owes INES Duarte a book", subject="u-2")
    edited = acme.remember("Lunch with Ines Duarte", subject="u-3")
    acme.patch(f"/memories/{edited['id']}", content="Lunch with a friend")
    discarded = acme.remember("Ticket", metadata={"about": "u-1"})
    acme.act(discarded, "discard")
    acme.remember("Ticket for u-17")

    erasure = erase(acme, subject="u-1", aliases=["Ines Duarte"], reference="Ines Duarte, case 9")
    assert erasure["outcome"] == "partly_erased"
    path = f"/erasures/{erasure['id']}"
    matches = {match["place"]: match for match in acme.all(f"{path}/matches")}
    assert {place: match["memory"] for place, match in matches.items()} == {
        "memory": plain["id"],
        "version": edited["id"],
        "backup": discarded["id"],
    }

    acme.post(f"{path}/decisions", matches=[matches.pop("memory")["id"]], decision="keep")
    acme.post(f"{path}/decisions", matches=[m["id"] for m in matches.values()], decision="erase")
    acme.read(edited, 404)
    erasure = follow(acme, erasure)
    assert (erasure["outcome"], erasure["reference"]) == ("erased", "[erased], case 9")
    assert receipt(acme, erasure)["retained"][0]["code"] == "kept_match"
    acme.read(plain)
    with acme.scope():
        assert Erasure.objects.get().names == []


@pytest.mark.parametrize(
    ("name", "text", "occurs"),
    [
        ("ann", "Ann's bicycle", True),
        ("ann", "the annual report", False),
        ("王小明", "我和王小明吃饭", True),
        ("Ann", "我和Ann吃饭", True),
        ("a.b@example.com", "write to aXb@example.com", False),
        ("A", "a kettle", False),
    ],
)
def test_a_name_is_found_as_a_whole_word(name, text, occurs):
    assert NameFinder([name]).occurs_in(text) == occurs


def test_other_spellings_of_a_name_go_to_the_officer(acme):
    acme.remember("Likes tea", subject="Zoe@Example.com")
    acme.remember("Likes tea", subject="zoe@example.com.au")
    for text in ("Met Inés Duarte on Monday", "See ines_duarte.pdf"):
        acme.remember(text, subject="other")
    erasure = erase(acme, subject="zoe@example.com", aliases=["Ines Duarte"])
    assert erasure["retained"] == {"undecided_match": 3}
