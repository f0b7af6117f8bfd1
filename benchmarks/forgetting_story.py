"""One LoCoMo pair lived through in time order, as one tenant, through the real services."""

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
# The baselines, by what they give up first. They have memgov's grace and its accesses.
FIRST_TO_GO = {
    "lru": "greatest(m.created_at, score.accessed_at)",
    "importance": "m.importance",
}
_BEYOND_THE_ROOM = f"""
SELECT id FROM (
    SELECT m.id, m.created_at > %(grace_from)s AS in_grace,
        count(*) OVER (PARTITION BY m.subject_id) - %(room)s AS excess,
        row_number() OVER (
            PARTITION BY m.subject_id
            ORDER BY m.created_at > %(grace_from)s, {{first_to_go}}, m.created_at
        ) AS place
    FROM {SCORED_MEMORIES} AND m.state <> 'deleted'
) ranked WHERE place <= excess AND NOT in_grace
"""

_numbers = count()


class EmbeddingOnce:
    def __init__(self, model):
        self.model, self.vectors, self.familiarity = model, {}, cache(model.familiarity)

    def embed(self, texts):
        if new := [text for text in texts if text not in self.vectors]:
            self.vectors.update(zip(new, self.model.embed(new), strict=True))
        return np.stack([self.vectors[text] for text in texts])


def read_each_text_once() -> None:
    """Embedding, rating and reading depend on their arguments alone."""
    Analysis.rating, classify.Analysis = cache(Analysis.rating), cache(Analysis)
    name = embedding.ensure_model()
    embedding._loaded[name] = EmbeddingOnce(embedding.embedder(name))


@dataclass(frozen=True)
class Story:
    subject: str
    conversations: list[list[Record]]
    questions: list[Record]

    @property
    def size(self) -> int:
        return sum(map(len, self.conversations))

    def asking(self, seed: int, *, repeats: bool) -> list[tuple[datetime, Record]]:
        """With `repeats` as many are asked, but the nth most popular has weight 1/n."""
        chance = random.Random(f"{self.subject} {seed}")
        ends = {
            turn["external_id"]: turns[-1]["created_at"]
            for turns in self.conversations
            for turn in turns
        }
        last, questions = max(ends.values()) + AFTER_THE_END, self.questions
        if repeats:
            popular = chance.sample(questions, len(questions))
            weights = [1 / rank for rank in range(1, len(popular) + 1)]
            questions = chance.choices(popular, weights, k=len(popular))
        firsts = [max(ends[turn] for turn in question["evidence"]) for question in questions]
        times = [first + (last - first) * chance.random() for first in firsts]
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
class Life:
    """Each seed is a subject with its own copy of the story, its own index and its own room."""

    story: Story
    # "everything", "memgov", or a key of FIRST_TO_GO.
    keeper: str
    share: float
    feedback: bool
    changes: dict = field(default_factory=dict)
    recalls: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))

    @property
    def room(self) -> int:
        return round(self.share * self.story.size)

    def live(self, seeds: Sequence[int], *, repeats: bool) -> "Life":
        # Here no question changes what is kept or found, so one subject can answer every seed's.
        unmoved = self.keeper == "importance" and not self.feedback
        self.subjects = {seed: f"seed-{seeds[0] if unmoved else seed}" for seed in seeds}
        events = [
            (turns[-1]["created_at"], self._talk, turns) for turns in self.story.conversations
        ]
        for seed in seeds:
            asking = self.story.asking(seed, repeats=repeats)
            events += [(at, partial(self._ask, seed), question) for at, question in asking]
        events.sort(key=lambda event: event[0])
        with time_machine.travel(events[0][0], tick=False) as clock:
            self._found_tenant()
            for at, act, what in events:
                clock.move_to(at)
                act(what)
        self.ended_at = events[-1][0]
        return self

    def kept(self) -> float:
        """How many memories a subject has now, on average."""
        tenant = Tenant.objects.get(pk=self.actor.tenant.pk)
        return tenant.memory_count / len(set(self.subjects.values()))

    def tune(self) -> dict:
        """What the lab proposes from this life's history."""
        with time_machine.travel(self.ended_at, tick=False):
            tuning = start_tuning(actor=self.actor)
            finish_jobs()
        with tenant_scope(self.actor.tenant):
            return get_tuning(tuning.pk).proposal or {}

    def _found_tenant(self) -> None:
        tenant = create_tenant(slug=f"life-{next(_numbers)}", max_memories=100 * QUOTA)
        self.actor = Actor.system(tenant, "benchmark")
        same_room = {
            "max_per_subject": QUOTA,
            "target_at": self.room / QUOTA,
            "trigger_at": (self.room + 1) / QUOTA,
        }
        by_rule = {"review_timeout_days": 0, "urgent_at": None}
        if self.keeper != "everything":
            change_policy(actor=self.actor, changes=same_room | by_rule | self.changes)

    def _talk(self, turns: list[Record]) -> None:
        drafts = [
            turn
            | {name: f"{subject} {turn[name]}" for name in ("external_id", "conversation")}
            | {"subject": subject}
            for subject in dict.fromkeys(self.subjects.values())
            for turn in turns
        ]
        write_memories(actor=self.actor, drafts=drafts)
        if self.keeper == "memgov":
            start_sweep(actor=self.actor)
        elif self.keeper in FIRST_TO_GO:
            self._make_room()
        finish_jobs()
        # What the rater could not read waits for a reviewer.
        with tenant_scope(self.actor.tenant):
            waiting = list(open_items().values_list("pk", flat=True))
        if waiting:
            decide(actor=self.actor, item_ids=waiting, decision=Decision.APPROVE)

    def _make_room(self) -> None:
        with tenant_scope(self.actor.tenant):
            rows = fetch(
                _BEYOND_THE_ROOM.format(first_to_go=FIRST_TO_GO[self.keeper]),
                {**guard_params(current_policy(), timezone.now()), "room": self.room},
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
