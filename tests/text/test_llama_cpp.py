"""The protocol, against llama.cpp's real server. Its model is too small to give good answers."""

import pytest

from memgov.home import SetupError
from memgov.operations import doctor
from memgov.search.embedding.remote import RemoteModel
from memgov.text import llm
from tests.text.llama_cpp import running_server

pytestmark = pytest.mark.slow

KEY = "the-key"
SAID = {"role": "user", "content": "I live in Lisbon."}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with running_server(KEY, tmp_path_factory.mktemp("llama") / "server.log") as url:
        yield url


@pytest.fixture(autouse=True)
def model(url, settings):
    settings.MEMGOV_LLM_URL, settings.MEMGOV_LLM_MODEL = url, "smollm2"
    settings.MEMGOV_LLM_KEY, settings.MEMGOV_LLM_TIMEOUT = KEY, 120


def test_each_question_is_accepted_and_its_answer_is_read():
    # Each raises if the server refuses. None is an answer that made no sense.
    assert 0 <= llm.rate_importance("I am allergic to peanuts.") <= 1
    assert llm.judge_conflicts("I live in Porto", ["I live in Oslo"]) in (None, [True], [False])
    assert llm.summarise(["Compared two tents", "Chose the green one"]) != ""
    facts = llm.extract_facts({0: SAID | {"name": "Ana"}}, instructions="Keep places.")
    assert {number for number, _, _ in facts or ()} <= {0}


def test_extract_keeps_the_fact(acme):
    acme.set_policy(use_language_model=True)
    results = acme.post("/extract", messages=[SAID])["results"]
    assert any("Lisbon" in memory["content"] for memory in results)


def test_extract_keeps_the_fact_when_the_text_is_too_long_for_the_model(acme, caplog):
    acme.set_policy(use_language_model=True)
    messages = [SAID, {"role": "assistant", "content": "Nice! " * 1000}]
    results = acme.post("/extract", messages=messages)["results"]
    assert any("Lisbon" in memory["content"] for memory in results)
    assert "did not answer (400)" in caplog.text


def test_the_doctor_reports_what_the_model_does(settings):
    if any("Lisbon" in fact for _, fact, _ in llm.extract_facts({0: SAID}) or ()):
        assert "extracts a plain fact" in doctor.language_model()
    else:
        with pytest.raises(doctor.CheckWarningError, match="answers, but missed a plain fact"):
            doctor.language_model()
    settings.MEMGOV_LLM_KEY = "another-key"
    with pytest.raises(SetupError, match=r"does not answer \(401\)"):
        doctor.language_model()


def test_a_text_past_the_servers_batch_size_is_embedded_by_its_start(settings, tmp_path):
    options = ["--embeddings", "--pooling", "mean", "--batch-size", "64", "--ubatch-size", "64"]
    with running_server(KEY, tmp_path / "server.log", *options) as url:
        settings.MEMGOV_EMBEDDING_URL, settings.MEMGOV_EMBEDDING_KEY = url, KEY
        vectors = RemoteModel("smollm2").embed(["Keeps bees", "Rows on Sundays. " * 200])
    assert vectors.shape == (2, 576)
