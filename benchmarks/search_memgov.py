"""memgov's side. What is timed goes over HTTP or the command line; set-up runs in this process."""

import json
import tempfile
import time
from collections.abc import Sequence
from datetime import datetime
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from django.utils import timezone
from pgvector import HalfVector
from rich.console import Console
from rich.progress import track

from benchmarks.instance import Instance
from benchmarks.locomo_data import Record
from benchmarks.search_vectors import CHUNK, cached_embeddings
from memgov.accounts.keys import create_key
from memgov.accounts.tenants import create_tenant
from memgov.core.binary_sql import fetch
from memgov.core.jobs.models import UNFINISHED, Job
from memgov.ingest import create
from memgov.ingest.classify import analyze, classify
from memgov.memories.lookups import find_subject
from memgov.search.candidates import IndexScan
from memgov.search.embedding import embedder, ensure_model
from memgov.search.embedding.vectors import serving_model
from memgov.search.index import indexing
from memgov.search.index.cache import load_indexes
from memgov.search.index.embedded import Embedded
from memgov.search.index.keywords import match_words
from memgov.search.models import Tier
from memgov.search.query import parse_query
from memgov.search.vector_keys import rotate_for_index
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.roles import Scope
from tenants.scope import locked, tenant_scope

QUOTA = 1_000_000
UNRATED = {"importance": 0.3}

_EXACT_TEN = """
SELECT uuid_send(memory_id) FROM search_entry WHERE tenant_id = %(tenant)s
ORDER BY vector <#> %(vector)b::halfvec, memory_id DESC LIMIT 10
"""


def preload(actor: Actor, memories: Sequence[Record], *, rated: bool = False) -> None:
    """Create the rows that a write does, with cached embeddings and no duplicate check."""
    model = embedder(ensure_model())
    embed_anew, starts = model.embed, range(actor.tenant.memory_count, len(memories), CHUNK)
    for start in track(starts, f"Loading {actor.tenant.slug}", console=Console(stderr=True)):
        drafts = [
            {
                name: datetime.fromisoformat(v) if name == "created_at" else v
                for name, v in m.items()
            }
            for m in memories[start : start + CHUNK]
        ]
        texts = [draft["content"] for draft in drafts]
        known = dict(zip(texts, cached_embeddings(texts), strict=True))

        def embed(texts: Sequence[str], known: dict[str, Any] = known) -> Any:
            return np.stack([known[t] if t in known else embed_anew([t])[0] for t in texts])

        with patch.object(model, "embed", embed), locked(actor.tenant):
            drafts = drafts if rated else [draft | UNRATED for draft in drafts]
            items = classify(drafts, analyze(drafts, defer=not rated))
            create.build_memories(actor, items)
            created = create.insert_memories(actor, items)
            indexing.add(created, Embedded.of(texts).for_memories(created))


class Customer:
    """A tenant with one keep-alive connection. The tenant is created unless the home has it."""

    def __init__(self, instance: Instance, slug: str) -> None:
        self._instance, self._slug = instance, slug
        if not Tenant.objects.filter(slug=slug).exists():
            create_tenant(slug=slug, max_memories=QUOTA)
        self._key = create_key(actor=self.actor, name="benchmark", scopes=Scope.values)[1]
        self._connection = HTTPConnection(instance.url.removeprefix("http://"))

    @property
    def actor(self) -> Actor:
        return Actor.system(Tenant.objects.get(slug=self._slug), "benchmark")

    def _call(self, method: str, path: str, body: Any = None) -> tuple[float, Any]:
        start, sent = time.perf_counter(), body and json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self._key}"}
        self._connection.request(method, f"/api/v1{path}", sent, headers)
        response = self._connection.getresponse()
        answer = json.load(response)
        if response.status >= 300:
            raise RuntimeError(f"{path} answered {answer}")
        return time.perf_counter() - start, answer

    def import_file(self, memories: Sequence[Record]) -> float:
        """Return the seconds that `memgov import_memories` takes, including its start-up."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "memories.jsonl")
            path.write_text("\n".join(map(json.dumps, memories)))
            start = time.perf_counter()
            report = self._instance.run_json("import_memories", self._slug, path)
        assert report["created"] == len(memories), report
        return time.perf_counter() - start

    def wait_for_reading(self) -> float:
        """Return the seconds until the worker has read every imported memory."""
        start, jobs = time.perf_counter(), Job.objects.filter(tenant__slug=self._slug)
        while jobs.filter(state__in=UNFINISHED).exists():
            time.sleep(0.2)
        return time.perf_counter() - start

    def preload(self, memories: Sequence[Record]) -> None:
        """Load memories without timing, resuming where an earlier run stopped."""
        preload(self.actor, memories)

    def search(self, questions: Sequence[Record]) -> list[tuple[float, list[str]]]:
        self._connection.close()  # the server drops one that has been idle
        return list(map(self._search, questions))

    def _search(self, question: Record) -> tuple[float, list[str]]:
        body = {"query": question["query"], "subject": question["subject"], "limit": 10}
        seconds, found = self._call("POST", "/search", body)
        return seconds, [result["external_id"] for result in found["results"]]

    def search_after_writing(self, questions: Sequence[Record]) -> list[tuple[float, list[str]]]:
        """Write and then search, as an agent does on each turn. Only the search is timed."""
        self._connection.close()
        answers = []
        for question in questions:
            self._call("POST", "/memories", {k: question[k] for k in ("content", "subject")})
            answers.append(self._search(question))
        return answers

    def approve_queue(self) -> float:
        """Return the seconds needed to back up, delete and audit all that is queued."""
        self._connection.close()
        items, path = [], "/queue?limit=500"
        while path:
            page = self._call("GET", path)[1]
            items += [item["id"] for item in page["results"]]
            path = page["next"] and page["next"].partition("/api/v1")[2]
        seconds, _ = self._call("POST", "/queue/decisions", {"items": items, "decision": "approve"})
        assert items
        assert self.actor.tenant.memory_count == 0
        return seconds

    def vector_recall(self, questions: Sequence[Record], pool: int) -> float:
        """Return the share of the exact ten nearest that the vector stage finds."""
        shares = []
        with tenant_scope(self.actor.tenant):
            for asked in questions:
                question = parse_query(asked["query"], serving_model(), timezone.now())
                indexes = load_indexes(
                    [find_subject(asked["subject"]).pk], question.model, [Tier.FULL]
                )
                [(cache_key, index)] = indexes.items()
                scan = IndexScan(question, cache_key, index, match_words([], indexes)[cache_key])
                staged = set(index.key[scan.by_meaning(None, pool)].tolist())
                vector = rotate_for_index(question.vectors[0], cache_key.owner, cache_key.model_id)
                exact = fetch(_EXACT_TEN, {"vector": HalfVector(vector)}, prepare=False)
                shares.append(sum(key in staged for (key,) in exact) / len(exact))
        return float(np.mean(shares))
