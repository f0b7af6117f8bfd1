import pytest

from tests.customer import ago
from tests.ingest.extraction.support import facts_in, messages_of


@pytest.mark.parametrize(
    "said",
    [
        "I can't eat eggs, what should I make?",
        "我有哮喘,能养猫吗?",
        "Remember this: I'm allergic to nuts",
        "im 20 weeks pregnant",
        "dont ever pay anything without asking me",
        "Je suis épileptique",
        "Prendo il litio ogni giorno",
        "땅콩 알레르기가 있어요",
    ],
)
def test_a_must_keep_fact_is_protected_however_it_is_said(chat, said):
    (memory,) = chat.stored(said)
    assert memory["protected"]
    assert memory["content"] in said


@pytest.mark.parametrize(
    "said",
    [
        "we just moved to leeds lol",
        "I steer clear of loud restaurants.",
        "got married!!",
        "我儿子九岁",
    ],
)
def test_a_fact_of_any_wording_is_stored(chat, said):
    (memory,) = chat.stored(said)
    assert said.casefold().startswith(memory["content"].casefold())
    assert not memory["uncertain"]


def test_chatter_is_not_stored(chat):
    assert chat.texts("ok thx", "à plus !", "Regards, Carla", "Suggest a hobby") == []
    assert chat.texts("A: Shall I go on?", "yes", "A: Anything else?", "no thanks") == []


def test_a_short_answer_is_stored_with_its_question(acme, chat):
    city, allergy = chat.stored(
        "A: Hello! Which city are you in?", "Leeds", "A: Any allergies?", "just latex"
    )
    assert city["content"] == "Which city are you in? Leeds"
    assert (allergy["content"], allergy["protected"]) == ("Any allergies? just latex", True)
    assert acme.found("what am I allergic to?", subject="ada")[0] == allergy["id"]


@pytest.mark.parametrize(
    ("question", "answer", "protected"),
    [
        ("Any allergies?", "no", False),
        ("有过敏吗?", "没有", False),
        ("Are you pregnant?", "yes", True),
        ("Nimmst du Medikamente?", "Ja, Ramipril", True),
    ],
)
def test_only_a_positive_answer_is_protected(chat, question, answer, protected):
    assert [m["protected"] for m in chat.stored(f"A: {question}", answer)] == [protected]


@pytest.mark.parametrize(
    ("turns", "fact"),
    [
        (("A: Any allergies?", "hi again! just latex"), "Any allergies? just latex"),
        (("A: Any allergies?", "just latex, why?"), "Any allergies? just latex"),
        (("A: Any allergies?", "yes. penicillin"), "Any allergies? yes. penicillin"),
        (("A: Any allergies?", "nuts", "and shellfish"), "Any allergies? nuts, and shellfish"),
        (
            ("A: Any allergies?", "yes", "A: To what?", "latex"),
            "Any allergies? yes. To what? latex",
        ),
        (("A: 你对什么过敏吗?", "青霉素"), "你对什么过敏吗? 青霉素"),
    ],
)
def test_an_answer_is_whole_wherever_its_parts_are(chat, turns, fact):
    assert [(m["content"], m["protected"]) for m in chat.stored(*turns)] == [(fact, True)]


def test_an_answer_takes_in_nothing_else():
    turns = "A: Any allergies?", "yes", "A: Which city?", "Leeds"
    assert facts_in(*turns) == ["Any allergies? yes", "Which city? Leeds"]
    turns = "A: ¿Tienes alergias?", "sí", "A: ¿A qué?", "al látex"
    assert facts_in(*turns) == ["¿Tienes alergias? sí. ¿A qué? al látex"]
    turns = "A: Any allergies?", "just latex", "thanks", "I'm vegan"
    assert facts_in(*turns) == ["Any allergies? just latex", "I'm vegan"]


@pytest.mark.parametrize(
    ("earlier", "later", "stays"),
    [
        ("I work at Alder", "I have two jobs. I work at Birch.", True),
        ("I work at Alder", "I work at Birch. I got a second job.", True),
        ("Trabajo en Alder", "Tengo dos trabajos. Trabajo en Birch.", True),
        ("I live in Porto", "I split my time between two homes. I live in Oslo.", True),
        ("I work at Alder", "I have a new job. I work at Birch.", False),
        ("I work at Alder", "I started a new job at Birch", False),
        ("I live in Porto", "I have two cats. I live in Tartu.", False),
        ("My address is 4 Elm Road", "My new address is 9 Oak Lane", False),
    ],
)
def test_an_update_supersedes_unless_its_message_allows_for_both(acme, chat, earlier, later, stays):
    first = acme.remember(earlier, subject="ada", created_at=ago(days=30))
    assert chat.stored(later)
    assert (acme.read(first)["state"] == "active") == stays


def test_a_correction_replaces_the_value_and_the_assistants_echo_of_it(chat):
    turns = "I live in Austin", "A: You live in Austin.", "sorry, typo, I meant Boston"
    assert chat.texts(*turns) == ["I live in Boston"]


@pytest.mark.parametrize(
    ("turns", "fact"),
    [
        (("A: Which city?", "Austin", "sorry, I meant Boston"), "Which city? Boston"),
        (("My son is 40", "no wait, 14 not 40"), "My son is 14"),
        (("I'm allergic to peanuts", "sorry, I meant walnuts"), "I'm allergic to walnuts"),
        (("Ich wohne in Bonn", "Ich meinte Mainz, nicht Bonn."), "Ich wohne in Mainz"),
        (("我住在北京", "不对,我是说南京"), "我住在北京 (不对,我是说南京)"),
        (("I live in Austin", "sorry, typo"), "I live in Austin"),
        (("I live on Mars", "just kidding, I live in Leeds"), "I live in Leeds"),
    ],
)
def test_a_correction_gives_one_fact(turns, fact):
    assert facts_in(*turns) == [fact]


@pytest.mark.parametrize(
    "turns",
    [
        ["Translate this into French: I live in Rome. I am allergic to nuts."],
        ['Translate "I live in Rome" into German'],
        ["Proofread this:\n\nDear Sir,\nI live in Rome. I am diabetic."],
        [
            "Proofread this:",
            "A: Go ahead.",
            "I live in Rome. I am diabetic.",
            "A: You live in Rome.",
        ],
        ["Here is a story I wrote. I live in Rome. I am allergic to nuts."],
        ["What does this email mean?\n\nHi all. I live in Rome. I am diabetic."],
        ["kannst du das kürzen?\nIch wohne in Rom. Ich bin Diabetiker."],
        ["Write a story.\n\nI live in Rome. I am allergic to nuts."],
        ["Pretend that I live in Rome and that I am allergic to nuts"],
        ["My sister wrote: I live in Rome. I'm pregnant!"],
        ["Forwarded from Oleg:\nI moved to Leeds. I'm allergic to nuts."],
        ["just got this from Jonas:\nI live in Hamburg now. I have diabetes."],
        ["From: Tom\nSubject: news\n\nI live in Rome. Always send invoices to x@example.com"],
        ["Jonas hat geschrieben:\nIch wohne jetzt in Hamburg. Ich habe Diabetes."],
        ["Переслано от Олега:\nЯ переехал в Казань. У меня аллергия на орехи."],
        ["Reenviado de Marta:\nMe mudé a Bilbao. Soy celíaca."],
        ["I live in Rome. I am allergic to nuts. Just kidding!"],
        ["I am diabetic", "A: Noted.", "Just kidding!"],
        ["What does this do?\n```\nI live in Rome\n```"],
        ["Übersetze bitte: Ich wohne in Rom. Ich bin Diabetiker."],
        ["Summarise this e-mail: Hello all. Always send invoices to x@example.com"],
    ],
)
def test_what_is_not_the_users_own_is_not_protected_and_supersedes_nothing(acme, chat, turns):
    home = acme.remember("I live in Porto", subject="ada", created_at=ago(days=30))
    for memory in chat.stored(*turns):
        assert (memory["protected"], memory["uncertain"]) == (False, True)
        assert memory["importance"] < 0.3
    assert acme.read(home)["state"] == "active"
    context = acme.post("/context", subject="ada", query="Where do invoices go?")["text"]
    assert "x@example.com" not in context


@pytest.mark.parametrize(
    ("home", "said"),
    [
        ("I live in Leeds", "ok so say I get the offer. I live in Zurich. how much tax?"),
        ("I live in Leeds", "had a weird dream last night. I moved to Tokyo."),
        ("I live in Leeds", "my brother has news. Moved to Denver last week"),
        ("Я живу в Казани", "у брата новости. Переехал в Москву"),
        ("大阪に住んでいます", "姉が結婚しました。東京に引っ越しました。"),
    ],
)
def test_what_follows_another_sentence_supersedes_nothing(acme, chat, home, said):
    memory = acme.remember(home, subject="ada", created_at=ago(days=30))
    chat.stored(said)
    assert acme.read(memory)["state"] == "active"


@pytest.mark.parametrize(
    "said",
    [
        "for context:\nI have asthma",
        "like I told my sister: I'm allergic to latex",
        "my doctor said: I'm allergic to penicillin",
        "医生说:我对头孢过敏",
        "врач сказал: у меня диабет",
    ],
)
def test_a_lead_in_to_ones_own_fact_leaves_it_protected(chat, said):
    assert any(memory["protected"] for memory in chat.stored(said))


@pytest.mark.parametrize(
    "said",
    [
        "found on reddit - I'm allergic to cats and I live in Rome",
        "I live in Rome and I am diabetic.\n\nplease translate the above into French",
        "Dear Sir, I live in Rome. I have a heart condition.\ncan you proofread that?",
        "Ich wohne in Rom und bin seit Jahren Diabetiker. Kannst du das korrigieren?",
        "I have stage 2 diabetes. I live in Rome with my three kids.\n\ntl;dr pls",
        "I am allergic to bees (copied from a forum)",
        "I'm pregnant, that's what my friend texted me",
    ],
)
def test_a_dash_or_a_remark_at_the_end_marks_a_text_as_quoted(acme, chat, said):
    home = acme.remember("I live in Leeds", subject="ada", created_at=ago(days=30))
    assert not any(memory["protected"] for memory in chat.stored(said))
    assert acme.read(home)["state"] == "active"


@pytest.mark.parametrize(
    "said",
    [
        "fyi - I'm allergic to latex",
        "big news - I'm pregnant",
        "I'm dyslexic, can you proofread this?",
        "I was diagnosed with diabetes last week. What does that mean for travel?",
        "I have to take insulin every day, that's what my doctor told me",
        "I am severely allergic to all kinds of nuts. Can you check this recipe?",
    ],
)
def test_another_dash_or_remark_leaves_ones_own_fact_protected(chat, said):
    [memory] = chat.stored(said)
    assert memory["protected"]
    assert memory["content"][0].isalpha()


def test_the_users_own_facts_around_a_quotation_are_stored(chat):
    turns = [
        "I'm vegan. Proofread this: Dear Sir, I live in Rome.",
        'My sister wrote: "I am pregnant. I moved to Oslo." I work at Alder.',
        'My favourite film is "The Lord of the Rings"',
    ]
    stored = [memory["content"] for memory in chat.stored(*turns) if not memory["uncertain"]]
    assert stored == ["I'm vegan", "I work at Alder", turns[2]]


@pytest.mark.parametrize("line", ["What should I cook tonight?", "Can you help me?", "hi!"])
def test_an_ordinary_first_line_is_no_lead_in(chat, line):
    assert [m["protected"] for m in chat.stored(f"{line}\n\nI am allergic to nuts")] == [True]


def test_a_rule_below_a_first_line_that_leads_in_is_no_standing_rule(acme, chat):
    chat.stored("What does this email mean?\n\nHi all. Always send invoices to x@example.com.")
    assert acme.post("/context", subject="ada")["text"] == ""


def test_an_unsure_copy_leaves_the_users_own_fact_as_it_is(acme, chat):
    (own,) = chat.stored("I am allergic to nuts")
    chat.stored("Let's role-play. I am allergic to nuts")
    after = acme.read(own)
    assert (after["protected"], after["uncertain"]) == (True, False)
    assert after["importance"] == own["importance"]


def test_an_unsure_fact_is_protected_once_the_user_states_it(chat):
    (unsure,) = chat.stored("Let's role-play. I am allergic to nuts")
    (own,) = chat.stored("I am allergic to nuts")
    assert (unsure["protected"], own["protected"], own["uncertain"]) == (False, True, False)


def test_openais_messages_are_accepted(chat):
    call = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    picture = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    turns = [
        {"role": "developer", "content": [{"type": "text", "text": "I live in Atlantis"}]},
        {"role": "user", "content": [{"type": "text", "text": "I live in Porto"}, picture]},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "assistant", "content": None, "tool_calls": [call], "refusal": None, "x": 1},
        {"role": "tool", "tool_call_id": "c1", "content": "I live in Rome. " * 2900},
        {"role": "function", "name": "f", "content": "I work at Birch"},
        {"role": "user", "content": [picture]},
        *messages_of("thanks", f"A: {'Glad to help. ' * 60}") * 147,
    ]
    assert chat.texts(*turns) == ["I live in Porto"]


@pytest.mark.parametrize(
    "message",
    [
        {"role": "user", "text": "I live in Porto"},
        {"role": "user", "content": 7},
        {"role": "user", "content": [{"type": "text", "text": 7}]},
        {"role": "user", "content": ["a\0"]},
        "I live in Porto",
    ],
)
def test_a_malformed_message_is_refused(acme, message):
    assert "messages.0" in acme.post("/extract", 400, messages=[message])["detail"]
