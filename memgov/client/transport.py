"""Sends requests to memgov, with retries that write nothing twice."""

import json
import os
import random
from collections.abc import Mapping
from datetime import date, datetime
from time import sleep
from typing import TYPE_CHECKING, Any, Self
from uuid import UUID, uuid4

# httpx and asyncio are slow to load, and an import of a file needs only this package's mappings.
if TYPE_CHECKING:
    import httpx

DEFAULT_URL = "http://127.0.0.1:8000"
RETRIED = {429, 502, 503, 504}
FIRST_PAUSE_SECONDS = 0.25
MAX_PAUSE_SECONDS = 60.0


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


def _to_form_text(value: object) -> str:
    if isinstance(value, date | UUID):
        return _to_json_text(value)
    return value if isinstance(value, str) else json.dumps(value, default=_to_json_text)


def read_file(response: "httpx.Response") -> bytes:
    if not (response.is_success and "Content-Disposition" in response.headers):
        read_answer(response)
    return response.content


def read_answer(response: "httpx.Response") -> Any:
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


class _Connection:
    """What the sync and the async transport share: the settings, the request, and when to retry."""

    _http: "httpx.Client | httpx.AsyncClient"

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 60,
        retries: int = 4,
    ) -> None:
        """Set up the connection. `url` and `api_key` default to MEMGOV_URL and MEMGOV_API_KEY."""
        self.url = (url or os.environ.get("MEMGOV_URL") or DEFAULT_URL).rstrip("/")
        key = (api_key or os.environ.get("MEMGOV_API_KEY", "")).strip()
        if not key or not (key.isascii() and key.isprintable()):
            raise ValueError("Give a memgov API key, or set MEMGOV_API_KEY to one.")
        if not self.url.startswith(("http://", "https://")):
            raise ValueError(f"The URL must look like {DEFAULT_URL}.")
        self._retries = retries
        self._open(base_url=self.url, headers={"Authorization": f"Bearer {key}"}, timeout=timeout)

    def _open(self, **options: Any) -> None:
        raise NotImplementedError

    def build_request(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
        writes: bool = True,
        file: tuple[str, bytes] | None = None,
    ) -> "httpx.Request":
        """Build a request. All attempts of a POST that `writes` share one Idempotency-Key.

        With a `file`, which is a name and bytes, the body is sent as a form.
        """
        sent = {**({} if file else {"Content-Type": "application/json"}), **(headers or {})}
        if method == "POST" and writes:
            sent["Idempotency-Key"] = idempotency_key or uuid4().hex
        params = {
            k: _to_json_text(v) if isinstance(v, datetime) else v for k, v in (query or {}).items()
        }
        if file:
            form = {k: _to_form_text(v) for k, v in (body or {}).items() if v is not None}
            return self._http.build_request(
                method, path, data=form, files={"file": file}, headers=sent
            )
        return self._http.build_request(
            method,
            path,
            content=None if body is None else json.dumps(body, default=_to_json_text),
            params=params or None,
            headers=sent,
        )

    def _is_final(self, attempt: int, response: "httpx.Response") -> bool:
        return attempt >= self._retries or response.status_code not in RETRIED

    def _pause_after_error(self, attempt: int, error: Exception) -> float:
        if attempt >= self._retries:
            detail = f"No answer from memgov at {self.url}: {error}"
            raise MemgovError(detail, "unreachable") from error
        return _pause(attempt, None)


class Transport(_Connection):
    """Sends requests with retries. It is thread-safe."""

    _http: "httpx.Client"

    def _open(self, **options: Any) -> None:
        import httpx

        self._http = httpx.Client(**options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def request(
        self, method: str, path: str, body: Mapping[str, Any] | None = None, **options: Any
    ) -> Any:
        """Call any route, such as `/api/v1/usage`. The options are those of `build_request`."""
        return read_answer(self.send(self.build_request(method, path, body, **options)))

    def send(self, request: "httpx.Request") -> "httpx.Response":
        import httpx

        attempt = 0
        while True:
            try:
                response = self._http.send(request)
            except httpx.TransportError as error:
                sleep(self._pause_after_error(attempt, error))
            else:
                if self._is_final(attempt, response):
                    return response
                sleep(_pause(attempt, response))
            attempt += 1


class AsyncTransport(_Connection):
    """Sends requests with retries, under asyncio."""

    _http: "httpx.AsyncClient"

    def _open(self, **options: Any) -> None:
        import httpx

        self._http = httpx.AsyncClient(**options)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def request(
        self, method: str, path: str, body: Mapping[str, Any] | None = None, **options: Any
    ) -> Any:
        """Call any route, such as `/api/v1/usage`. The options are those of `build_request`."""
        return read_answer(await self.send(self.build_request(method, path, body, **options)))

    async def send(self, request: "httpx.Request") -> "httpx.Response":
        import asyncio

        import httpx

        attempt = 0
        while True:
            try:
                response = await self._http.send(request)
            except httpx.TransportError as error:
                await asyncio.sleep(self._pause_after_error(attempt, error))
            else:
                if self._is_final(attempt, response):
                    return response
                await asyncio.sleep(_pause(attempt, response))
            attempt += 1
