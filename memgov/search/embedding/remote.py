"""Embed through an OpenAI-compatible `/embeddings` endpoint."""

from collections.abc import Sequence
from itertools import chain

import httpx
import numpy as np
from django.conf import settings

from memgov.search.embedding import ModelError, Vectors

BATCH = 64
# Keeps a text within the usual 8,000 tokens even where a character takes two.
MAX_CHARACTERS = 4000
TIMEOUT = httpx.Timeout(30, connect=5)


class RemoteModel:
    def __init__(self, model: str) -> None:
        if not settings.MEMGOV_EMBEDDING_URL:
            raise ModelError(f"Set MEMGOV_EMBEDDING_URL to the endpoint that serves {model}.")
        key = settings.MEMGOV_EMBEDDING_KEY
        self._model = model
        self._client = httpx.Client(
            base_url=settings.MEMGOV_EMBEDDING_URL,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=TIMEOUT,
        )

    def reliability(self, text: str) -> float:
        return float(bool(text.strip()))

    def embed(self, texts: Sequence[str]) -> Vectors:
        batches = (texts[start : start + BATCH] for start in range(0, len(texts), BATCH))
        # Errors never quote the response, which could contain a memory's text.
        try:
            vectors = np.array(list(chain.from_iterable(map(self._request, batches))), np.float32)
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            raise ModelError(f"The embedding endpoint answered {status}.") from None
        except httpx.HTTPError as error:
            cause = type(error).__name__
            raise ModelError(f"The embedding endpoint cannot be reached ({cause}).") from None
        except (ValueError, LookupError, TypeError):
            vectors = np.empty(0, np.float32)
        if vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
            raise ModelError("The embedding endpoint did not answer with a vector for each text.")
        return vectors

    def _request(self, texts: Sequence[str]) -> list[list[float]]:
        body = {"model": self._model, "input": [text[:MAX_CHARACTERS] for text in texts]}
        answer = self._client.post("embeddings", json=body).raise_for_status().json()
        by_index = {item["index"]: item["embedding"] for item in answer["data"]}
        return [by_index[index] for index in range(len(texts))]
