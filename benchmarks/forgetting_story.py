"""Simulates one LoCoMo pair's conversations in time order, through the real services."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import count, groupby

import numpy as np
import time_machine
from django.utils import timezone

from benchmarks.locomo_data import Dataset, Record, recall
from memgov.accounts.tenants import create_tenant
from memgov.core.jobs.models import UNFINISHED, Job
from memgov.core.jobs.runner import run_job
from memgov.core.sql import fetch
from memgov.ingest import classify
from memgov.ingest.feedback import give_feedback
from memgov.ingest.write import write_memories
from memgov.insights.tuning import get_tuning, start_tuning
from memgov.knowledge import similar
from memgov.memories.guards import SCORED_MEMORIES, guard_params
from memgov.memories.policy.models import current_policy
from memgov.retention.disposal import discard_memories
from memgov.retention.models import Decision
from memgov.retention.policies import change_policy
from memgov.retention.review import decide, open_items
from memgov.retention.sweep.schedule import start_sweep
from memgov.search import embedding
from memgov.search.pipeline import search
from memgov.search.query import SearchQuery
from memgov.text.analysis import Analysis
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import tenant_scope

QUOTA = 10_000
AFTER_THE_END = timedelta(days=30)
# The baselines, each with its eviction order. They use memgov's grace period and accesses.
EVICTION_ORDER = {
    "lru": "greatest(m.created_at, score.accessed_at)",
    "importance": "m.importance",
}
_OVER_CAPACITY = f"""
SELECT id FROM (
    SELECT m.id, m.created_at > %(grace_from)s AS in_grace,
        count(*) OVER (PARTITION BY m.subject_id) - %(capacity)s AS excess,
        row_number() OVER (
            PARTITION BY m.subject_id
            ORDER BY m.created_at > %(grace_from)s, {{eviction_order}}, m.created_at
        ) AS place
    FROM {SCORED_MEMORIES} AND m.state <> 'deleted'
) ranked WHERE place <= excess AND NOT in_grace
"""

_numbers = count()


class CachedEmbedder:
    def __init__(self, model):
        self.model, self.vectors = model, {}
        self.reliability = cache(model.reliability)

    def embed(self, texts):
        if new := [text for text in texts if text not in self.vectors]:
            self.vectors.update(zip(new, self.model.embed(new), strict=True))
        return np.stack([self.vectors[text] for text in texts])


def cache_text_analysis() -> None:
    """Cache embeddings and text analysis, which depend only on their arguments."""
    classify.Analysis = similar.Analysis = cache(Analysis)
    name = embedding.ensure_model()
    embedding._loaded[name] = CachedEmbedder(embedding.embedder(name))


@dataclass(frozen=True)
class Story:
    subject: str
    conversations: list[list[Record]]
    questions: list[Record]

    @property
    def size(self) -> int:
        return sum(map(len, self.conversations))

    def asking(self, seed: int, *, repeats: bool) -> list[tuple[datetime, Record]]:
        """Return each question with the time to ask it.

        With `repeats` as many are asked, but the nth most popular has weight 1/n.
        """
        rng = random.Random(f"{self.subject} {seed}")
        ends = {
            turn["external_id"]: turns[-1]["created_at"]
            for turns in self.conversations
            for turn in turns
        }
        last, questions = max(ends.values()) + AFTER_THE_END, self.questions
        if repeats:
            popular = rng.sample(questions, len(questions))
            weights = [1 / rank for rank in range(1, len(popular) + 1)]
            questions = rng.choices(popular, weights, k=len(popular))
        firsts = [max(ends[turn] for turn in question["evidence"]) for question in questions]
        times = [first + (last - first) * rng.random() for first in firsts]
        return list(zip(times, questions, strict=True))


def stories(dataset: Dataset) -> list[Story]:
    turns = [{**m, "created_at": datetime.fromisoformat(m["created_at"])} for m in dataset.memories]
    return [
        Story(
            subject,
            [list(same) for _, same in groupby(own, lambda turn: turn["conversation"])],
            [question for question in dataset.questions if question["subject"] == subject],
        )
        for subject, own in groupby(turns, lambda turn: turn["subject"])
    ]


def finish_jobs() -> None:
    while job := Job.objects.filter(state__in=UNFINISHED).first():
        run_job(job.pk)


@dataclass
class Simulation:
    """One run of a story.

    Each seed is a subject with its own copy of the story, its own index and its own capacity.
    """

    story: Story
    # "everything", "memgov", or a key of EVICTION_ORDER.
    strategy: str
    share: float
    feedback: bool
    changes: dict = field(default_factory=dict)
    recalls: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))

    @property
    def capacity(self) -> int:
        return round(self.share * self.story.size)

    def run(self, seeds: Sequence[int], *, repeats: bool) -> "Simulation":
        # Here no question changes what is kept or found, so one subject can answer every seed's.
        independent = self.strategy == "importance" and not self.feedback
        self.subjects = {seed: f"seed-{seeds[0] if independent else seed}" for seed in seeds}
        events = [
            (turns[-1]["created_at"], self._write_turns, turns)
            for turns in self.story.conversations
        ]
        for seed in seeds:
            asking = self.story.asking(seed, repeats=repeats)
            events += [(at, partial(self._ask, seed), question) for at, question in asking]
        events.sort(key=lambda event: event[0])
        with time_machine.travel(events[0][0], tick=False) as clock:
            self._create_tenant()
            for at, act, what in events:
                clock.move_to(at)
                act(what)
        self.ended_at = events[-1][0]
        return self

    def kept(self) -> float:
        """Return the average number of memories that a subject has now."""
        tenant = Tenant.objects.get(pk=self.actor.tenant.pk)
        return tenant.memory_count / len(set(self.subjects.values()))

    def tune(self) -> dict:
        """Return the policy changes that tuning proposes from this run's history."""
        with time_machine.travel(self.ended_at, tick=False):
            tuning = start_tuning(actor=self.actor)
            finish_jobs()
        with tenant_scope(self.actor.tenant):
            return get_tuning(tuning.pk).proposal or {}

    def _create_tenant(self) -> None:
        tenant = create_tenant(slug=f"life-{next(_numbers)}", max_memories=100 * QUOTA)
        self.actor = Actor.system(tenant, "benchmark")
        same_capacity = {
            "max_per_subject": QUOTA,
            "target_at": self.capacity / QUOTA,
            "trigger_at": (self.capacity + 1) / QUOTA,
        }
        by_rule = {"review_timeout_days": 0, "urgent_at": None}
        if self.strategy != "everything":
            change_policy(actor=self.actor, changes=same_capacity | by_rule | self.changes)

    def _write_turns(self, turns: list[Record]) -> None:
        drafts = [
            turn
            | {name: f"{subject} {turn[name]}" for name in ("external_id", "conversation")}
            | {"subject": subject}
            for subject in dict.fromkeys(self.subjects.values())
            for turn in turns
        ]
        write_memories(actor=self.actor, drafts=drafts)
        if self.strategy == "memgov":
            start_sweep(actor=self.actor)
        elif self.strategy in EVICTION_ORDER:
            self._evict()
        finish_jobs()
        # Approve what the sweep queued for review because the rater could not read it.
        with tenant_scope(self.actor.tenant):
            waiting = list(open_items().values_list("pk", flat=True))
        if waiting:
            decide(actor=self.actor, item_ids=waiting, decision=Decision.APPROVE)

    def _evict(self) -> None:
        with tenant_scope(self.actor.tenant):
            rows = fetch(
                _OVER_CAPACITY.format(eviction_order=EVICTION_ORDER[self.strategy]),
                {**guard_params(current_policy(), timezone.now()), "capacity": self.capacity},
            )
        if rows:
            discard_memories(actor=self.actor, ids=[memory_id for (memory_id,) in rows])

    def _ask(self, seed: int, question: Record) -> None:
        query = SearchQuery(text=question["query"], subject=self.subjects[seed])
        result = search(actor=self.actor, query=query, expand=None)
        found = {memory.external_id.partition(" ")[2]: memory.pk for memory in result.memories}
        self.recalls[seed].append(recall(question, list(found)))
        if self.feedback:
            used = [found[turn] for turn in question["evidence"] if turn in found]
            give_feedback(actor=self.actor, recall_id=result.recall_id, used=used)
