"""The traffic. It uses `http.client`, since the clients share the server's cores."""

import http.client
import json
import random
import socket
import threading
import time
from collections import Counter
from contextlib import closing
from itertools import accumulate
from typing import NamedTuple

from benchmarks.load.population import ERASED_SUBJECT, SUBJECTS, Customer
from benchmarks.seeding import PEOPLE, PLACES, THINGS, sentence

WRITE_SHARE = 0.2
ERASE_EVERY_SECONDS = 2
NO_RESPONSE = 599
# Under gunicorn's keep-alive time, after which it would close the connection under a request.
IDLE_SECONDS = 1


class Call(NamedTuple):
    kind: str
    status: int
    began: float
    seconds: float


class Connection(http.client.HTTPConnection):
    used_at = 0.0

    def connect(self) -> None:
        super().connect()
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


class Traffic:
    """Sends requests, and records what the checks need from the responses."""

    def __init__(self, url: str, customers: list[Customer]) -> None:
        self.address, self.customers = url.removeprefix("http://"), customers
        self.weights = list(accumulate(customer.size for customer in customers))
        self.stopped = threading.Event()
        self.calls: list[Call] = []
        self.errors: list[str] = []
        self.written: list[tuple[str, int]] = []
        self.erased: list[Customer] = []
        self.foreign_results: list[str] = []
        self.result_counts: list[int] = []

    def connect(self) -> closing[Connection]:
        return closing(Connection(self.address, timeout=120))

    def post(
        self, connection: Connection, customer: Customer, route: str, body: dict
    ) -> dict | None:
        began = time.time()
        if began - connection.used_at > IDLE_SECONDS:
            connection.close()
        try:
            headers = {"Authorization": f"Bearer {customer.key}"}
            connection.request("POST", f"/api/v1/{route}", json.dumps(body).encode(), headers)
            response = connection.getresponse()
            status, payload = response.status, response.read()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            status, payload = NO_RESPONSE, repr(error).encode()
        connection.used_at = time.time()
        self.calls.append(Call(route, status, began, connection.used_at - began))
        if status >= 300:
            self.errors.append(f"{route}: {status} {payload[:200].decode(errors='replace')}")
            return None
        return json.loads(payload)

    def _check_owner(self, memories: list[dict], customer: Customer, subject: str) -> None:
        for memory in memories:
            if (memory["metadata"].get("tenant"), memory["subject"]) != (customer.slug, subject):
                self.foreign_results.append(memory["id"])

    def search(self, connection, customer: Customer, subject: str, rng: random.Random) -> None:
        person, thing, place = map(rng.choice, (PEOPLE, THINGS, PLACES))
        query = f"What happened with the {thing} of {person} in {place}?"
        if found := self.post(connection, customer, "search", {"query": query, "subject": subject}):
            self._check_owner(found["results"], customer, subject)
            self.result_counts.append(len(found["results"]))

    def write(self, connection, customer: Customer, subject: str, rng: random.Random) -> None:
        draft = {"content": sentence(rng), "subject": subject}
        draft["metadata"] = {"tenant": customer.slug}
        if memory := self.post(connection, customer, "memories", draft):
            self._check_owner([memory], customer, subject)
            self.written.append((memory["id"], customer.id))

    def warm_up(self, number: int, clients: int) -> None:
        """Search each subject twice, so that the server's caches have their working size."""
        rng = random.Random(-number)
        visits = [(customer, subject) for customer in self.customers for subject in SUBJECTS]
        with self.connect() as connection:
            for customer, subject in visits[number::clients] + visits[::-1][number::clients]:
                self.search(connection, customer, subject, rng)

    def mix(self, number: int) -> None:
        """Run one client, which never pauses. A tenant's share of the requests follows its size."""
        rng = random.Random(1000 + number)
        with self.connect() as connection:
            while not self.stopped.is_set():
                [customer] = rng.choices(self.customers, cum_weights=self.weights)
                send = self.write if rng.random() < WRITE_SHARE else self.search
                send(connection, customer, rng.choice(SUBJECTS), rng)

    def erase(self) -> None:
        """Erase one subject, a fifth of the memories, from one tenant after another."""
        with self.connect() as connection:
            for customer in random.Random(0).sample(self.customers, len(self.customers)):
                if self.post(
                    connection, customer, "erasures", {"subject": ERASED_SUBJECT, "regime": "gdpr"}
                ):
                    self.erased.append(customer)
                if self.stopped.wait(ERASE_EVERY_SECONDS):
                    return

    def statuses(self) -> Counter[int]:
        return Counter(call.status // 100 for call in self.calls)
