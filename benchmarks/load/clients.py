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

from benchmarks.load.population import LEAVER, SUBJECTS, Customer
from benchmarks.seeding import PEOPLE, PLACES, THINGS, sentence

WRITE_SHARE = 0.2
ERASE_EVERY_SECONDS = 2
NO_ANSWER = 599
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
    """Sends requests, and notes all that the checks need to know of their answers."""

    def __init__(self, url: str, customers: list[Customer]) -> None:
        self.address, self.customers = url.removeprefix("http://"), customers
        self.weights = list(accumulate(customer.size for customer in customers))
        self.stopped = threading.Event()
        self.calls: list[Call] = []
        self.refusals: list[str] = []
        self.written: list[tuple[str, int]] = []
        self.erased: list[Customer] = []
        self.strangers: list[str] = []
        self.result_counts: list[int] = []

    def connect(self) -> closing[Connection]:
        return closing(Connection(self.address, timeout=120))

    def post(self, link: Connection, customer: Customer, route: str, body: dict) -> dict | None:
        began = time.time()
        if began - link.used_at > IDLE_SECONDS:
            link.close()
        try:
            headers = {"Authorization": f"Bearer {customer.key}"}
            link.request("POST", f"/api/v1/{route}", json.dumps(body).encode(), headers)
            response = link.getresponse()
            status, answer = response.status, response.read()
        except (OSError, http.client.HTTPException) as error:
            link.close()
            status, answer = NO_ANSWER, repr(error).encode()
        link.used_at = time.time()
        self.calls.append(Call(route, status, began, link.used_at - began))
        if status >= 300:
            self.refusals.append(f"{route}: {status} {answer[:200].decode(errors='replace')}")
            return None
        return json.loads(answer)

    def _check_owner(self, memories: list[dict], customer: Customer, subject: str) -> None:
        for memory in memories:
            if (memory["metadata"].get("tenant"), memory["subject"]) != (customer.slug, subject):
                self.strangers.append(memory["id"])

    def search(self, link, customer: Customer, subject: str, chance: random.Random) -> None:
        person, thing, place = map(chance.choice, (PEOPLE, THINGS, PLACES))
        query = f"What happened with the {thing} of {person} in {place}?"
        if found := self.post(link, customer, "search", {"query": query, "subject": subject}):
            self._check_owner(found["results"], customer, subject)
            self.result_counts.append(len(found["results"]))

    def write(self, link, customer: Customer, subject: str, chance: random.Random) -> None:
        draft = {"content": sentence(chance), "subject": subject}
        draft["metadata"] = {"tenant": customer.slug}
        if memory := self.post(link, customer, "memories", draft):
            self._check_owner([memory], customer, subject)
            self.written.append((memory["id"], customer.id))

    def warm_up(self, number: int, clients: int) -> None:
        """Search each subject twice, so that the server's caches have their working size."""
        chance = random.Random(-number)
        visits = [(customer, subject) for customer in self.customers for subject in SUBJECTS]
        with self.connect() as link:
            for customer, subject in visits[number::clients] + visits[::-1][number::clients]:
                self.search(link, customer, subject, chance)

    def mix(self, number: int) -> None:
        """One client, which never pauses. A tenant's share of the requests is that of its size."""
        chance = random.Random(1000 + number)
        with self.connect() as link:
            while not self.stopped.is_set():
                [customer] = chance.choices(self.customers, cum_weights=self.weights)
                send = self.write if chance.random() < WRITE_SHARE else self.search
                send(link, customer, chance.choice(SUBJECTS), chance)

    def erase(self) -> None:
        """One subject, a fifth of its memories, from one tenant after another."""
        with self.connect() as link:
            for customer in random.Random(0).sample(self.customers, len(self.customers)):
                if self.post(link, customer, "erasures", {"subject": LEAVER, "regime": "gdpr"}):
                    self.erased.append(customer)
                if self.stopped.wait(ERASE_EVERY_SECONDS):
                    return

    def statuses(self) -> Counter[int]:
        return Counter(call.status // 100 for call in self.calls)
