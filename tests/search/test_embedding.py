import io
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import Mock

import numpy as np
import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from memgov.accounts.keys import find_key, revoke_key
from memgov.operations.management.commands import reembed as command
from memgov.search import embedding, reembedding
from memgov.search.embedding import BUILT_IN, ModelError, embedder, ensure_model, local, vectors
from memgov.search.models import CompactEntry, EmbeddingModel, Entry
from tests.search.support import EVERYDAY, store, texts

REMOTE = "openai:shifted"


class Endpoint(BaseHTTPRequestHandler):
    """A fake OpenAI endpoint. Like E5, its model gives all texts a high similarity."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        self.server.on_request()
        vectors = embedder(BUILT_IN).embed(body["input"])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors = np.pad(vectors, ((0, 0), (0, 3))) + 0.1
        data = [{"index": n, "embedding": row} for n, row in enumerate(vectors.tolist())]
        status, answer = self.server.failure or (200, {"data": data[::-1]})
        self.send_response(status)
        self.send_header("Retry-After", "0.01")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(settings, monkeypatch):
    monkeypatch.setattr(command, "SECONDS_FOR_OPEN_SEARCHES", 0)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Endpoint)
    server.requests, server.failure, server.on_request = [], None, lambda: None
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    settings.MEMGOV_EMBEDDING_URL = f"http://127.0.0.1:{server.server_port}/v1"
    settings.MEMGOV_EMBEDDING_KEY = "sesame"
    yield server
    server.shutdown()
    server.server_close()
    embedding._loaded.pop(REMOTE, None)
    vectors._center.cache_clear()


def reembed(*arguments):
    output = io.StringIO()
    call_command("reembed", "acme", *map(str, arguments), "--json", stdout=output)
    return json.loads(output.getvalue())


def entries_by_model(customer):
    with customer.scope():
        return {
            model.name: sum(t.objects.filter(space=model.pk).count() for t in (Entry, CompactEntry))
            for model in EmbeddingModel.objects.filter(tenant=customer.tenant)
        }


def test_a_downloaded_model_needs_no_network(monkeypatch):
    ensure_model()
    monkeypatch.setattr(local, "_fetch", lambda *_: pytest.fail("It went to the hub."))
    assert ensure_model() == BUILT_IN


def test_a_name_that_is_no_model_is_refused_with_the_cause(tmp_path):
    with pytest.raises(ModelError, match=r"needs tokenizer\.json"):
        embedder(ensure_model(str(tmp_path)))
    (tmp_path / "tokenizer.json").write_text("{}")
    (tmp_path / "model.onnx").write_text("not a model")
    with pytest.raises(ModelError, match="Cannot load"):
        embedder(ensure_model(str(tmp_path)))
    with pytest.raises(ModelError, match="MEMGOV_EMBEDDING_URL"):
        embedder("openai:anything")


def test_a_vector_does_not_depend_on_the_texts_beside_it():
    model = embedder(ensure_model())
    assert (model.embed(EVERYDAY)[0] == model.embed(EVERYDAY[:1])[0]).all()


def test_texts_embedded_in_bulk_come_back_in_order_with_nearly_their_own_vectors(monkeypatch):
    model, said = embedder(ensure_model()), [*EVERYDAY, "Hi", " ".join(EVERYDAY) * 9]
    alone = model.embed(said)
    monkeypatch.setattr(local, "MIN_TEXTS_TO_BATCH", 2)
    bulk = model.embed(said)
    cosines = (alone * bulk).sum(1) / np.linalg.norm(alone, axis=1) / np.linalg.norm(bulk, axis=1)
    assert 0.97 < cosines.min() < 0.99999


def test_a_model_is_read_from_a_folder(acme, settings, tmp_path):
    settings.MEMGOV_EMBEDDING_MODEL = str(
        shutil.copytree(local.folder(ensure_model()), tmp_path / "m")
    )
    store(acme, EVERYDAY)
    assert texts(acme, "pets") == ["Has a cat named Mercury"]
    assert entries_by_model(acme) == {settings.MEMGOV_EMBEDDING_MODEL: len(EVERYDAY)}


def test_the_floor_holds_for_an_endpoint_whose_vectors_all_look_alike(acme, endpoint, settings):
    settings.MEMGOV_EMBEDDING_MODEL = REMOTE
    store(acme, EVERYDAY)
    assert texts(acme, "pets") == ["Has a cat named Mercury"]
    assert texts(acme, "quantum chromodynamics") == []
    assert endpoint.requests[-1] == (
        "/v1/embeddings",
        "Bearer sesame",
        {"model": "shifted", "input": ["quantum chromodynamics"]},
    )


def test_a_revoked_keys_query_never_reaches_the_endpoint(acme, endpoint, settings):
    settings.MEMGOV_EMBEDDING_MODEL = REMOTE
    store(acme, EVERYDAY)
    texts(acme, "pets")
    revoke_key(actor=acme.actor, key_id=find_key(acme.secret).pk)
    acme.post("/search", 401, query="music", subject="ada")
    texts(acme.with_key(), "car")
    assert [body["input"] for *_, body in endpoint.requests[-2:]] == [["pets"], ["car"]]


@pytest.mark.parametrize(
    "failure",
    [
        (500, {"error": "Keeps bees"}),
        (200, {"data": []}),
        (200, "Keeps bees"),
        (200, {"data": [{"index": 0, "embedding": [1, 2]}]}),
        (200, {"data": [{"index": 0, "embedding": [None] * 387}]}),
    ],
)
def test_a_failing_endpoint_is_a_503_and_writes_nothing(acme, endpoint, settings, failure):
    settings.MEMGOV_EMBEDDING_MODEL = REMOTE
    store(acme, EVERYDAY)
    endpoint.failure = failure
    assert "bees" not in json.dumps(acme.remember("Keeps bees", 503))
    assert acme.get("/usage")["memories"] == len(EVERYDAY)


def test_reembed_moves_one_tenant_with_its_archive(acme, outsider, endpoint):
    acme.act(store(acme, EVERYDAY)[5], "archive")
    store(outsider, EVERYDAY)
    result = reembed(REMOTE)
    assert (result["embedded"], result["serving"]) == (len(EVERYDAY), True)
    assert result["comparison"]["same_first_result"] == 1
    assert entries_by_model(acme) == {REMOTE: len(EVERYDAY)}
    assert entries_by_model(outsider) == {BUILT_IN: len(EVERYDAY)}
    assert texts(acme, "pets") == ["Has a cat named Mercury"]
    assert texts(acme, "which car?", include_archived=True) == ["Drives an old Toyota"]
    assert len(acme.events(action="search.model_switched")) == 1


def test_reembed_resumes_and_catches_up_with_what_changed(acme, endpoint, monkeypatch):
    memories = store(acme, EVERYDAY)
    monkeypatch.setattr(reembedding, "CHUNK", 3)
    model = reembedding.begin_move(actor=acme.actor, name=REMOTE)
    next(reembedding.fill(acme.tenant, model))
    endpoint.failure = (503, {})
    with pytest.raises(CommandError, match="answered 503"):
        reembed(REMOTE)
    acme.patch(f"/memories/{memories[0]['id']}", content="Keeps bees")
    acme.act(memories[1], "discard")
    assert texts(acme, "honey") == ["Keeps bees"]

    endpoint.failure = None
    assert reembed(REMOTE, "--no-switch")["embedded"] == len(EVERYDAY) - 2
    store(acme, ["Sails a dinghy"])
    reembedding.switch(actor=acme.actor, model=model)
    assert (texts(acme, "honey"), texts(acme, "boats")) == (["Keeps bees"], ["Sails a dinghy"])
    assert texts(acme, "peanuts") == []


def test_a_memory_edited_while_it_is_embedded_keeps_no_stale_vector(acme, endpoint):
    [memory] = store(acme, ["Plays the cello"])
    model = reembedding.begin_move(actor=acme.actor, name=REMOTE)

    def edit():
        acme.patch(f"/memories/{memory['id']}", content="Keeps bees")
        connection.close()

    endpoint.on_request = edit
    list(reembedding.fill(acme.tenant, model))
    assert entries_by_model(acme) == {BUILT_IN: 1, REMOTE: 0}


def test_reembed_does_not_switch_to_a_model_that_loses_the_results(acme, endpoint, tmp_path):
    store(acme, EVERYDAY)
    reembed(REMOTE, "--no-switch")
    queries = tmp_path / "queries.jsonl"
    queries.write_text('{"query": "pets", "subject": "ada"}\n')
    endpoint.failure = (200, {"data": [{"index": 0, "embedding": [0] * 386 + [1]}]})
    with pytest.raises(CommandError, match="returns 0% of the old results"):
        reembed(REMOTE, "--queries", queries)
    assert texts(acme, "pets") == ["Has a cat named Mercury"]
    assert reembed(BUILT_IN)["comparison"] is None
    assert entries_by_model(acme) == {BUILT_IN: len(EVERYDAY)}


def test_reembed_without_a_model_goes_on_with_the_move_under_way(acme, endpoint):
    store(acme, EVERYDAY)
    reembed(REMOTE, "--no-switch")
    assert reembed()["embedded"] == 0
    assert entries_by_model(acme) == {REMOTE: len(EVERYDAY)}


def test_reembed_says_when_it_gives_a_move_up(acme, endpoint, capsys):
    store(acme, EVERYDAY)
    reembed(REMOTE, "--no-switch")
    reembed(BUILT_IN)
    assert f"The move to {REMOTE} is given up." in capsys.readouterr().err


def test_reembed_does_not_switch_on_queries_that_compare_nothing(acme, endpoint, tmp_path):
    store(acme, EVERYDAY)
    queries = tmp_path / "queries.jsonl"
    queries.write_text('{"query": "pets", "subject": "adda"}\n')
    with pytest.raises(CommandError, match="nothing was compared"):
        reembed(REMOTE, "--queries", queries)
    assert reembed(REMOTE, "--queries", queries, "--min-overlap", 0)["comparison"]["answered"] == 0
    assert entries_by_model(acme) == {REMOTE: len(EVERYDAY)}


def test_a_stopped_reembed_says_how_to_go_on(acme, endpoint, monkeypatch, capsys):
    store(acme, EVERYDAY)
    monkeypatch.setattr(reembedding, "_fill", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        reembed(REMOTE)
    assert "the same command goes on" in capsys.readouterr().err
