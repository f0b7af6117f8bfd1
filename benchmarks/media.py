"""How soon a file is searchable, what reading costs other tenants, and whether search finds it.

python -m benchmarks.media [--files 100]
"""

import argparse
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import psutil

from benchmarks.instance import Instance
from memgov.client import Client
from tests.media import samples

THINGS = (
    *("bicycle", "washing machine", "piano", "laptop", "tent"),
    *("camera", "boiler", "sofa", "telescope", "lawn mower"),
)
# What a file says, and a question in other words.
EVENTS = (
    ("The {} was repaired on Tuesday, and it cost ninety euros.", "How much was fixing the {}?"),
    ("The warranty of the {} ends next October.", "Until when is the {} under guarantee?"),
    ("We lent the {} to our neighbour Martin.", "Who borrowed the {}?"),
    ("The {} will be delivered on Friday morning.", "When does the {} arrive?"),
    ("The {} is insured with Northern Mutual.", "Which company covers the {}?"),
    ("We bought the {} at a shop in Leeds.", "Where did the {} come from?"),
    ("The manual of the {} is in the kitchen drawer.", "Where are the {}'s instructions?"),
    ("The {} must be cleaned twice a year.", "How often does the {} need cleaning?"),
    ("The {} weighs twelve kilograms.", "How heavy is the {}?"),
    ("My sister offered two hundred pounds for the {}.", "Who wants to buy the {}?"),
)
MAKERS = (
    lambda text: samples.saved(samples.card(text, size=(1100, 200)).rotate(1), "JPEG"),
    samples.spoken,
    samples.pdf,
    samples.docx,
)


def wait_until_read(client: Client, file_id: str) -> None:
    while (file := client.get_file(file_id))["state"] != "done":
        if file["error"]:
            raise RuntimeError(file["error"])
        time.sleep(0.2)


def processor_seconds() -> float:
    """Sum the processor time of the instance, with its children that have ended."""
    return sum(sum(each.cpu_times()[:4]) for each in psutil.Process().children(recursive=True))


def time_file(client: Client, title: str, data: bytes) -> None:
    start, used = time.monotonic(), processor_seconds()
    wait_until_read(client, client.add_file(data, subject="timed")["id"])
    wall, cpu = time.monotonic() - start, processor_seconds() - used
    print(f"{title}: searchable in {wall:.1f} s, with {cpu:.1f} s of CPU", flush=True)


def search_time(client: Client) -> float:
    start = time.monotonic()
    client.search("What does she drink?", subject="ana")
    elapsed = time.monotonic() - start
    time.sleep(0.1)
    return 1000 * elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100, help="in the set to search, up to 100")
    count, chance = parser.parse_args().files, random.Random(1)
    facts = [(t.format(thing), q.format(thing)) for (t, q), thing in product(EVENTS, THINGS)]
    chance.shuffle(facts)
    texts = [text for text, _ in facts]
    cards = (samples.card(*texts[n : n + 3], size=(1100, 825)) for n in range(0, 12, 3))
    first, *photos = (samples.saved(card.resize((4000, 3000)), "JPEG") for card in cards)
    minute = samples.spoken(" ".join(texts[:19]))
    pages = (" ".join(chance.sample(texts, 45)) for _ in range(50))
    with Instance() as instance:
        client, other = (
            Client(instance.url, instance.run_json("create_tenant", slug)["api_key"])
            for slug in ("files", "other")
        )
        other.remember("Drinks green tea", subject="ana")
        quiet = statistics.median(search_time(other) for _ in range(30))
        time_file(client, "The first photo, which loads models", first)
        for photo in photos:
            time_file(client, "A photo of 12 million pixels", photo)
        seconds = (len(minute) - 44) / 2 / 22_050
        time_file(client, f"{seconds:.0f} s of speech", minute)
        time_file(client, "A text PDF of 50 pages", samples.pdf(*pages))

        made = [MAKERS[number % len(MAKERS)](text) for number, text in enumerate(texts[:count])]
        ids, busy = [client.add_file(data, subject="ana")["id"] for data in made], []
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(lambda: [wait_until_read(client, each) for each in ids])
            while not (busy and reading.done()):
                busy.append(search_time(other))
            reading.result()
        during = statistics.median(busy)
        print(f"Another tenant's median search: {quiet:.0f} ms quiet, {during:.0f} ms meanwhile")
        right = sum(
            file_id in [hit["id"] for hit in client.search_files(question, subject="ana", limit=3)]
            for file_id, (_, question) in zip(ids, facts, strict=False)
        )
        print(f"The right file is among the first three for {right} of {len(ids)} questions")


if __name__ == "__main__":
    main()
