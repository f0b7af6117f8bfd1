"""Embed through an OpenAI-compatible `/embeddings` endpoint."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import openai
from django.conf import settings

from memgov.core.endpoints import model_endpoint
from memgov.search.embedding import ModelError, Vectors

ROUTE = "/embeddings"
BATCH = 64
# Keeps a text within the usual 8,000 tokens even where a character takes two.
MAX_CHARACTERS = 4000
# Any model reads this much, so a refusal then has another cause.
MIN_CHARACTERS = 64
TIMEOUT = openai.Timeout(30, connect=5)
# Somebody waits for a single text. An import had better wait out a rate limit.
RETRIES, BULK_RETRIES = 2, 6

# Servers share no code for "too many" or "too long". llama.cpp and Ollama even answer 500.
_INVALID = (400, 413, 422)
_TOO_LARGE = re.compile(r"too (large|long)|exceeds? |context (length|size)", re.IGNORECASE)


def _may_be_too_large(response: Any) -> bool:
    if response.status_code != 500:
        return response.status_code in _INVALID
    return bool(_TOO_LARGE.search(response.read().decode(errors="replace")))


def _stop_retries_if_too_large(response: Any) -> None:
    if _may_be_too_large(response):
        response.headers["x-should-retry"] = "false"


class RemoteModel:
    def __init__(self, model: str) -> None:
        if not settings.MEMGOV_EMBEDDING_URL:
            raise ModelError(f"Set MEMGOV_EMBEDDING_URL to the endpoint that serves {model}.")
        endpoint = model_endpoint(
            settings.MEMGOV_EMBEDDING_URL, settings.MEMGOV_EMBEDDING_KEY, ROUTE
        )
        self._model, self._batch = model, BATCH
        # The library would send what OPENAI_* variables hold, which is meant for another service.
        unwanted = ("Authorization", "OpenAI-Organization", "OpenAI-Project")
        self._headers: dict[str, Any] = dict.fromkeys(unwanted, openai.Omit())
        self._headers |= endpoint.headers
        self._client = openai.OpenAI(
            base_url=endpoint.base_url,
            api_key="in the headers",
            default_query=endpoint.query,
            timeout=TIMEOUT,
            http_client=openai.DefaultHttpxClient(
                event_hooks={"response": [_stop_retries_if_too_large]}, follow_redirects=False
            ),
        )

    def reliability(self, text: str) -> float:
        return float(bool(text.strip()))

    def embed(self, texts: Sequence[str]) -> Vectors:
        rows: list[list[float]] = []
        retries = RETRIES if len(texts) == 1 else BULK_RETRIES
        # Errors never quote the response, which could contain a memory's text.
        try:
            while batch := texts[len(rows) : len(rows) + self._batch]:
                rows += self._fitted([text[:MAX_CHARACTERS] for text in batch], retries)[0]
            vectors = np.array(rows, np.float32)
        except openai.APIStatusError as error:
            raise ModelError(f"The embedding endpoint answered {error.status_code}.") from None
        except openai.OpenAIError as error:
            cause = type(error.__cause__ or error).__name__
            raise ModelError(f"The embedding endpoint cannot be reached ({cause}).") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            vectors = np.empty(0, np.float32)
        if vectors.ndim != 2 or not vectors.size or not np.isfinite(vectors).all():
            raise ModelError("The embedding endpoint did not answer with a vector for each text.")
        return vectors

    def _fitted(self, texts: Sequence[str], retries: int) -> tuple[list[list[float]], bool]:
        """Embed a batch. Halve it while it is refused, and then the text that is too long.

        Also return whether it was taken as it was.
        """
        try:
            return self._request(texts, retries), True
        except openai.APIStatusError as error:
            is_least = len(texts) == 1 and len(texts[0]) <= MIN_CHARACTERS
            if is_least or not _may_be_too_large(error.response):
                raise
        if len(texts) == 1:
            return self._fitted([texts[0][: len(texts[0]) * 2 // 3]], retries)[0], False
        half = (len(texts) + 1) // 2
        first, first_fit = self._fitted(texts[:half], retries)
        second, second_fit = self._fitted(texts[half:], retries)
        if first_fit and second_fit:
            # No text was to blame, so the next batches need not fail first.
            self._batch = min(self._batch, half)
        return first + second, False

    def _request(self, texts: Sequence[str], retries: int) -> list[list[float]]:
        # Not `embeddings.create`, which asks for base64: some servers refuse that.
        answer: Any = self._client.post(
            ROUTE,
            body={"model": self._model, "input": texts},
            cast_to=object,
            options={"headers": self._headers, "max_retries": retries},
        )
        data = json.loads(answer)["data"] if isinstance(answer, str) else answer["data"]
        # Gemini leaves out an index of 0, and some proxies give every item that one.
        ordered = sorted(data, key=lambda item: item.get("index") or 0)
        return [item["embedding"] for item, _ in zip(ordered, texts, strict=True)]
