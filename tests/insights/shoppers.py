"""Synthetic events with planted patterns, and ways to shuffle them. They need no database."""

import numpy as np

from memgov.insights.mining.sequences import DAY, Tally

KINDS, DAYS = 200, 180
PLANTED = {(3, 40), (5, 90), (8, 150)}


def shoppers(chance, count):
    """Return each event's person, kind and seconds. People differ in activity, taste and season."""
    sizes = np.minimum(150, 1 + chance.lognormal(1.9, 0.9, count).astype(int))
    people = np.repeat(np.arange(count), sizes)
    popularity = 1 / np.arange(5, KINDS + 5)
    kinds = chance.choice(KINDS, people.size, p=popularity / popularity.sum())
    tastes = (chance.integers(0, KINDS // 4, count)[people]) * 4 + chance.integers(
        0, 4, people.size
    )
    kinds = np.where(chance.random(people.size) < 0.3, tastes, kinds)
    days = chance.uniform(0, DAYS, people.size)
    spree = chance.uniform(0, DAYS - 5, count)[people] + chance.uniform(0, 5, people.size)
    days = np.where(chance.random(people.size) < 0.4, spree, days)
    for first, second in sorted(PLANTED):
        led = np.flatnonzero((kinds == first) & (chance.random(kinds.size) < 0.6))
        people, kinds = np.append(people, people[led]), np.append(kinds, [second] * led.size)
        days = np.append(days, days[led] + chance.uniform(0.1, 6, led.size))
    order = np.lexsort((days, people))
    return people[order], kinds[order].astype(int), days[order] * DAY


def _within_people(chance, people, kinds, seconds):
    return people, kinds[np.lexsort((chance.random(people.size), people))], seconds


SHUFFLES = {
    "labels": lambda chance, people, kinds, seconds: (people, chance.permutation(kinds), seconds),
    "subjects": lambda chance, people, kinds, seconds: (chance.permutation(people), kinds, seconds),
    "times": lambda chance, people, kinds, seconds: (people, kinds, chance.permutation(seconds)),
    "order within each subject": _within_people,
}


def found_in(people, kinds, seconds):
    order = np.lexsort((seconds, people))
    starts = np.flatnonzero(np.diff(people[order])) + 1
    tally = Tally(KINDS, DAYS + 10, window_days=7)
    tally.add(zip(np.split(kinds[order], starts), np.split(seconds[order], starts), strict=True))
    return tally.findings(500)
