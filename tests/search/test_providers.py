"""Embedding servers' quirks, as their sources and docs give them, and ONNX models' own settings."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
import pytest

from memgov.search.embedding import ModelError, ensure_model, local
from memgov.search.embedding.local import LocalModel
from memgov.search.embedding.remote import RemoteModel
from memgov.text import llm
from tests.search.support import store, texts

TEXTS = ["x" * length for length in range(1, 71)]


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        given = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("input", [])
        self.server.requests.append((self.path, self.headers, given))
        data = [
            {"embedding": [len(t), 1], **({"index": n} if n else {})} for n, t in enumerate(given)
        ]
        status, message = self.server.refuse(given) or (200, "")
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0.01")
        self.end_headers()
        answer = {"error": {"message": message}} if message else {"data": data[::-1]}
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(settings, monkeypatch):
    """Like Gemini, it leaves out an index of 0."""
    monkeypatch.setenv("OPENAI_API_KEY", "another service's")
    monkeypatch.setenv("OPENAI_ORG_ID", "another service's")
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as running:
        running.requests, running.refuse = [], lambda given: None
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        settings.MEMGOV_EMBEDDING_URL = f"http://127.0.0.1:{running.server_port}/v1"
        yield running
        running.shutdown()


def lengths(model, given):
    return model.embed(given)[:, 0].tolist()


def test_a_missing_index_is_zero_and_no_other_key_is_sent(server):
    assert lengths(RemoteModel("m"), TEXTS) == list(range(1, 71))
    assert not {"authorization", "openai-organization"} & set(map(str.lower, server.requests[0][1]))


@pytest.mark.parametrize(("most", "status"), [(10, 400), (32, 413), (32, 422)])
def test_a_batch_that_is_too_large_is_split_and_the_size_is_remembered(server, most, status):
    server.refuse = lambda given: len(given) > most and (status, "batch size is invalid")
    model = RemoteModel("m")
    assert lengths(model, TEXTS) == list(range(1, 71))
    server.requests.clear()
    model.embed(TEXTS)
    assert most / 2 < max(len(given) for *_, given in server.requests) <= most


@pytest.mark.parametrize(
    "refusal",
    [
        (500, "input is too large to process. increase the physical batch size"),
        (400, "This model's maximum context length is 512 tokens."),
        (413, "`inputs` must have less than 512 tokens."),
    ],
    ids=["llama.cpp", "vLLM", "TEI"],
)
def test_a_text_that_is_too_long_is_cut_and_the_others_are_not(server, refusal):
    server.refuse = lambda given: max(map(len, given)) > 500 and refusal
    first, long, last = lengths(RemoteModel("m"), ["a" * 400, "b" * 30_000, "c"])
    assert (first, 250 < long <= 500, last) == (400, True, 1)
    sent = [tuple(given) for *_, given in server.requests]
    assert len(sent) == len(set(sent))


def test_a_429_is_retried_and_a_wrong_model_is_soon_an_error(server):
    server.refuse = lambda given: len(server.requests) < 3 and (429, "Slow down")
    assert lengths(RemoteModel("m"), ["ab"]) == [2]
    server.refuse = lambda given: (400, "No such model")
    with pytest.raises(ModelError, match="answered 400"):
        RemoteModel("m").embed(TEXTS)
    assert len(server.requests) < 15


@pytest.mark.parametrize("whole", [False, True])
def test_azures_address_keeps_its_query_and_the_key_goes_in_its_header(server, settings, whole):
    base, routes = settings.MEMGOV_EMBEDDING_URL, ("/embeddings", "/chat/completions")
    settings.MEMGOV_EMBEDDING_URL, settings.MEMGOV_LLM_URL = (
        f"{base}{route * whole}?api-version=2024-10-21" for route in routes
    )
    settings.MEMGOV_EMBEDDING_KEY = settings.MEMGOV_LLM_KEY = "sesame"
    RemoteModel("m").embed(["a"])
    llm.rate_importance("a")
    assert [(path, headers["api-key"]) for path, headers, _ in server.requests] == [
        (f"/v1{route}?api-version=2024-10-21", "sesame") for route in routes
    ]


def model_folder(folder, *, position="position_ids", pooled=False, files=None):
    """Write an ONNX model whose state for each token is its id and its position."""
    make, kinds = onnx.helper, onnx.TensorProto
    nodes = [make.make_node("Constant", [], ["axis"], value_ints=[2])]
    for name in ("input_ids", position):
        nodes.append(make.make_node("Cast", [name], [f"{name}.1"], to=kinds.FLOAT))
        nodes.append(make.make_node("Unsqueeze", [f"{name}.1", "axis"], [f"{name}.2"]))
    nodes.append(make.make_node("Concat", ["input_ids.2", f"{position}.2"], ["states"], axis=2))
    nodes.append(
        make.make_node("ReduceMin", ["states"], ["sentence_embedding"], axes=[1], keepdims=0)
    )
    inputs = {"input_ids": kinds.INT64, position: kinds.INT32}
    graph = make.make_graph(
        nodes,
        "test",
        [make.make_tensor_value_info(name, kind, [None, None]) for name, kind in inputs.items()],
        [
            make.make_tensor_value_info(n, kinds.FLOAT, None)
            for n in ["states", "sentence_embedding"][: 1 + pooled]
        ],
    )
    (folder / "1_Pooling").mkdir(parents=True)
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 13)], ir_version=8)
    onnx.save(model, folder / "model.onnx")
    shutil.copy(local.folder(ensure_model()) / "tokenizer.json", folder)
    for name, content in (files or {}).items():
        (folder / name).write_text(json.dumps(content))
    return folder


# "a" is [CLS] 101, 1037, [SEP] 102.
@pytest.mark.parametrize(
    ("pooling", "vector"),
    [
        ({}, [1240 / 3, 1]),
        ({"pooling_mode": "cls"}, [101, 0]),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, [101, 0]),
        ({"pooling_mode": ["max"]}, [1037, 2]),
        ({"pooling_mode_lasttoken": True}, [102, 2]),
    ],
)
def test_a_model_is_pooled_as_it_says_and_gets_its_positions(
    tmp_path, monkeypatch, pooling, vector
):
    monkeypatch.setattr(local, "MIN_TEXTS_TO_BATCH", 2)
    model = LocalModel(model_folder(tmp_path, files={"1_Pooling/config.json": pooling}))
    assert model.embed(["a", "padded beside a longer text"])[0] == pytest.approx(vector)


DENSE = {"modules.json": [{"type": "sentence_transformers.models.Dense"}]}


def test_a_graph_that_pools_is_taken_at_its_word(tmp_path):
    model = LocalModel(model_folder(tmp_path, pooled=True, files=DENSE))
    assert model.embed(["a"]).tolist() == [[101, 0]]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"position": "task_id"}, "the input task_id"),
        ({"files": DENSE}, "a Dense layer"),
        ({"files": {"1_Pooling/config.json": {"pooling_mode": "weightedmean"}}}, "weightedmean"),
    ],
)
def test_a_model_that_cannot_be_run_rightly_is_refused_by_name(tmp_path, options, named):
    with pytest.raises(ModelError, match=named):
        LocalModel(model_folder(tmp_path, **options))


def test_e5_and_models_with_prompts_get_their_prefixes(tmp_path):
    prompts = {"prompts": {"query": "query: ", "document": "passage: "}}
    plain = LocalModel(model_folder(tmp_path / "plain"))
    for folder in (
        model_folder(tmp_path / "intfloat--e5-small-v2@1"),
        model_folder(tmp_path / "m", files={"config_sentence_transformers.json": prompts}),
    ):
        model = LocalModel(folder)
        found = np.vstack([model.embed_queries(["a"]), model.embed(["a"])])
        assert (found == plain.embed(["query: a", "passage: a"])).all()


def test_a_search_embeds_its_query_as_a_query(acme, settings, tmp_path, monkeypatch):
    folder = shutil.copytree(local.folder(ensure_model()), tmp_path / "e5-small")
    settings.MEMGOV_EMBEDDING_MODEL, prefixes, embed = str(folder), {}, LocalModel._embed

    def spy(model, prefix, given):
        prefixes.update(dict.fromkeys(given, prefix))
        return embed(model, prefix, given)

    monkeypatch.setattr(LocalModel, "_embed", spy)
    store(acme, ["Keeps bees"])
    assert texts(acme, "bees") == ["Keeps bees"]
    assert (prefixes["Keeps bees"], prefixes["bees"]) == ("passage: ", "query: ")
