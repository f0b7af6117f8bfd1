"""One signed request to a receiver."""

import asyncio
import json
import socket
from datetime import timedelta
from functools import cache
from typing import NamedTuple

import httpx
from django.conf import settings
from django.utils import timezone
from standardwebhooks import Webhook

from memgov.core.formats import iso
from memgov.notifications.webhooks.addresses import may_reach
from memgov.notifications.webhooks.models import Delivery, Endpoint, Failure

# For the whole exchange, so that a receiver which trickles its answer cannot hold a worker.
TIMEOUT_SECONDS = 10.0
CONNECT_SECONDS = 4.0
SECRETS_OVERLAP = timedelta(days=1)

_trust = cache(httpx.create_ssl_context)


class Answer(NamedTuple):
    status: int | None = None
    failure: str = ""


def _signed(endpoint: Endpoint, delivery: Delivery) -> tuple[dict[str, str], str]:
    now, secrets = timezone.now(), [endpoint.secret]
    if endpoint.rotated_at and now < endpoint.rotated_at + SECRETS_OVERLAP:
        secrets.append(endpoint.earlier_secret)
    event = {"type": delivery.type, "timestamp": iso(delivery.created_at), "data": delivery.data}
    body, message_id = json.dumps(event, separators=(",", ":")), str(delivery.pk)
    return {
        "content-type": "application/json",
        "user-agent": "memgov",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(Webhook(s).sign(message_id, now, body) for s in secrets),
    }, body


async def _post_to(address: str, url: httpx.URL, headers: dict[str, str], body: str) -> Answer:
    """To the very address that was checked: a second look-up of the name could give another."""
    request = httpx.Request(
        "POST",
        url.copy_with(host=address),
        headers={**headers, "host": url.netloc.decode()},
        content=body,
        extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": CONNECT_SECONDS}},
    )
    # A bare transport follows no redirect, uses no proxy and logs no address. No body is read.
    async with httpx.AsyncHTTPTransport(verify=_trust()) as transport:
        response = await transport.handle_async_request(request)
        await response.aclose()
    if response.is_success:
        return Answer(response.status_code)
    return Answer(
        response.status_code, Failure.REDIRECT if response.is_redirect else Failure.STATUS
    )


async def _post(url: httpx.URL, headers: dict[str, str], body: str) -> Answer:
    try:
        loop = asyncio.get_running_loop()
        found = await loop.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    except OSError:
        return Answer(failure=Failure.UNKNOWN_HOST)
    failure = Failure.FORBIDDEN
    for address in dict.fromkeys(str(each[4][0]) for each in found):
        if may_reach(address, scheme=url.scheme, allowed=settings.MEMGOV_WEBHOOK_NETWORKS):
            try:
                return await _post_to(address, url, headers, body)
            except (httpx.TransportError, OSError):
                failure = Failure.UNREACHABLE
    return Answer(failure=failure)


def send(endpoint: Endpoint, delivery: Delivery) -> Answer:
    exchange = _post(httpx.URL(endpoint.url), *_signed(endpoint, delivery))
    try:
        return asyncio.run(asyncio.wait_for(exchange, TIMEOUT_SECONDS))
    except TimeoutError:
        return Answer(failure=Failure.TIMEOUT)
