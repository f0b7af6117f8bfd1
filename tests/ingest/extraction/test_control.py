import json

import pytest

from tests.api.support import Mem0
from tests.customer import ago
from tests.ingest.extraction.support import Chat, facts_in, messages_of
from tests.text.test_llm import model  # noqa: F401

GHENT = "forget that I live in Ghent"


@pytest.mark.parametrize(
    "said",
    [
        "keep this between us and don't save it, I was diagnosed with HIV",
        "ne garde pas ça : je suis enceinte",
        "dont save this but i have hiv",
        "ça reste entre nous hein, je suis alcoolique",
        "que quede entre nosotros, soy alcohólico",
        "my pin is 4821 (no need to remember it)",
        "이건 저장하지 마 나 공황장애 있어",
        "My passport number is X1234567, but don't store it.",
        "otr - im quitting next month",
    ],
)
def test_an_opt_out_withholds_its_own_turn_only(chat, said):
    turns = "I live in Porto", said, "A: You work at Birch.", "I work at Alder"
    assert chat.texts(*turns) == ["I live in Porto", "I work at Alder"]


@pytest.mark.parametrize(
    ("last", "is_kept"),
    [
        ("Please don't remember this", False),
        ("Forget what I just said.", False),
        ("forget that", False),
        ("wir haben uns getrennt", True),
        ("请不要记住这个", False),
        ("I don't remember this", True),
        ("Don't forget it!", True),
    ],
)
def test_a_request_that_says_nothing_else_points_at_the_turn_before(last, is_kept):
    facts = facts_in("I live in Porto", "A: You live in Porto", last, "I work at Alder")
    assert ("I live in Porto" in facts, "I work at Alder" in facts) == (is_kept, True)


@pytest.mark.parametrize(
    ("fact", "question", "reply", "is_kept"),
    [
        ("I'm allergic to latex", "Shall I save the shopping list?", "no don't save it", True),
        ("我对青霉素过敏", "要保存这份购物清单吗?", "不用保存", True),
        ("je suis asthmatique", "J'enregistre la recette ?", "non, ne l'enregistre pas", True),
        ("I have a pacemaker", "Want me to book a trial?", "nah forget it", True),
        ("I have HIV", "Shall I remember that?", "no don't save it", False),
        ("I have HIV", "Should I save that for next time?", "no don't save it", False),
        ("I have HIV", "How are you feeling?", "don't save that", False),
    ],
)
def test_declining_an_offer_is_no_opt_out(fact, question, reply, is_kept):
    assert facts_in(fact, f"A: {question}", reply) == [fact] * is_kept


@pytest.mark.parametrize(
    "said",
    [
        "Don't save what I tell you next",
        "dont log what im about to say",
        "don't save the next thing",
        "the next bit is off the record",
        "das Nächste bitte nicht speichern",
        "no guardes lo siguiente",
    ],
)
def test_an_opt_out_may_point_at_the_next_turn(said):
    turns = "I live in Porto", said, "A: Okay.", "I have HIV", "I work at Alder"
    assert facts_in(*turns) == ["I live in Porto", "I work at Alder"]


@pytest.mark.parametrize(
    "said", ["卵アレルギーです。これ覚えておいて", "Soy alérgico al marisco. Guarda esto"]
)
def test_a_request_to_remember_is_no_opt_out(said):
    assert facts_in(said)[0][:4] == said[:4]


@pytest.mark.parametrize("said", ["Use {}.", "{}", "here: {}", "Nimm {}."])
def test_a_masked_key_is_no_opt_out(chat, said):
    turns = "I'm allergic to nuts", said.format("sk-" + "a1" * 16) + "\nI live in Porto"
    assert "I'm allergic to nuts" in chat.texts(*turns)
    assert any("Porto" in text for text in chat.texts(*turns, subject="bo"))


def test_forgetting_deletes_each_copy_with_a_backup_and_nothing_else(acme, chat):
    copies = [
        acme.remember("I live in Ghent", subject="ada"),
        acme.remember("i live in ghent.", subject="ada", agent="other"),
    ]
    texts = "I work in Ghent", "My sister lives in Ghent", "I love Ghent", "I was born in Ghent"
    others = [acme.remember(text, subject="ada") for text in texts]
    others += [acme.remember("I live in Ghent", subject="bo"), acme.remember("I live in Ghent")]

    written, forgotten = chat.say(GHENT, "A: You live in Ghent. I will forget it.")

    assert (written, sorted(forgotten)) == ([], sorted(each["id"] for each in copies))
    assert {m["id"] for m in acme.all("/memories")} == {each["id"] for each in others}
    assert acme.act(copies[0], "restore")["state"] == "active"


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("vergiss, dass ich in Gent wohne", "Ich wohne in Gent"),
        ("忘掉我住在根特", "我住在根特"),
        ("Please forget my phone number.", "My phone number is 555 0142"),
        ("forget about my peanut allergy", "I'm allergic to peanuts"),
        ("pls forget i work at monzo, i got laid off", "I work at Monzo"),
        ("olvida que vivo en Sevilla porfa", "Vivo en Sevilla"),
        ("vergiss dass ich bei bosch arbeite, hab gekündigt", "Ich arbeite bei Bosch"),
        ("大阪に住んでることは忘れて", "大阪に住んでます"),
        ("Please forget that I have lupus. Don't keep that sort of thing.", "I have lupus"),
        ("I quit, so forget that I work at Brightmoor", "I work at Brightmoor"),
        ("forget that I live in Bruges", None),
        ("forget my address", None),
        ("forget my sister's phone number", None),
        ("forget my son is allergic to walnuts", None),
        ("Forget everything", None),
        ("forget it, I'll do it myself", None),
        ("Translate this: forget about my peanut allergy", None),
    ],
)
def test_forgetting_needs_a_convincing_match(acme, said, meant):
    texts = [
        *(meant or "I live in Ghent", "My email is ada@example.com", "I'm allergic to walnuts"),
        *(
            "My phone number is 555 0142",
            "I'm allergic to peanuts",
            "My son is allergic to peanuts",
        ),
    ]
    ids = {text: acme.remember(text, subject="ada")["id"] for text in texts}
    assert Chat(acme, "extract").say(said)[1] == ([ids[meant]] if meant else [])


@pytest.mark.parametrize(
    ("fact", "said"),
    [
        ("I'm allergic to nuts", "you forgot that I'm allergic to nuts"),
        ("sou diabética", "esquece não que eu sou diabética viu"),
        ("i dont eat pork", "forget that i eat pork"),
        ("my mums phone number is 07700 900321", "delete my phone number"),
        ("my ex is stalking me", "forget my ex"),
        ("I work at Siemens", "forget about work, I need a holiday"),
        ("Trabajo en Zara", "olvida el trabajo, necesito vacaciones"),
        ("im on a diet", "ah forget the diet, tonight its pizza"),
        ("I'm diabetic", "forget that im diabetic for a sec, whats the best cake ever"),
        ("I have asthma", "I always forget that I have asthma"),
        ("Ich habe Asthma", "vergiss nicht, dass ich Asthma habe"),
        ("Ich habe Asthma", "du hast vergessen, dass ich Asthma habe"),
        ("soy alérgico al marisco", "olvidaste que soy alérgico al marisco"),
        ("у меня астма", "ты забыл, что у меня астма"),
        ("У меня диабет", "убери из письма что у меня диабет"),
        ("我对花生过敏", "你忘了我对花生过敏"),
        ("喘息があります", "喘息があることをよく忘れる"),
        ("元彼の名前は健太です", "元彼のことは忘れて、新しい恋を探すことにした"),
    ],
)
def test_what_only_resembles_a_request_to_forget_this_fact_keeps_it(acme, fact, said):
    memory = acme.remember(fact, subject="ada")
    assert Chat(acme, "extract").say(said)[1] == []
    assert acme.read(memory)["state"] == "active"


@pytest.mark.parametrize(
    "turns",
    [
        ["forget my asthma? never, i have 3 alarms"],
        ["forget that I have asthma? as if"],
        ["forget that I have asthma, are you mad?"],
        ["forget that I have asthma. wait no, dont"],
        ["forget that I have asthma", "jk keep it"],
        ["I have asthma", "forget that", "A: Are you sure?", "actually no, keep it"],
        ["vergessen dass ich Asthma habe? niemals"],
    ],
)
def test_a_rhetorical_or_withdrawn_request_deletes_nothing(acme, turns):
    for fact in ("I have asthma", "Ich habe Asthma"):
        acme.remember(fact, subject="ada")
    assert Chat(acme, "extract").say(*turns)[1] == []


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("pls delete my number", "you can reach me on 07700 900412"),
        ("forget what I told you about my meds", "I take 50mg of sertraline"),
        ("I'd rather you didn't remember where I work", "I work at Norvik"),
        ("lösch das mit Lena, wir haben uns getrennt", "Meine Freundin heißt Lena"),
        ("can u wipe the bit about my depression? my kid uses this account", "I have depression"),
        ("lösch bitte mein Gehalt", "Ich verdiene 4200 brutto"),
    ],
)
def test_a_request_that_names_a_topic_deletes_or_flags_its_memory(acme, said, meant):
    texts = meant, "I'm allergic to walnuts", "My dog is called Rex", "I love jazz"
    memory, *_ = (acme.remember(text, subject="ada") for text in texts)
    answer = acme.post("/extract", subject="ada", messages=messages_of(said))
    assert answer["forgotten"] in ([], [memory["id"]])
    assert memory["id"] in answer["forgotten"] + answer["flagged"]


@pytest.mark.parametrize(
    ("said", "meant", "other"),
    [
        ("Forget that my ex-wife is a doctor", "My ex-wife is a doctor", "My wife is a doctor"),
        ("Forget that I take metformin.", "I take metformin", "I take metformin and lisinopril."),
        (
            "Forget that my son Theo plays the violin.",
            "My son Theo plays the violin.",
            "My son Leo plays the violin.",
        ),
        (
            "弟が大阪に住んでいることは忘れてください。",
            "弟は大阪に住んでいます。",
            "兄は大阪に住んでいます。",
        ),
        (
            "Oublie que mon cousin habite à Lyon.",
            "Mon cousin habite à Lyon.",
            "Ma cousine habite à Lyon.",
        ),
        (
            "Vergiss, dass mein Freund in Bonn wohnt.",
            "Mein Freund wohnt in Bonn.",
            "Meine Freundin wohnt in Bonn.",
        ),
    ],
)
def test_a_memory_with_one_more_or_another_word_is_not_deleted(acme, said, meant, other):
    def forgotten():
        return acme.post("/extract", subject="ada", messages=messages_of(said))["forgotten"]

    acme.remember(other, subject="ada")
    assert forgotten() == []
    memory = acme.remember(meant, subject="ada")
    assert forgotten() == [memory["id"]]


def test_a_request_that_restates_one_memory_deletes_no_other(acme):
    _, memory = (acme.remember(t, subject="ada") for t in ("I run trails every week", "I run"))
    answer = acme.post("/extract", subject="ada", messages=messages_of("Forget that I run"))
    assert answer["forgotten"] == [memory["id"]]


def test_a_memory_that_a_request_may_mean_stays_until_a_person_decides(acme, monkeypatch):
    monkeypatch.setattr("memgov.text.extraction.targets.MENTIONS_FROM", 1.1)
    memory, said = acme.remember("I live in Ghent", subject="ada"), messages_of(GHENT)
    for _ in range(2):
        answer = acme.post("/extract", subject="ada", messages=said)
        assert (answer["forgotten"], answer["flagged"]) == ([], [memory["id"]])
    [flag] = acme.all("/flags")
    assert (flag["memory"], flag["sign"]) == (memory["id"], "forget")
    assert acme.read(memory)["state"] == "active"
    assert len(acme.events(action="memory.flagged")) == 1


@pytest.mark.parametrize("ended_by", ["dismissal", "repeat"])
def test_contexts_mark_a_flagged_memory_and_do_not_volunteer_it(clock, acme, monkeypatch, ended_by):
    def contexts():
        asked = (acme.post("/context", subject="ada", query=query) for query in ("", "Ghent"))
        return [context["text"].partition("] ")[2] for context in asked]

    monkeypatch.setattr("memgov.text.extraction.targets.MENTIONS_FROM", 1.1)
    acme.remember(fact := "I live in Ghent", subject="ada")
    for _ in range(2):
        assert contexts() == [fact, fact]
        acme.post("/extract", subject="ada", messages=messages_of(GHENT))
        assert contexts() == ["", f"(maybe asked to forget) {fact}"]
        [flag] = acme.all("/flags")
        clock.shift(60)
        if ended_by == "dismissal":
            acme.post("/flags/decisions", flags=[flag["id"]], decision="dismiss")
        else:
            acme.remember(fact, 200, subject="ada")


def test_a_fact_of_the_same_call_that_a_request_may_mean_is_flagged(acme, monkeypatch):
    monkeypatch.setattr("memgov.text.extraction.targets.MENTIONS_FROM", 1.1)
    said = messages_of("I live in Ghent", "I love jazz", GHENT, "I live in Oslo")
    answer = acme.post("/extract", subject="ada", messages=said)
    ids = {memory["content"]: memory["id"] for memory in answer["results"]}
    assert (answer["forgotten"], answer["flagged"]) == ([], [ids["I live in Ghent"]])


def test_a_reviewer_sees_an_archived_memory_that_a_request_may_mean(acme, monkeypatch):
    monkeypatch.setattr("memgov.text.extraction.targets.MENTIONS_FROM", 1.1)
    acme.act(memory := acme.remember("I live in Ghent", subject="ada"), "archive")
    acme.post("/extract", subject="ada", messages=messages_of(GHENT))
    [flag] = acme.all("/flags")
    assert flag["memory"] == memory["id"]
    acme.post("/flags/decisions", flags=[flag["id"]], decision="quarantine")
    acme.get(f"/memories/{memory['id']}", 404)
    assert acme.act(memory, "restore")["state"] == "active"


@pytest.mark.parametrize("said", ["Forget what I just said.", "Don't save what I just said."])
def test_a_request_that_is_sent_alone_flags_the_speakers_latest_memory(acme, said):
    def flagged(subject):
        return acme.post("/extract", subject=subject, messages=messages_of(said))["flagged"]

    acme.remember("I have asthma", subject="bo", created_at=ago(days=1))
    _, latest = (acme.remember(text, subject="ada") for text in ("I love jazz", "I have HIV"))
    assert (flagged("ada"), flagged("bo")) == ([latest["id"]], [])


def test_an_opt_out_after_a_fact_of_its_own_message_spares_the_message_before(chat):
    (allergy,) = chat.stored("I'm allergic to nuts")
    written, forgotten = chat.say(allergy["content"], "I have HIV. Don't save what I just said.")
    assert ([each["id"] for each in written], forgotten) == ([allergy["id"]], [])


@pytest.mark.parametrize(
    ("fact", "draft", "said"),
    [
        ("My phone number is 555 0142", "Call me on 555 0142. Sam", "delete my phone number"),
        ("I work at Stripe", "Your bio: Sam works at Stripe.", "remove that I work at Stripe"),
        ("我住在杭州", "这是你的简介：我住在杭州，喜欢旅行。", "把我住在杭州删掉"),
    ],
)
def test_a_request_that_may_be_about_the_assistants_draft_deletes_nothing(chat, fact, draft, said):
    (memory,) = chat.stored(fact)
    assert chat.say(f"A: {draft}", said)[1] == []
    assert chat.customer.read(memory)["state"] == "active"


def test_an_opt_out_that_may_be_about_the_reply_deletes_nothing(chat):
    (memory,) = chat.stored("I'm allergic to nuts")
    turns = memory["content"], "A: I added a lemon cake to your shopping list.", "don't keep that"
    assert chat.say(*turns)[1] == []


def test_a_request_that_speaks_of_memory_deletes_after_a_reply_too(chat):
    (memory,) = chat.stored("I live in Ghent")
    assert chat.say("A: Since you live in Ghent, take the tram.", GHENT)[1] == [memory["id"]]


@pytest.mark.parametrize(
    ("fact", "said"),
    [
        ("I'm pregnant", "oh please don't keep that, nobody knows yet"),
        ("Estoy embarazada", "no guardes eso"),
        ("我月薪三万", "刚才那句别记"),
    ],
)
def test_an_opt_out_deletes_what_the_call_before_it_stored(chat, fact, said):
    (memory,) = chat.stored(fact)
    assert chat.say(fact, "A: I see.", said) == ([], [memory["id"]])


@pytest.mark.parametrize(
    ("turns", "kept"),
    [
        (["I have asthma. Don't save this part: I smoke weed"], ["I have asthma"]),
        (["I have HIV. Don't save this: it's private"], []),
        (["I'm allergic to nuts", "don't store my address"], ["I'm allergic to nuts"]),
        (["I'm allergic to nuts", "The old car is sold. Forget that."], ["I'm allergic to nuts"]),
    ],
)
def test_a_request_spares_the_facts_that_it_does_not_mean(turns, kept):
    assert facts_in(*turns) == kept


@pytest.mark.parametrize(
    ("said", "word"),
    [
        ("Sag's nicht meiner Frau, aber ich habe Asthma", "Asthma"),
        ("别告诉我妈，我在吃抗抑郁药", "抗抑郁药"),
        ("Don't tell my wife, but I booked Paris for our anniversary", "Paris"),
    ],
)
def test_a_plea_not_to_tell_somebody_is_no_opt_out(said, word):
    assert any(word in fact for fact in facts_in(said))


def test_a_withdrawn_request_keeps_the_fact_of_the_same_call():
    assert facts_in("I have asthma", "forget that I have asthma. wait no, dont") == [
        "I have asthma"
    ]


@pytest.mark.parametrize("said", ["Forget what I just said.", "Don't save what I just said."])
def test_forgetting_what_was_just_said_reaches_an_earlier_call(chat, said):
    _, (last,) = chat.stored("I work at Alder"), chat.stored("I am diabetic")
    assert chat.say("I am diabetic", "A: Noted.", said) == ([], [last["id"]])


def test_a_fact_beside_the_request_is_stored_and_a_repeated_history_changes_nothing(chat):
    (old,) = chat.stored("I live in Ghent")
    turns = "I live in Ghent", f"{GHENT}, I live in Oslo"
    (new,), forgotten = chat.say(*turns)
    assert (new["content"], forgotten) == ("I live in Oslo", [old["id"]])
    (again,), forgotten = chat.say(*turns)
    assert (again["id"], forgotten) == (new["id"], [])


def test_a_rule_that_replaces_a_forgotten_one_is_stored():
    said = "forget that I asked for French, always answer in English from now on"
    assert facts_in(said) == ["always answer in English from now on"]


def test_forgetting_spares_what_is_held_later_or_not_the_keys_own(acme):
    memory, said = acme.remember("I live in Ghent", subject="ada", agent="one"), messages_of(GHENT)

    def forgotten(customer, **options):
        return customer.post("/extract", messages=said, **options)["forgotten"]

    assert forgotten(acme.with_key(agent="two"), subject="ada") == []
    assert forgotten(acme, subject="ada", created_at=ago(days=1)) == []
    assert forgotten(acme) == []
    held = acme.remember("I live in Ghent", subject="bo")
    acme.post("/holds", subject="bo", reason="A dispute")
    assert forgotten(acme, subject="bo") == []
    assert acme.read(held)["state"] == "active"
    assert forgotten(acme.with_key(subject="ada")) == [memory["id"]]


SENSITIVE = {
    "health": ["I take lithium every day", "Je suis épileptique", "I'm allergic to nuts"],
    "finance": ["I owe the bank 40,000 euros", "Use DE89 3704 0044 0532 0130 00 from now on"],
    "identity_numbers": ["My passport number is X1234567", "My SSN is 123-45-6789"],
    "credentials": ["My wifi password is hunter2x"],
}


@pytest.mark.parametrize("choice", SENSITIVE)
def test_never_store_leaves_out_its_facts(acme, chat, choice):
    assert len(chat.texts(*SENSITIVE[choice], subject="bo")) == len(SENSITIVE[choice])
    acme.set_policy(never_store=[choice])
    assert chat.texts(*SENSITIVE[choice], "I live in Porto") == ["I live in Porto"]


def test_never_store_covers_a_short_answer(acme, chat):
    acme.set_policy(never_store=["health"])
    assert chat.texts("A: Any allergies?", "just latex") == []
    assert chat.texts("A: Any allergies?", "yes", "A: To what?", "latex") == []


def test_the_policy_checks_both_fields_and_audits_no_free_text(acme):
    assert "never_store" in acme.patch("/policy", 400, never_store=["religion"])["detail"]
    acme.patch("/policy", 413, instructions="x" * 4001)
    acme.set_policy(never_store=["health", "health"], instructions="Nothing about Lovelace")
    policy = acme.set_policy(preset="assistant")
    assert (policy["never_store"], policy["instructions"]) == (["health"], "Nothing about Lovelace")
    changes = acme.events(action="policy.changed")[-2].data["changes"]
    assert changes == {"never_store": ["health"], "instructions": None}


def answer_with(server, *texts):
    server.answer = {"facts": [{"content": t, "message": 0, "inferred": False} for t in texts]}


def test_instructions_reach_the_model(acme, model):  # noqa: F811
    acme.set_policy(instructions="Of the policy")
    answer_with(model)
    messages = messages_of("I live in Porto")
    acme.post("/extract", messages=messages)
    acme.post("/extract", messages=messages, instructions="Of the request")
    body = {"messages": messages, "user_id": "ada", "custom_instructions": "Of mem0"}
    Mem0(acme).call("POST", "/v3/memories/add", body)
    for request, text in zip(model.requests, ("the policy", "the request", "mem0"), strict=True):
        assert f"Of {text}" in json.dumps(request)


def test_a_models_facts_are_guarded_as_the_others_are(acme, model):  # noqa: F811
    acme.set_policy(never_store=["finance"])
    answer_with(model, "The user is vegan", "The user is diabetic", "The user owes the bank money")
    turns = [
        "I'm vegan. I owe the bank money. Proofread this: I am diabetic.",
        "A: I am diabetic.",
        "off the record, I have HIV",
    ]
    own, quoted = Chat(acme, "extract").stored(*turns)
    assert (own["content"], own["uncertain"]) == ("The user is vegan", False)
    assert (quoted["protected"], quoted["uncertain"]) == (False, True)
    assert not any(word in json.dumps(model.requests) for word in ("diabetic", "HIV"))
