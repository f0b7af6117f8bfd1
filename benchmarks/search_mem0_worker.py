"""mem0 on pgvector, in an environment of its own. It answers each JSON line with a JSON line."""

import json
import os
import sys
import time
from functools import cache

os.environ["MEM0_TELEMETRY"] = "false"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np
import psycopg
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from mem0 import Memory

MODEL = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 384


class Worker:
    def __init__(self, url):
        self.url = url
        self.collections = {}
        # memgov's model, as fp32.
        TextEmbedding.add_custom_model(
            MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), DIMENSIONS, "onnx/model.onnx"
        )

    def memory(self, collection):
        if collection not in self.collections:
            store = {
                "connection_string": self.url,
                "collection_name": collection,
                "embedding_model_dims": DIMENSIONS,
            }
            # With infer=False the language model is never called, but mem0 wants one named.
            unused = {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"}
            self.collections[collection] = Memory.from_config(
                {
                    "vector_store": {"provider": "pgvector", "config": store},
                    "embedder": {"provider": "fastembed", "config": {"model": MODEL}},
                    "llm": {"provider": "openai", "config": unused},
                }
            )
        return self.collections[collection]

    def add(self, collection, memories):
        memory, start = self.memory(collection), time.perf_counter()
        for each in memories:
            metadata = {"external_id": each["external_id"]}
            memory.add(each["content"], user_id=each["subject"], metadata=metadata, infer=False)
        return time.perf_counter() - start

    def preload(self, collection, subject, texts, vectors):
        """Untimed: what `add` does, with embeddings from a file. Skipped if it was done before."""
        memory = self.memory(collection)
        if memory.get_all(filters={"user_id": subject})["results"]:
            return
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"DROP INDEX {collection}_hnsw_idx")
            history, memory.db = memory.db, type(memory.db)(":memory:")
            for text, vector in zip(texts, np.load(vectors), strict=True):
                memory._create_memory(text, {text: vector.tolist()}, {"user_id": subject})
            memory.db = history
            memory.vector_store.create_col()

    def add_untimed(self, collection, memories):
        """Add memories, and embed each distinct text or query only once from now on."""
        model = self.memory(collection).embedding_model
        model.embed = cache(model.embed)
        return self.add(collection, memories)

    def search(self, collection, questions, top_k=10):
        memory, answers = self.memory(collection), []
        for question in questions:
            start = time.perf_counter()
            found = memory.search(
                question["query"], top_k=top_k, filters={"user_id": question["subject"]}
            )
            seconds = time.perf_counter() - start
            ids = [(each.get("metadata") or {}).get("external_id") for each in found["results"]]
            answers.append((seconds, ids))
        return answers

    def search_after_writing(self, collection, questions):
        answers = []
        for question in questions:
            self.add(collection, [{**question, "external_id": None}])
            answers += self.search(collection, [question])
        return answers

    def delete(self, collection, subject):
        memory, start = self.memory(collection), time.perf_counter()
        memory.delete_all(user_id=subject)
        seconds = time.perf_counter() - start
        assert not memory.get_all(filters={"user_id": subject})["results"]
        return seconds


@cache
def _worker():
    return Worker(os.environ["BENCHMARK_DATABASE_URL"])


def application(environ, start_response):
    """mem0's search as a service would offer it, with no framework and no authentication."""
    asked = json.loads(environ["wsgi.input"].read())
    memory = _worker().memory(asked["collection"])
    found = memory.search(asked["query"], top_k=10, filters={"user_id": asked["subject"]})
    body = json.dumps(found).encode()
    start_response(
        "200 OK", [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
    )
    return [body]


def main():
    answers, sys.stdout = sys.stdout, sys.stderr
    worker = _worker()
    for line in sys.stdin:
        name, arguments = json.loads(line)
        print(json.dumps(getattr(worker, name)(**arguments)), file=answers, flush=True)


if __name__ == "__main__":
    main()
