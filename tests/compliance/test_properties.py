"""Random histories of keys, aliases, holds, restrictions, erasures, imports and sweeps.

Each memory has a unique text. A model in plain Python tracks whose it is, independently of memgov.
"""

import json
import random
import re
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count

import pytest
from django.utils import timezone

from memgov.memories.models import Memory, State, Version
from tests.compliance.test_tombstones import load
from tests.customer import run_jobs

STEPS = 60
TEXT = re.compile(r"secret\d+x")


@dataclass(eq=False)
class Person:
    name: str
    # A second subject, which is this person only once `learn_alias` has said so.
    alias: str
    names: set
    restricted: bool = False


@dataclass
class Written:
    id: str
    subject: str | None
    conversation: str | None
    mentions: list
    sources: list = field(default_factory=list)


def texts_in(value):
    return set(TEXT.findall(value if isinstance(value, str) else json.dumps(value)))


class History:
    def __init__(self, customer, clock, seed):
        self.customer, self.clock, self.random = customer, clock, random.Random(seed)
        self.numbers = count()
        self.people = [self.new_person() for _ in range(3)]
        self.written, self.holds, self.keys, self.exports = {}, {}, {}, []
        self.erased, self.seen = set(), set()
        # For each hold, the texts that it must keep, and whether each was deleted already.
        self.evidence = {}

    def new_person(self):
        name = f"person{next(self.numbers)}"
        return Person(name, f"alias-of-{name}", {name})

    def some_name(self):
        person = self.random.choice(self.people)
        return self.random.choice([person.name, person.alias])

    def some_text(self):
        return self.random.choice(sorted(self.written.keys() - self.erased) or [None])

    def stored(self):
        with self.customer.scope():
            return dict(Memory.objects.values_list("content", "state"))

    def with_derived(self, texts):
        """Add the texts that derive from these, at any distance."""
        while more := {t for t, w in self.written.items() if texts & set(w.sources)} - texts:
            texts = texts | more
        return texts

    def texts_of(self, person):
        return self.with_derived(
            {t for t, w in self.written.items() if person.names & {w.subject, *w.mentions}}
        )

    def attempt(self, method, path, body=None):
        """Send a request that a hold, a restriction or an erasure may rightly refuse."""
        response = self.customer.request(method, path, body)
        assert response.status_code in (200, 201, 202, 400, 404, 409, 410), response.content
        return response.json() if response.status_code < 300 else None

    def write(self):
        text, draw = f"secret{next(self.numbers)}x", self.random.random
        source = self.some_text() if draw() < 0.4 else None
        fields = {
            "subject": self.some_name() if draw() < 0.7 else None,
            "conversation": "1" if draw() < 0.2 else None,
            "mentions": [self.some_name()] if draw() < 0.3 else [],
        }
        sources = [self.written[source].id] if source else []
        body = {"content": text, "derived_from": sources, **fields}
        if draw() < 0.3:
            body["expires_at"] = (timezone.now() + timedelta(days=1)).isoformat()
        if memory := self.attempt("POST", "/memories", body):
            self.written[text] = Written(memory["id"], **fields, sources=[source])

    def discard(self):
        if text := self.some_text():
            self.attempt("POST", f"/memories/{self.written[text].id}/discard", {})

    def learn_alias(self):
        person = self.random.choice(self.people)
        if self.random.random() < 0.5:
            self.customer.patch(f"/subjects/{person.name}", aliases=[person.alias])
        else:
            request = {"subject": person.name, "aliases": [person.alias], "start": False}
            self.customer.post("/erasures", **request)
        person.names.add(person.alias)

    def hold(self):
        person = self.random.choice(self.people)
        hold = self.customer.post("/holds", subject=person.name, reason="Dispute")["id"]
        self.holds[hold], self.evidence[hold] = person, {}

    def release(self):
        if self.holds:
            hold = self.random.choice(list(self.holds))
            lines = self.customer.request("GET", f"/holds/{hold}/export").getvalue().decode()
            assert self.evidence.pop(hold).keys() <= texts_in(lines)
            self.customer.post(f"/holds/{hold}/release")
            del self.holds[hold]

    def restrict(self):
        person = self.random.choice(self.people)
        person.restricted = not person.restricted
        self.customer.patch(f"/subjects/{person.name}", restricted=person.restricted)

    def erase_person(self):
        person = self.people.pop(self.random.randrange(len(self.people)))
        self.people.append(self.new_person())
        self.customer.post("/erasures", subject=self.random.choice(sorted(person.names)))
        self.erased |= self.texts_of(person) & self.stored().keys()

    def erase_memory(self):
        text = self.some_text()
        if text and self.attempt("POST", "/erasures", {"memories": [self.written[text].id]}):
            self.erased |= self.with_derived({text}) & self.stored().keys()

    def export(self):
        lines = self.customer.request("GET", "/tenant/export").getvalue().splitlines()
        if lines:
            self.exports.append([json.loads(line) for line in lines])

    def import_again(self):
        if self.exports:
            load(self.customer, self.random.choice(self.exports))

    def sweep(self):
        self.clock.shift(timedelta(days=self.random.choice([2, 45, 200])))
        self.customer.sweep()

    def work(self):
        run_jobs()

    def check_keys(self):
        name = self.some_name()
        if name not in self.keys:
            self.keys[name] = self.customer.with_key(subject=name)
        key = self.keys[name]
        visible = texts_in([key.all("/memories"), key.search(self.some_text() or "secret")])
        self.seen |= visible
        for written in map(self.written.get, visible):
            assert written.subject == name or not (written.subject or written.conversation)
        restricted = [self.texts_of(person) for person in self.people if person.restricted]
        everything = visible | texts_in(self.customer.all("/memories"))
        assert not everything & self.erased.union(*restricted)

    def check_holds(self):
        stored = self.stored()
        for hold, person in self.holds.items():
            for text, was_deleted in self.evidence[hold].items():
                assert text in stored
                assert was_deleted or stored[text] != State.DELETED
            covered = self.texts_of(person) & stored.keys()
            self.evidence[hold] |= {text: stored[text] == State.DELETED for text in covered}


WEIGHTS = {
    History.write: 14,
    History.discard: 3,
    History.learn_alias: 2,
    History.hold: 2,
    History.release: 1,
    History.restrict: 2,
    History.erase_person: 1,
    History.erase_memory: 1,
    History.export: 2,
    History.import_again: 2,
    History.sweep: 2,
    History.work: 2,
}
VISIBILITY_STEPS = (
    History.learn_alias,
    History.restrict,
    History.erase_person,
    History.erase_memory,
    History.import_again,
    History.work,
)


@pytest.mark.parametrize("seed", [2, 5])
def test_keys_stay_isolated_held_data_is_kept_and_erased_data_never_returns(clock, acme, seed):
    history = History(acme, clock, seed)
    steps = history.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS)
    # Whatever the random steps are, an exported person is erased at the end.
    for step in (*steps, History.export, *[History.erase_person] * 3):
        clock.shift(timedelta(minutes=1))
        step(history)
        history.check_holds()
        if step in VISIBILITY_STEPS:
            history.check_keys()

    while history.holds:
        history.release()
    run_jobs()
    for lines in history.exports:
        load(acme, lines)
    with acme.scope():
        earlier = [version.fields for version in Version.objects.all()]
    assert not history.erased & texts_in([list(history.stored()), earlier])
    assert history.erased
    assert history.seen
