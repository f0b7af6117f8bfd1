"""Sending a request until it is answered, without its having a second effect."""

import json
import os
import random
from collections.abc import Mapping
from datetime import datetime
from time import sleep
from typing import TYPE_CHECKING, Any, Self
from uuid import UUID, uuid4

# httpx is slow to load, and an import of a file needs only this package's mappings.
if TYPE_CHECKING:
    import httpx

DEFAULT_URL = "http://127.0.0.1:8000"
RETRIED = {429, 502, 503, 504}
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 60.0


class MemgovError(Exception):
    """A refusal, or no answer: then `status` is None, and `code` is `unreachable`."""

    def __init__(
        self,
        detail: str,
        code: str = "",
        status: int | None = None,
        errors: Mapping[str, list[str]] | None = None,
    ) -> None:
        super().__init__(detail)
        self.detail, self.code, self.status, self.errors = detail, code, status, dict(errors or {})


def _plain(value: object) -> str:
    if isinstance(value, datetime):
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
    asked = response.headers.get("Retry-After", "") if response else ""
    least = int(asked) if asked.isdecimal() else FIRST_PAUSE_SECONDS * 2**attempt
    # Spread out, so that clients that were refused together do not return together.
    return float(min(least, LONGEST_PAUSE_SECONDS) * random.uniform(1, 1.25))


class Transport:
    """Threads may share one."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 60,
        retries: int = 4,
    ) -> None:
        """The defaults are MEMGOV_URL and MEMGOV_API_KEY."""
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
        """Any route, such as `/api/v1/usage`. All tries of a POST that `writes` share one key."""
        import httpx

        sent = dict(headers or {})
        if method == "POST" and writes:
            sent["Idempotency-Key"] = idempotency_key or uuid4().hex
        params = {k: _plain(v) if isinstance(v, datetime) else v for k, v in (query or {}).items()}
        request = self._http.build_request(
            method,
            path,
            content=None if body is None else json.dumps(body, default=_plain),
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
