import pytest

from memgov.text.extraction import reader
from tests.ingest.extraction.support import facts_in

STACK = "We use Go 1.22, PostgreSQL 16 and GORM, deployed on ACK"


def test_a_sentence_with_four_facts_gives_four_memories_with_their_source(acme):
    messages = [
        {"role": "system", "content": "I live in Atlantis"},
        {"role": "user", "content": STACK},
        {"role": "assistant", "content": "You're welcome! So you work at Alder. I like Go."},
    ]
    at = "2026-03-01T09:30:00Z"
    results = acme.post("/extract", subject="ada", messages=messages, created_at=at)["results"]
    assert [
        (m["content"], m["confidence"], m["metadata"]["source"]["message"]) for m in results
    ] == [
        ("We use Go 1.22", 0.95, 1),
        ("We use PostgreSQL 16", 0.95, 1),
        ("We use GORM", 0.95, 1),
        ("Deployed on ACK", 0.95, 1),
        ("I work at Alder", 0.6, 2),
    ]
    assert {(memory["subject"], memory["created_at"]) for memory in results} == {("ada", at)}
    later = "2026-03-01T18:00:00Z"
    again = acme.post("/extract", subject="ada", messages=messages, created_at=later)["results"]
    assert [memory["id"] for memory in again] == [memory["id"] for memory in results]


@pytest.mark.parametrize(
    ("message", "facts"),
    [
        (
            "我们用 Go 1.22、PostgreSQL 16 和 GORM，部署在 ACK",
            ["我们用 Go 1.22", "我们用 PostgreSQL 16", "我们用 GORM", "部署在 ACK"],
        ),
        ("Hi! I live in Porto and work at Alder.", ["I live in Porto", "I work at Alder"]),
        (
            "I'm allergic to peanuts and shellfish",
            ["I'm allergic to peanuts", "I'm allergic to shellfish"],
        ),
        ("I like coffee, but not after noon", ["I like coffee, but not after noon"]),
        ("I like tea, coffee makes me sick", ["I like tea, coffee makes me sick"]),
        ("I like tea and Bob likes coffee", ["I like tea and Bob likes coffee"]),
        ("I like tea, really", ["I like tea, really"]),
        ("I like tea, jam, and dark bread", ["I like tea", "I like jam", "I like dark bread"]),
        ("我喜欢茶，咖啡让我难受", ["我喜欢茶,咖啡让我难受"]),
        ("Big news: I moved to Madrid!", ["I moved to Madrid"]),
        ("Thanks, that's great! Do I live in Paris?", []),
        ("... , , and", []),
        ("I like coffee. But never after noon.", ["I like coffee. But never after noon."]),
        ("My son is 9. He's allergic to nuts.", ["My son is 9. He's allergic to nuts."]),
        ("My allergies:\n- peanuts\n- latex", ["My allergies: peanuts, latex"]),
        (
            "Me llamo Ana, vivo en Sevilla y soy celíaca",
            ["Me llamo Ana", "vivo en Sevilla", "soy celíaca"],
        ),
        ("猫を飼っています。大阪に住んでいます。", ["猫を飼っています。", "大阪に住んでいます。"]),
    ],
)
def test_a_message_is_cut_only_where_no_meaning_is_lost(message, facts):
    assert facts_in(message) == facts


def test_bad_messages_are_refused_and_nothing_is_written(acme):
    acme.post("/extract", 400, messages=[])
    acme.post("/extract", 400, messages=[{"role": "narrator", "content": STACK}])
    acme.post("/extract", 413, messages=[{"role": "user", "content": "a" * 30_000}] * 4)
    many = [{"role": "user", "content": f"We use Tool{n}"} for n in range(101)]
    assert acme.post("/extract", 409, messages=many)["code"] == "quota_exceeded"
    acme.with_key(subject="bo").post("/extract", 403, subject="ada", messages=many[:1])
    assert acme.get("/usage")["memories"] == 0


@pytest.mark.parametrize(
    "text",
    [
        "Ich bin allergisch gegen Erdnüsse",
        "Ich habe am 3. März Geburtstag.",
        "Ich nehme tägl. Marcumar",
        "Je suis allergique aux arachides.",
        "No me gusta",
        "I miei figli sono celiaci",
        "Ik was in Gent",
        "Ich lese jeden Morgen The Times",
        "Я вегетарианец",
        "私は猫が好きです。",
        "ฉันแพ้ถั่ว",
    ],
)
def test_a_statement_in_a_language_that_the_parser_cannot_read_is_kept_as_it_is(text):
    assert facts_in(f"Thanks!\n{text}\nWo wohne ich?") == [text]


@pytest.mark.parametrize(
    "text", ["Hmm", "Ok, no", "Sounds good", "Thanks for the help", "好的", "أين أسكن؟", "x = f(y)"]
)
def test_chatter_and_questions_are_not_taken_for_such_a_statement(text):
    assert facts_in(text) == []


def test_an_abbreviation_before_a_verb_ends_no_sentence():
    assert facts_in("My passport no. is X4821937") == ["My passport no. is X4821937"]


def test_an_ordinal_before_a_question_ends_no_sentence():
    [fact] = facts_in("bin übrigens im 5. Monat, geht Sushi?")
    assert "im 5. Monat" in fact


def test_the_encoders_work_has_a_limit(acme, monkeypatch):
    monkeypatch.setattr(reader, "MAX_CLAUSES", 50)
    said = [{"role": "user", "content": ", ".join(f"item {n}" for n in range(51))}]
    assert (
        "more than 50 sentences and clauses" in acme.post("/extract", 413, messages=said)["detail"]
    )
