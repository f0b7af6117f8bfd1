"""Reads the examples, varies their spelling, and saves a fitted head."""

import csv
import random
import re
from dataclasses import asdict
from itertools import groupby
from pathlib import Path

import numpy as np

from memgov.text import heads

HERE = Path(__file__).parent
END = re.compile(r"[.!?。！？]+$")


def read(name: str) -> list[dict[str, str]]:
    with (HERE / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def items(cell: str) -> list[str]:
    """Split a cell that holds several texts."""
    return [] if cell == heads.NONE else [text.strip() for text in cell.split("|")]


def wording_groups() -> list[tuple[int, str, list[list[str]]]]:
    """Return each group of `wordings.tsv`: its number, its language, and each fact's wordings."""
    groups = groupby(read("wordings.tsv"), lambda row: (int(row["group"]), row["language"]))
    return [(*key, [items(row["wordings"]) for row in rows]) for key, rows in groups]


def allowed(label: str, classes) -> np.ndarray:
    """A label is one class, several joined by `|`, or `?` for any."""
    mask = np.array([label == "?" or name in label.split("|") for name in classes])
    assert mask.any(), label
    return mask


def restyle(text: str, chance: random.Random) -> str:
    """Swap a tidy spelling for a casual one, or the other way round."""
    if text[0].isupper() or END.search(text):
        casual = END.sub("", text.lower()) or text
        return re.sub(r"['’,]", "", casual) if chance.random() < 0.5 else casual
    return text[0].upper() + text[1:] + ("." if text[-1].isascii() else "")


def save(name: str, network: heads.Network) -> None:
    arrays = {key: array.astype(np.float16) for key, array in asdict(network).items()}
    np.savez_compressed(Path(heads.__file__).with_name(f"{name}_head.npz"), **arrays)
