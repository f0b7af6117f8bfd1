"""LoCoMo as memories and questions, and a larger corpus made of its clauses.

LoCoMo (Maharana et al., 2024, arXiv:2402.17753) is under CC BY-NC 4.0 and is not part of memgov.
"""

import json
import random
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

Record = dict[str, Any]

ADVERSARIAL = 5
TURNS_OF_A_CONVERSATION = 20


@dataclass(frozen=True)
class Dataset:
    memories: list[Record]
    questions: list[Record]


def load(path: Path) -> Dataset:
    """Load `locomo10.json`, or a folder with `memories.jsonl` and `questions.jsonl`."""
    if path.is_dir():
        return Dataset(_lines(path / "memories.jsonl"), _lines(path / "questions.jsonl"))
    dataset = Dataset([], [])
    for sample in json.loads(path.read_bytes()):
        memories = _turns(sample)
        dataset.memories.extend(memories)
        dataset.questions.extend(_questions(sample, {turn["external_id"] for turn in memories}))
    return dataset


def _lines(path: Path) -> list[Record]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _turns(sample: Record) -> list[Record]:
    subject, sessions = sample["sample_id"], sample["conversation"]
    memories = []
    for number in sorted(int(key[8:]) for key in sessions if re.fullmatch(r"session_\d+", key)):
        written = sessions[f"session_{number}_date_time"]
        start = datetime.strptime(written, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for place, turn in enumerate(sessions[f"session_{number}"]):
            photo = f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            memories.append(
                {
                    "external_id": f"{subject}/{turn['dia_id']}",
                    "subject": subject,
                    "conversation": f"{subject}-{number}",
                    "created_at": (start + timedelta(seconds=10 * place)).isoformat(),
                    "ttl_class": "general",
                    "content": f"{turn['speaker']}: {turn['text']}{photo}",
                }
            )
    return memories


def _questions(sample: Record, known: set[str]) -> list[Record]:
    subject, questions = sample["sample_id"], []
    for item in sample["qa"]:
        named = re.findall(r"D:?(\d+):(\d+)", " ".join(item.get("evidence", [])))
        evidence = {f"{subject}/D{int(session)}:{int(turn)}" for session, turn in named} & known
        if evidence and item["category"] != ADVERSARIAL:
            questions.append(
                {
                    "subject": subject,
                    "query": item["question"],
                    "evidence": sorted(evidence),
                    "category": item["category"],
                }
            )
    return questions


def recall(question: Record, found: list[str]) -> float:
    """Return the share of the question's evidence among the external ids that were found."""
    evidence = set(question["evidence"])
    return len(evidence & set(found)) / len(evidence)


def recombined(dataset: Dataset, count: int) -> list[Record]:
    """Return distinct turns, each of two real clauses.

    A smaller count gives a prefix of a larger.
    """
    clauses = []
    for memory in dataset.memories:
        speaker, _, text = memory["content"].partition(": ")
        parts = map(str.strip, re.split(r"[.!?,;\[\]]| - ", text))
        clauses += [(speaker, part) for part in parts if 4 <= len(part.split()) <= 10]
    rng, texts = random.Random(0), {}
    while len(texts) < count:
        (speaker, first), (_, second) = rng.sample(clauses, 2)
        texts[f"{speaker}: {first}. {second}."] = None
    start = datetime(2022, 1, 1, tzinfo=UTC)
    return [
        {
            "content": text,
            "conversation": f"talk-{number // TURNS_OF_A_CONVERSATION}",
            "created_at": (start + timedelta(hours=number // TURNS_OF_A_CONVERSATION)).isoformat(),
            "ttl_class": "general",
        }
        for number, text in enumerate(texts)
    ]
