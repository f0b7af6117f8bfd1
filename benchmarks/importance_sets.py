"""Reads the rater's texts. A model wrote and labelled all of them."""

import csv
from pathlib import Path


def read_set(name: str) -> list[dict[str, str]]:
    path = Path(__file__).with_name("importance_data") / f"{name}.tsv"
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE, restval=""))
