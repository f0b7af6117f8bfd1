"""Reads the addresses of other services, and their requests to try again later."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit


class ModelEndpoint(NamedTuple):
    base_url: str
    query: dict[str, str]
    headers: dict[str, str]


def model_endpoint(url: str, key: str, route: str) -> ModelEndpoint:
    """Split an OpenAI-compatible address. Azure's portal shows one with the route and a query."""
    parts = urlsplit(url)
    path, query = parts.path.rstrip("/").removesuffix(route), dict(parse_qsl(parts.query))
    base_url = parts._replace(path=path, query="", fragment="").geturl()
    # Azure's dated API takes a Bearer value for an Entra ID token, and a key in its own header.
    is_azure = "api-version" in query
    headers = {"api-key": key} if is_azure else {"Authorization": f"Bearer {key}"}
    return ModelEndpoint(base_url, query, headers if key else {})


def retry_after_seconds(header: str, default: float = 0) -> float:
    """Return the seconds that a Retry-After header asks for. It may name a number or a date."""
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError, OverflowError):
        retry_at: float = parsedate_to_datetime(header).timestamp()
        return max(0.0, retry_at - time.time())
    return default
