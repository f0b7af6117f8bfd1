"""Embeddings of the large corpus, computed once and kept in memgov's cache."""

import hashlib
from collections.abc import Sequence
from itertools import chain

import numpy as np

from memgov.home import cache_path
from memgov.search.embedding import BUILT_IN, Vectors, embedder, ensure_model

CHUNK = 1000


def cached_embeddings(texts: Sequence[str]) -> Vectors:
    from memgov.search.models import INDEX_VERSION  # needs Django set up

    folder = cache_path() / "benchmarks" / "embeddings"
    folder.mkdir(parents=True, exist_ok=True)
    chunks = []
    for start in range(0, len(texts), CHUNK):
        chunk = texts[start : start + CHUNK]
        name = hashlib.sha256(
            "\0".join(chain([f"{BUILT_IN} {INDEX_VERSION}"], chunk)).encode()
        ).hexdigest()
        path = folder / f"{name}.npy"
        if not path.exists():
            draft = path.with_suffix(".new.npy")
            np.save(draft, embedder(ensure_model(BUILT_IN)).embed(chunk))
            draft.replace(path)
        chunks.append(np.load(path))
    return np.concatenate(chunks)
