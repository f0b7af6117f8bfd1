"""Measures how well drift is detected, and how fast a profile answers.

python -m benchmarks.profiles [--subjects 300] [--memories 5000]
"""

import argparse
import logging
import random
import time
from datetime import UTC, datetime, timedelta
from statistics import mean, median

import numpy as np

from benchmarks.instance import django_on_fresh_servers
from tests.knowledge.topics import TOPICS

OPENINGS = ("", "btw ", "Today: ", "Quick one. ", "So, ", "Note to self: ", "Hey! ", "Update: ")
WARM_UP_DAYS, WATCHED_DAYS = 60, 60


def life(chance: random.Random, change: str | None) -> list[tuple[int, str]]:
    """Return (day, text). A subject has one to four topics, and most days stay on one of them."""
    names = chance.sample(sorted(TOPICS), 8)
    own, new = names[: chance.randint(1, 4)], names[4:]
    weights = sorted((chance.uniform(0.2, 1) for _ in own), reverse=True)
    activity, said = chance.uniform(0.6, 1), []
    for day in range(WARM_UP_DAYS + (7 if change else WATCHED_DAYS)):
        if change and day == WARM_UP_DAYS:
            own = [new[0]] * len(own) if change == "whole" else [new[0], *own[1:]]
        if chance.random() < activity:
            [main] = chance.choices(own, weights)
            for _ in range(chance.randint(1, 5)):
                stray = chance.choice(names) if chance.random() < 0.2 else None
                topic = main if chance.random() < 0.6 else stray or chance.choices(own, weights)[0]
                said.append((day, chance.choice(OPENINGS) + chance.choice(TOPICS[topic])))
    return said


def measure_drift(subjects: int) -> None:
    from memgov.knowledge.profiles.drift import readings
    from memgov.search.embedding import ensure_model
    from memgov.search.embedding.vectors import describe_model, encode

    texts = [opening + text for opening in OPENINGS for each in TOPICS.values() for text in each]
    vectors = dict(zip(texts, encode(describe_model(ensure_model()), texts), strict=True))
    chance = random.Random(1)
    for title, change in (
        ("a change to a new topic, flagged within 7 days", "whole"),
        ("only the main topic replaced, flagged within 7 days", "main"),
        (f"steady, flagged in {WATCHED_DAYS} days", None),
    ):
        flagged = []
        for _ in range(subjects):
            days, said = zip(*life(chance, change), strict=True)
            last = WARM_UP_DAYS + (7 if change else WATCHED_DAYS) - 1
            found = readings(
                np.array([vectors[t] for t in said]), np.array(days), WARM_UP_DAYS, last
            )
            flagged.append(any(each.drifted for each in found))
        print(f"{title}: {mean(flagged):.1%} of {subjects}")


def measure_speed(size: int) -> None:
    from django.test import Client

    from benchmarks.search_memgov import QUOTA, preload
    from memgov.accounts.keys import create_key
    from memgov.accounts.tenants import create_tenant
    from memgov.knowledge.topics import Topic
    from memgov.memories.models import Memory
    from tenants.actors import Actor
    from tenants.scope import tenant_scope

    chance, now = random.Random(0), datetime.now(UTC)
    texts = [opening + text for opening in OPENINGS for each in TOPICS.values() for text in each]
    memories = [
        {
            "external_id": str(number),
            "subject": "ada",
            "content": chance.choice(texts),
            "created_at": (now - timedelta(chance.uniform(0, 365))).isoformat(),
        }
        for number in range(size)
    ]
    actor = Actor.system(create_tenant(slug="profiles", max_memories=QUOTA), "benchmark")
    preload(actor, memories)
    with tenant_scope(actor.tenant):
        # As the worker leaves them once it has read them.
        Memory.objects.update(topics=[Topic.OTHER.label])
    secret = create_key(actor=actor, name="reader", scopes=["read"])[1]
    client = Client(headers={"Authorization": f"Bearer {secret}", "Host": "localhost"})
    for route in ("profile", "profile/history"):
        times = []
        for _ in range(11):
            start = time.perf_counter()
            answer = client.get(f"/api/v1/{route}", {"subject": "ada"})
            times.append(1000 * (time.perf_counter() - start))
            assert answer.status_code == 200, answer.content
        print(f"/{route}, {size:,} memories: {median(times):.0f} ms; {times[0]:.0f} ms when cold")
        if route == "profile":
            print("  ", [each["label"] for each in answer.json()["interests"]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=300)
    parser.add_argument("--memories", type=int, default=5000)
    options = parser.parse_args()
    with django_on_fresh_servers():
        logging.disable(logging.INFO)
        measure_drift(options.subjects)
        measure_speed(options.memories)
