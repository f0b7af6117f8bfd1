"""The HTTP client, and a transport that retries requests idempotently."""

import json
import os
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from time import sleep
from typing import TYPE_CHECKING, Any, Self, Unpack, cast
from urllib.parse import parse_qs, urlsplit
from uuid import UUID, uuid4

from memgov.client import types
from memgov.client.types import Erasure, Memory

# httpx is slow to load, and an import of a file needs only this package's mappings.
if TYPE_CHECKING:
    import httpx

DEFAULT_URL = "http://127.0.0.1:8000"
RETRIED = {429, 502, 503, 504}
FIRST_PAUSE_SECONDS = 0.25
MAX_PAUSE_SECONDS = 60.0

V1 = "/api/v1"
PAGE_SIZE = 200
POLL_SECONDS = 0.25


class MemgovError(Exception):
    """An error response, or no response: then `status` is None, and `code` is `unreachable`."""

    def __init__(
        self,
        detail: str,
        code: str = "",
        status: int | None = None,
        errors: Mapping[str, list[str]] | None = None,
    ) -> None:
        super().__init__(detail)
        self.detail, self.code, self.status, self.errors = detail, code, status, dict(errors or {})


def _to_json_text(value: object) -> str:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")


def _read(response: "httpx.Response") -> Any:
    status, kind = response.status_code, response.headers.get("Content-Type", "")
    if kind.startswith("application/problem+json"):
        problem = response.json()
        raise MemgovError(problem["detail"], problem["code"], status, problem["errors"])
    if not (response.is_success and kind.startswith("application/json")):
        detail = f"{response.url.host} answered {status}, and not as memgov does. Check the URL."
        raise MemgovError(detail, "unexpected_answer", status)
    return response.json()


def _pause(attempt: int, response: "httpx.Response | None") -> float:
    retry_after = response.headers.get("Retry-After", "") if response else ""
    seconds = int(retry_after) if retry_after.isdecimal() else FIRST_PAUSE_SECONDS * 2**attempt
    # Add jitter, so that clients that were refused together do not retry together.
    return float(min(seconds, MAX_PAUSE_SECONDS) * random.uniform(1, 1.25))


class Transport:
    """Sends requests with retries. It is thread-safe."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 60,
        retries: int = 4,
    ) -> None:
        """Set up the connection. `url` and `api_key` default to MEMGOV_URL and MEMGOV_API_KEY."""
        import httpx

        self.url = (url or os.environ.get("MEMGOV_URL") or DEFAULT_URL).rstrip("/")
        key = (api_key or os.environ.get("MEMGOV_API_KEY", "")).strip()
        if not key or not (key.isascii() and key.isprintable()):
            raise ValueError("Give a memgov API key, or set MEMGOV_API_KEY to one.")
        if not self.url.startswith(("http://", "https://")):
            raise ValueError(f"The URL must look like {DEFAULT_URL}.")
        self._retries = retries
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._http = httpx.Client(base_url=self.url, headers=headers, timeout=timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def request(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
        writes: bool = True,
    ) -> Any:
        """Call any route, such as `/api/v1/usage`.

        All attempts of a POST that `writes` share one Idempotency-Key.
        """
        import httpx

        sent = dict(headers or {})
        if method == "POST" and writes:
            sent["Idempotency-Key"] = idempotency_key or uuid4().hex
        params = {
            k: _to_json_text(v) if isinstance(v, datetime) else v for k, v in (query or {}).items()
        }
        request = self._http.build_request(
            method,
            path,
            content=None if body is None else json.dumps(body, default=_to_json_text),
            params=params or None,
            headers=sent,
        )
        attempt = 0
        while True:
            response, is_last = None, attempt >= self._retries
            try:
                response = self._http.send(request)
            except httpx.TransportError as error:
                if is_last:
                    detail = f"No answer from memgov at {self.url}: {error}"
                    raise MemgovError(detail, "unreachable") from error
            if response and (is_last or response.status_code not in RETRIED):
                return _read(response)
            sleep(_pause(attempt, response))
            attempt += 1


def _memory_path(memory_id: str) -> str:
    # Parsed, so that an id that a model made up cannot lead to another route.
    return f"{V1}/memories/{UUID(str(memory_id))}"


class Client(Transport):
    """The calls that an agent makes. Use `request` for any other route."""

    def remember(
        self, content: str, *, idempotency_key: str | None = None, **fields: Unpack[types.Fields]
    ) -> Memory:
        """Write a memory.

        A duplicate reinforces the stored one; a known `external_id` updates it.
        """
        body = {"content": content, **fields}
        return cast(Memory, self._post(f"{V1}/memories", body, idempotency_key))

    def remember_many(
        self, memories: Sequence[types.NewMemory], *, idempotency_key: str | None = None
    ) -> list[Memory]:
        """Write up to 1,000 memories atomically."""
        response_body = self._post(
            f"{V1}/memories/batch", {"memories": list(memories)}, idempotency_key
        )
        return cast(list[Memory], response_body["results"])

    def extract(
        self,
        messages: Sequence[types.Message],
        *,
        instructions: str | None = None,
        idempotency_key: str | None = None,
        **origin: Unpack[types.Origin],
    ) -> types.Extracted:
        """Remember the facts in some messages, and forget what they ask to have forgotten."""
        body = {"messages": list(messages), **origin}
        if instructions is not None:
            body["instructions"] = instructions
        answer = self._post(f"{V1}/extract", body, idempotency_key)
        return types.Extracted(answer["results"], answer["conflicts"], answer.get("forgotten", []))

    def search(self, query: str, **options: Unpack[types.SearchOptions]) -> types.Recall:
        body = {"query": query, **options}
        return cast(types.Recall, self.request("POST", f"{V1}/search", body, writes=False))

    def context(
        self,
        query: str = "",
        *,
        subject: str | None = None,
        conversation: str | None = None,
        max_tokens: int = 1000,
        as_of: date | str | None = None,
        rerank: bool | None = None,
    ) -> types.Context:
        """Build the text that an agent should have in its prompt, now or `as_of` a past time."""
        body = {"subject": subject, "conversation": conversation, "as_of": as_of, "rerank": rerank}
        request_body = {**body, "query": query, "max_tokens": max_tokens}
        return cast(
            types.Context, self.request("POST", f"{V1}/context", request_body, writes=False)
        )

    def feedback(
        self,
        recall_id: str,
        *,
        used: Sequence[str] = (),
        wrong: Sequence[str] = (),
        missing: Sequence[str] = (),
        task: str | None = None,
    ) -> types.Counted:
        """Report on a recall. Results that are not named count as ignored."""
        body = {"recall_id": recall_id, "used": used, "wrong": wrong, "missing": missing}
        return cast(types.Counted, self._post(f"{V1}/feedback", {**body, "task": task}))

    def get(self, memory_id: str) -> Memory:
        return cast(Memory, self.request("GET", _memory_path(memory_id)))

    def memories(self, **filters: Unpack[types.Filters]) -> Iterator[Memory]:
        """Iterate over memories, newest first, fetching a page at a time."""
        query: dict[str, Any] = {**filters, "limit": PAGE_SIZE}
        while True:
            page = self.request("GET", f"{V1}/memories", query=query)
            yield from page["results"]
            if not page["next"]:
                return
            # Only the cursor: behind a proxy, `next` may name a host that the key must not go to.
            query["cursor"] = parse_qs(urlsplit(page["next"]).query)["cursor"][0]

    def edit(self, memory_id: str, **changes: Unpack[types.Changes]) -> Memory:
        return cast(Memory, self.request("PATCH", _memory_path(memory_id), changes))

    def discard(self, memory_id: str) -> Memory:
        """Delete a memory with a backup, from which `restore` brings it back."""
        return cast(Memory, self._post(f"{_memory_path(memory_id)}/discard", {}))

    def restore(self, memory_id: str) -> Memory:
        return cast(Memory, self._post(f"{_memory_path(memory_id)}/restore", {}))

    def erase(
        self,
        *,
        subject: str | None = None,
        aliases: Sequence[str] = (),
        memories: Sequence[str] = (),
        regime: types.Regime = "user",
        reference: str = "",
    ) -> Erasure:
        """Permanently erase a subject or some memories. No read returns them after this call."""
        target = {"subject": subject, "aliases": aliases, "memories": memories}
        body = {**target, "regime": regime, "reference": reference}
        return cast(Erasure, self._post(f"{V1}/erasures", body))

    def wait_for(self, erasure: Erasure, *, timeout: float = 60) -> Erasure:
        """Poll an erasure until it is done or has failed, or raise TimeoutError."""
        deadline = time.monotonic() + timeout
        while erasure["state"] not in ("done", "failed"):
            if time.monotonic() > deadline:
                raise TimeoutError(f"Erasure {erasure['id']} is still {erasure['state']}.")
            time.sleep(POLL_SECONDS)
            erasure = self.request("GET", f"{V1}/erasures/{erasure['id']}")
        return erasure

    def receipt(self, erasure: Erasure) -> types.Receipt:
        return cast(types.Receipt, self.request("GET", f"{V1}/erasures/{erasure['id']}/receipt"))

    def _post(self, path: str, body: dict[str, Any], idempotency_key: str | None = None) -> Any:
        return self.request("POST", path, body, idempotency_key=idempotency_key)
