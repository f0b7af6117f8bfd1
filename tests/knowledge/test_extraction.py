import pytest

from memgov.text.extraction import drop_opted_out, facts_in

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
    again = acme.post("/extract", subject="ada", messages=messages)["results"]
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
    ],
)
def test_a_message_is_cut_only_where_no_meaning_is_lost(message, facts):
    assert facts_in(message) == facts


@pytest.mark.parametrize(
    ("last", "kept"),
    [
        ("Please don't remember this", []),
        ("Forget what I just said.", []),
        ("请不要记住这个", []),
        ("My passport number is X1234567, but don't store it.", ["I live in Porto"]),
        ("I don't remember this", ["I live in Porto"]),
        ("Don't forget it!", ["I live in Porto"]),
    ],
)
def test_what_the_user_asks_not_to_have_remembered_is_left_out(last, kept):
    turns = [("user", "I live in Porto"), ("assistant", "You live in Porto"), ("user", last)]
    left = drop_opted_out({n: {"role": r, "content": text} for n, (r, text) in enumerate(turns)})
    assert [m["content"] for m in left.values() if m["content"] != last][:1] == kept
    assert (2 in left) == last.startswith(("I don't", "Don't forget"))


def test_an_opted_out_turn_is_not_stored_and_the_next_one_is(acme):
    turns = ["I'm allergic to nuts", "Please don't remember this", "I live in Porto"]
    messages = [{"role": "user", "content": text} for text in turns]
    assert [m["content"] for m in acme.post("/extract", messages=messages)["results"]] == turns[2:]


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
def test_a_statement_in_a_language_that_the_rules_cannot_read_is_kept_as_it_is(text):
    assert facts_in(f"Thanks!\n{text}\nWo wohne ich?") == [text]


@pytest.mark.parametrize(
    "text", ["Hmm", "Ok, no", "Sounds good", "Thanks for the help", "好的", "أين أسكن؟", "x = f(y)"]
)
def test_chatter_and_questions_are_not_taken_for_such_a_statement(text):
    assert facts_in(text) == []
