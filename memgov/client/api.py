"""The synchronous client."""

import time
from base64 import b64encode
from collections.abc import Iterator, Sequence
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Unpack, cast
from urllib.parse import parse_qs, urlsplit
from uuid import UUID

from memgov.client import types
from memgov.client.transport import Transport, read_file
from memgov.client.types import Erasure, Memory

V1 = "/api/v1"
PAGE_SIZE = 200
POLL_SECONDS = 0.25


def cursor_of(next_url: str) -> str:
    """Take only the cursor: behind a proxy, `next` may name a host that the key must not go to."""
    return parse_qs(urlsplit(next_url).query)["cursor"][0]


def memory_path(memory_id: str) -> str:
    # Parsed, so that an id that a model made up cannot lead to another route.
    return f"{V1}/memories/{UUID(str(memory_id))}"


def file_path(file_id: str) -> str:
    return f"{V1}/media/{UUID(str(file_id))}"


def named_bytes(file: bytes | PathLike[str] | BinaryIO) -> tuple[str, bytes]:
    if isinstance(file, bytes):
        return "file", file
    if isinstance(file, str | PathLike):
        return Path(file).name, Path(file).read_bytes()
    return Path(str(getattr(file, "name", "file"))).name, file.read()


def data_url(image: bytes | PathLike[str] | None) -> str | None:
    return None if image is None else f"data:;base64,{b64encode(named_bytes(image)[1]).decode()}"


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
        return types.Extracted(answer)

    def add_file(
        self,
        file: bytes | PathLike[str] | BinaryIO,
        *,
        caption: str | None = None,
        idempotency_key: str | None = None,
        **fields: Unpack[types.Fields],
    ) -> types.File:
        """Add a picture, a recording or a document. A worker reads it into memories."""
        body, sent = {"content": caption, **fields}, named_bytes(file)
        options: dict[str, Any] = {"file": sent, "idempotency_key": idempotency_key}
        return cast(types.File, self.request("POST", f"{V1}/media", body, **options))

    def get_file(self, file_id: str) -> types.File:
        """Get a file's state and the ids of its memories."""
        return cast(types.File, self.request("GET", file_path(file_id)))

    def download(self, file_id: str) -> bytes:
        return read_file(self.send(self.build_request("GET", f"{file_path(file_id)}/file")))

    def search_files(
        self,
        query: str | None = None,
        *,
        image: bytes | PathLike[str] | None = None,
        subject: str | None = None,
        limit: int | None = None,
    ) -> list[types.FileHit]:
        """Find files by a picture, by words, or by both."""
        body = {"query": query, "image": data_url(image), "subject": subject, "limit": limit}
        found = self.request("POST", f"{V1}/media/search", body, writes=False)
        return cast(list[types.FileHit], found["results"])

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
        return cast(Memory, self.request("GET", memory_path(memory_id)))

    def memories(self, **filters: Unpack[types.Filters]) -> Iterator[Memory]:
        """Iterate over memories, newest first, fetching a page at a time."""
        query: dict[str, Any] = {**filters, "limit": PAGE_SIZE}
        while True:
            page = self.request("GET", f"{V1}/memories", query=query)
            yield from page["results"]
            if not page["next"]:
                return
            query["cursor"] = cursor_of(page["next"])

    def edit(self, memory_id: str, **changes: Unpack[types.Changes]) -> Memory:
        return cast(Memory, self.request("PATCH", memory_path(memory_id), changes))

    def discard(self, memory_id: str) -> Memory:
        """Delete a memory with a backup, from which `restore` brings it back."""
        return cast(Memory, self._post(f"{memory_path(memory_id)}/discard", {}))

    def restore(self, memory_id: str) -> Memory:
        return cast(Memory, self._post(f"{memory_path(memory_id)}/restore", {}))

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
