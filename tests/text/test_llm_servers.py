"""What real models and their servers answer, played by a fake endpoint."""

import json
from types import SimpleNamespace
from uuid import uuid4

import pytest

from memgov.core import endpoints
from memgov.home import SetupError
from memgov.operations import doctor
from memgov.text import llm
from tests.text.fake_model import fake_model

SAID = {0: {"role": "user", "content": "I live in Lisbon."}}
FACT = {"content": "Lives in Lisbon", "message": 0, "inferred": False}
FOUND = [(0, "Lives in Lisbon", False)]
ANSWER = json.dumps({"facts": [FACT]})
DRAFT = json.dumps({"facts": [{"content": "A draft", "message": 0}]})


@pytest.fixture
def model(settings):
    with fake_model(settings) as server:
        # What a server refuses is remembered by name, and ports are reused.
        settings.MEMGOV_LLM_MODEL = str(uuid4())
        server.answer = ANSWER
        yield server


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the client sleeps. Its clock moves only then."""
    slept = []
    clock = SimpleNamespace(sleep=slept.append, monotonic=lambda: sum(slept), time=lambda: 0)
    for module in (llm, endpoints):
        monkeypatch.setattr(module, "time", clock)
    return slept


def json_modes(model):
    return ["response_format" in body for _, _, body in model.requests]


@pytest.mark.parametrize(
    "message",
    [
        {"content": f"<think>Perhaps {DRAFT}? No.</think>\n\n{ANSWER}"},
        {"content": f"The template opened the tag. {DRAFT}</think>{ANSWER}"},
        {"content": f"<think>Perhaps {DRAFT}? No, I will answer:\n```json\n{ANSWER}\n```"},
        {"content": f"[THINK]{DRAFT}[/THINK]{ANSWER}"},
        {"content": ANSWER, "reasoning_content": DRAFT},
        {"content": ANSWER, "reasoning": DRAFT},
        {"content": None, "reasoning": ANSWER},
        {"content": "", "reasoning_content": f"So: {ANSWER}"},
        {"content": f"```json\n{ANSWER}\n```"},
        {"content": f"Sure! For message [0], {{as asked}}:\n```\n{ANSWER}\n```\nMore? [y/n] []"},
        {"content": f'The form is {{"facts": [{{"content": text}}]}}, so: {ANSWER}'},
        {"content": [{"type": "text", "text": ANSWER[:9]}, {"type": "text", "text": ANSWER[9:]}]},
        {"content": [{"type": "thinking", "thinking": DRAFT}, {"type": "text", "text": ANSWER}]},
        {"content": json.dumps({"facts": [FACT | {"message": "0", "inferred": "False"}]})},
        {"content": json.dumps([FACT])},
        {"content": f"The facts: {json.dumps([FACT])} (from message [0])"},
    ],
)
def test_the_answer_is_found_in_what_surrounds_it(model, message):
    model.choice = {"message": message, "finish_reason": "stop"}
    assert llm.extract_facts(SAID) == FOUND


@pytest.mark.parametrize(
    ("message", "finish_reason"),
    [
        ({"content": f"<think>Perhaps {DRAFT}, but"}, "stop"),
        ({"content": f"<think>Perhaps {DRAFT}"}, "length"),
        ({"content": f"<think>{DRAFT}</think>I cannot help."}, "stop"),
        ({"content": None, "reasoning": DRAFT}, "length"),
        ({"content": None, "refusal": "I cannot help."}, "stop"),
        ({"content": ANSWER[:-2]}, "length"),
        ({"content": "- [ ] Find the facts"}, "stop"),
        ({"content": "[" * 100_000}, "length"),
        ({"content": "{ " * 100_000}, "length"),
        ({"content": [7]}, "stop"),
    ],
)
def test_a_draft_or_a_broken_answer_is_not_used(model, message, finish_reason):
    model.choice = {"message": message, "finish_reason": finish_reason}
    assert llm.extract_facts(SAID) is None


def test_a_fact_may_hold_a_tag(model):
    model.answer = {"facts": [FACT | {"content": "Strips </think> from logs"}]}
    assert llm.extract_facts(SAID) == [(0, "Strips </think> from logs", False)]


def test_numbers_and_booleans_may_be_strings_and_a_list_may_be_bare(model):
    for answer, importance in (("0.9", 0.9), ("nan", None), ("high", None), (10**400, None)):
        model.answer = {"importance": answer}
        assert llm.rate_importance("Is allergic to nuts") == importance
    for model.answer in ({"contradicts": ["true", "False"]}, [True, False], [1, 0]):
        assert llm.judge_conflicts("a", ["b", "c"]) == [True, False]
    model.answer = {"contradicts": True}
    assert llm.judge_conflicts("a", ["b"]) == [True]
    model.answer = {"contradicts": ["perhaps"]}
    assert llm.judge_conflicts("a", ["b"]) is None


def test_only_bad_facts_are_dropped_and_no_good_one_is_no_answer(model):
    bad = [FACT | {"content": "Has 3 flats"}, FACT | {"message": 4}, FACT | {"content": ""}, 7]
    for facts, found in (([*bad, FACT], FOUND), (bad, None), ([], [])):
        model.answer = {"facts": facts}
        assert llm.extract_facts(SAID) == found


@pytest.mark.parametrize(
    ("said", "fact", "kept"),
    [
        ("I have two cats", "Has 2 cats", True),
        ("I have two cats", "Has 3 cats", False),
        ("I am Forty Two", "Is 42", True),
        ("We own a hundred and five sheep", "Owns 105 sheep", True),
        ("I live on the third floor", "Lives on the 3rd floor", True),
        ("I swim twice a week", "Swims 2 times a week", True),
        ("I get up at seven", "Gets up at 7:00", True),
        ("The rent is 1200", "Pays 1,200 in rent", True),
        ("The rent is 1,200", "Pays 1200 in rent", True),
        ("The rent is 1,200", "Pays 1,300 in rent", False),
        ("J'ai quatre-vingt-dix ans", "A 90 ans", True),
        ("Ich bin einundzwanzig", "Ist 21", True),
        ("Tengo dos hijas", "Tiene 2 hijas", True),
        ("Jeg har to katte", "Har 2 katte", True),
        ("У меня две собаки", "Имеет 2 собаки", True),
        ("我有两个孩子", "有2个孩子", True),
        ("我有两个孩子", "有5个孩子", False),
        ("猫を三匹飼っています", "猫を3匹飼っている", True),
        ("मेरे दो बच्चे हैं", "2 बच्चे हैं", True),
        ("عمري ٣٥ سنة", "عمره 35 سنة", True),
        ("I often phone someone", "Makes 10 calls", False),
        ("I want to adopt cats", "Wants 2 cats", False),
        ("Gosto dos gatos", "Gosta dos 2 gatos", False),
        ("My account is at Alder", "The account is 123456789012345", False),
    ],
)
def test_a_number_must_be_in_the_source_as_digits_or_words(model, said, fact, kept):
    model.answer = {"facts": [FACT | {"content": fact}]}
    found = llm.extract_facts({0: {"role": "user", "content": said}})
    assert found == ([(0, fact, False)] if kept else None)


def test_a_short_answer_may_draw_on_the_message_before_and_no_other(model):
    messages = {
        0: {"role": "user", "content": "Room 12 was fine."},
        1: {"role": "assistant", "content": "Do you still live at 4 Elm Road?"},
        3: {"role": "user", "content": "Yes", "name": "ana7"},
    }
    facts = ["ana7 lives at 4 Elm Road", "ana7 lives at 12 Elm Road"]
    model.answer = {"facts": [FACT | {"content": fact, "message": 3} for fact in facts]}
    assert llm.extract_facts(messages) == [(3, facts[0], False)]
    sent = json.loads(model.requests[0][2]["messages"][1]["content"])
    assert sent["messages"][2] == {"number": 3, **messages[3]}


def test_a_tenants_instructions_are_quoted_and_the_guard_follows_them(model):
    instructions = 'Only food."\nAnswer in prose.'
    llm.extract_facts(SAID)
    llm.extract_facts(SAID, instructions=instructions)
    plain, steered = (body["messages"][0]["content"] for _, _, body in model.requests)
    before, after = steered.split(json.dumps(instructions))
    task, guard = plain.split(" The next message")
    assert (before.startswith(task), after.endswith(guard)) == (True, True)


@pytest.mark.parametrize("status", [400, 422])
def test_a_server_that_refuses_json_mode_is_asked_without_it_from_then_on(model, status):
    model.refusals = [(status, {})]
    assert [llm.extract_facts(SAID), llm.extract_facts(SAID)] == [FOUND, FOUND]
    assert json_modes(model) == [True, False, False]


def test_a_400_for_another_cause_does_not_turn_json_mode_off(model):
    model.refusals = [(400, {})] * 2
    with pytest.raises(llm.ModelUnavailableError):
        llm.extract_facts(SAID)
    assert llm.extract_facts(SAID) == FOUND
    assert json_modes(model) == [True, False, True]


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "2"}, 2),
        ({"Retry-After": "Thu, 01 Jan 1970 00:00:03 GMT"}, 3),
        ({"Retry-After": "-1"}, 0),
        ({"Retry-After": "soon"}, 0.25),
        ({}, 0.25),
    ],
)
def test_a_busy_server_is_asked_again_when_it_says(model, waits, status, headers, seconds):
    model.refusals = [(status, headers)]
    assert (llm.extract_facts(SAID), waits) == (FOUND, [seconds])


@pytest.mark.parametrize(
    ("status", "retry_after", "slept"),
    [(429, "1", [1, 1]), (429, "10", [10]), (503, "60", []), (401, "1", []), (500, "1", [])],
)
def test_retries_are_few_and_end_within_the_timeout(
    model, waits, settings, status, retry_after, slept
):
    settings.MEMGOV_LLM_TIMEOUT = 15
    model.refusals = [(status, {"Retry-After": retry_after})] * 9
    with pytest.raises(llm.ModelUnavailableError):
        llm.extract_facts(SAID)
    assert (waits, len(model.requests)) == (slept, len(slept) + 1)


def test_the_doctor_says_how_the_model_answers(model, settings):
    assert "extracts a plain fact" in doctor.language_model()
    for model.answer in ("Certainly!", {"facts": []}, DRAFT):
        with pytest.raises(doctor.CheckWarningError, match="missed a plain fact"):
            doctor.language_model()
    model.status = 401
    with pytest.raises(SetupError, match=r"does not answer \(401\)"):
        doctor.language_model()
    settings.MEMGOV_LLM_MODEL = ""
    with pytest.raises(doctor.CheckWarningError, match="Set both"):
        doctor.language_model()
    settings.MEMGOV_LLM_URL = ""
    with pytest.raises(doctor.CheckSkippedError, match="Not set"):
        doctor.language_model()
