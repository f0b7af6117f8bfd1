from memgov.compliance.text_matches import scan_for_names
from tests.api.support import Mem0
from tests.console.support import Member
from tests.customer import ago


def said(name, text):
    return {"role": "user", "name": name, "content": text}


def test_each_speakers_fact_stays_with_its_speaker(acme, chat):
    stored = chat.stored(said("Ana", "I live in Porto"), said("Bo", "I live in Oslo"))
    assert [(m["speaker"], m["content"]) for m in stored] == [
        ("Ana", "I live in Porto"),
        ("Bo", "I live in Oslo"),
    ]
    context = acme.post("/context", subject="ada", query="Who lives where?")
    assert context["conflicts"] == []
    assert "Ana: I live in Porto" in context["text"]
    assert "Bo: I live in Oslo" in context["text"]


def test_two_speakers_never_merge_or_conflict_but_one_speaker_does(acme):
    earlier = {"subject": "team", "speaker": "Ana", "created_at": ago(days=30)}
    texts = "I work at Alder", "Ich habe eine Erdnussallergie", "The timeout is 30 seconds"
    ana = [acme.remember(text, **earlier) for text in texts]
    others = *texts[:2], "Ich bin allergisch gegen Erdnüsse", "The timeout is 60 seconds"
    for number, text in enumerate((*others, "I work for Alder", "I work at Birch")):
        acme.remember(text, 201, subject="team", speaker=f"Guest {number}")
    assert {acme.read(memory)["state"] for memory in ana} == {"active"}
    assert acme.all("/conflicts") == []

    assert acme.remember(texts[1], subject="team", speaker="Ana")["id"] == ana[1]["id"]
    acme.remember("I work at Birch", subject="team", speaker="Ana")
    assert acme.read(ana[0])["reason"] == "superseded"


def test_a_speaker_takes_back_and_forgets_only_their_own_words(chat):
    ana, bo = chat.stored(said("Ana", "I live in Ghent"), said("Bo", "I live in Ghent"))
    turns = said("Ana", "I am diabetic"), said("Bo", "Just kidding!")
    written, forgotten = chat.say(*turns, said("Bo", "forget that I live in Ghent"))
    assert ana["id"] != bo["id"]
    assert ([m["content"] for m in written], forgotten) == (["I am diabetic"], [bo["id"]])


def test_mem0_keeps_the_speaker_without_inference(acme):
    body = {"messages": [said("Ana", "hello")], "user_id": "team", "infer": False}
    (added,) = Mem0(acme).call("POST", "/v3/memories/add", body)["results"]
    assert acme.read(added)["speaker"] == "Ana"


def test_the_console_shows_the_speaker_to_those_who_may_view_content(acme):
    memory = acme.remember("I live in Porto", subject="team", speaker="Quillon")
    assert "Quillon" in Member(acme, "admin").text("memory", memory["id"])
    assert "Quillon" not in Member(acme, "auditor").text("memory", memory["id"])


def test_an_erasure_finds_a_person_who_spoke_in_anothers_chat(acme):
    memory = acme.remember("I live in Porto", subject="team", speaker="Quillon")
    with acme.scope():
        _, found = scan_for_names(["Quillon"], [], None)
    assert list(map(str, found)) == [memory["id"]]
