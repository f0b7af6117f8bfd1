"""The calls that an agent makes. `request` reaches every other route."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, Unpack, cast
from urllib.parse import parse_qs, urlsplit
from uuid import UUID

from memgov.client import types
from memgov.client.transport import Transport
from memgov.client.types import Erasure, Memory

V1 = "/api/v1"
PAGE = 200
POLL_SECONDS = 0.25


def _memory(memory_id: str) -> str:
    # Parsed, so that an id that a model made up cannot lead to another route.
    return f"{V1}/memories/{UUID(str(memory_id))}"


class Client(Transport):
    def remember(
        self, content: str, *, idempotency_key: str | None = None, **fields: Unpack[types.Fields]
    ) -> Memory:
        """A repeat reinforces the memory that exists, and a known `external_id` updates it."""
        body = {"content": content, **fields}
        return cast(Memory, self._post(f"{V1}/memories", body, idempotency_key))

    def remember_many(
        self, memories: Sequence[types.NewMemory], *, idempotency_key: str | None = None
    ) -> list[Memory]:
        """Up to 1,000, all or none."""
        answer = self._post(f"{V1}/memories/batch", {"memories": list(memories)}, idempotency_key)
        return cast(list[Memory], answer["results"])

    def extract(
        self,
        messages: Sequence[types.Message],
        *,
        idempotency_key: str | None = None,
        **origin: Unpack[types.Origin],
    ) -> list[Memory]:
        """Remember the facts in some messages."""
        body = {"messages": list(messages), **origin}
        return cast(list[Memory], self._post(f"{V1}/extract", body, idempotency_key)["results"])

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
    ) -> types.Context:
        """What an agent should know now, as text for its prompt."""
        body = {"subject": subject, "conversation": conversation}
        asked = {**body, "query": query, "max_tokens": max_tokens}
        return cast(types.Context, self.request("POST", f"{V1}/context", asked, writes=False))

    def feedback(
        self,
        recall_id: str,
        *,
        used: Sequence[str] = (),
        wrong: Sequence[str] = (),
        missing: Sequence[str] = (),
        task: str | None = None,
    ) -> types.Counted:
        """What the recall returned and this does not name counts as ignored."""
        body = {"recall_id": recall_id, "used": used, "wrong": wrong, "missing": missing}
        return cast(types.Counted, self._post(f"{V1}/feedback", {**body, "task": task}))

    def get(self, memory_id: str) -> Memory:
        return cast(Memory, self.request("GET", _memory(memory_id)))

    def memories(self, **filters: Unpack[types.Filters]) -> Iterator[Memory]:
        """Newest first, fetched a page at a time."""
        query: dict[str, Any] = {**filters, "limit": PAGE}
        while True:
            page = self.request("GET", f"{V1}/memories", query=query)
            yield from page["results"]
            if not page["next"]:
                return
            # Only the cursor: behind a proxy, `next` may name a host that the key must not go to.
            query["cursor"] = parse_qs(urlsplit(page["next"]).query)["cursor"][0]

    def edit(self, memory_id: str, **changes: Unpack[types.Changes]) -> Memory:
        return cast(Memory, self.request("PATCH", _memory(memory_id), changes))

    def discard(self, memory_id: str) -> Memory:
        """Delete it with a backup, from which `restore` brings it back."""
        return cast(Memory, self._post(f"{_memory(memory_id)}/discard", {}))

    def restore(self, memory_id: str) -> Memory:
        return cast(Memory, self._post(f"{_memory(memory_id)}/restore", {}))

    def erase(
        self,
        *,
        subject: str | None = None,
        aliases: Sequence[str] = (),
        memories: Sequence[str] = (),
        regime: types.Regime = "user",
        reference: str = "",
    ) -> Erasure:
        """A subject or some memories, for good. They are out of every read when this returns."""
        target = {"subject": subject, "aliases": aliases, "memories": memories}
        body = {**target, "regime": regime, "reference": reference}
        return cast(Erasure, self._post(f"{V1}/erasures", body))

    def wait_for(self, erasure: Erasure, *, timeout: float = 60) -> Erasure:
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
