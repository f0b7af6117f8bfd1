"""The months in which agents write and recall, sweeps run and a reviewer works the queue."""

import random
from datetime import date, timedelta
from string import Formatter

from django.utils import timezone

from memgov.console.demo.content import SUBJECTS, WORDS
from memgov.console.demo.lab import start_an_experiment
from memgov.console.demo.stage import Stage, at
from memgov.ingest.drafts import Draft
from memgov.ingest.feedback import give_feedback
from memgov.ingest.write import write_memories
from memgov.insights.trends.history import note_usage
from memgov.knowledge.expansion import expand_hits
from memgov.memories.completion import complete_task
from memgov.memories.policy.current import policy_of
from memgov.retention.models import Decision
from memgov.retention.policies import change_policy
from memgov.retention.queue import open_items
from memgov.retention.review import decide
from memgov.retention.sweep.calendar import latest_day, sweep_time
from memgov.retention.sweep.schedule import start_scheduled_sweep
from memgov.search.pipeline import search
from memgov.search.query import SearchQuery
from tenants.scope import tenant_scope

# Before these last days a sweep is played only on every tenth, to keep the loading short.
DAYS_SWEPT = 3
DAYS_UNREVIEWED = 14
DAYS_OF_EXPERIMENT = 21


def _draft(stage: Stage) -> Draft:
    chance, lines = stage.chance, stage.script.lines
    (line,) = chance.choices(lines, [line.weight for line in lines])
    subject, minutes_ago = chance.choice(SUBJECTS), chance.randrange(480)
    if line.steady:
        chance = random.Random(subject + line.text)
    content = "".join(
        text + (str(chance.choice(WORDS[slot])) if slot else "")
        for text, slot, *_ in Formatter().parse(line.text)
    )
    return {
        "content": content,
        "subject": subject,
        "agent": chance.choice(stage.script.agents),
        "ttl_class": line.ttl_class,
        "tags": [line.tag] if line.tag else [],
        "created_at": timezone.now() - timedelta(minutes=minutes_ago),
    }


def _write(stage: Stage) -> None:
    count = stage.script.writes + stage.chance.randint(-4, 4)
    write_memories(actor=stage.agent, drafts=[_draft(stage) for _ in range(count)])


def _recall(stage: Stage, subject: str, task: str) -> None:
    question = stage.chance.choice(stage.script.questions)
    query = SearchQuery(text=question, subject=subject, limit=4)
    found = search(actor=stage.agent, query=query, expand=expand_hits)
    used = [memory.pk for memory in found.memories[:2]]
    give_feedback(actor=stage.agent, recall_id=found.recall_id, used=used, task=task)


def _review(stage: Stage) -> None:
    with tenant_scope(stage.tenant):
        items = list(open_items().order_by("value", "pk").values_list("pk", flat=True))
    note = "Still needed for an open case."
    decide(actor=stage.reviewer, item_ids=items[-2:], decision=Decision.KEEP, note=note)
    decide(actor=stage.reviewer, item_ids=items[-5:-2], decision=Decision.ARCHIVE)
    decide(actor=stage.reviewer, item_ids=items[:-5], decision=Decision.APPROVE)


def _work(stage: Stage, number: int) -> None:
    script, task = stage.script, f"case-{number // 10}"
    if number in script.policies:
        change_policy(actor=stage.owner, changes=script.policies[number])
    if number == script.days - DAYS_OF_EXPERIMENT:
        start_an_experiment(stage)
    if number % script.every == 0:
        _write(stage)
        # Subjects take turns, so that both sides of the experiment have enough who searched.
        first = number // script.every * script.recalls
        for turn in range(first, first + script.recalls):
            _recall(stage, SUBJECTS[turn % len(SUBJECTS)], task)
        note_usage(stage.tenant)
    if number % 10 == 9:
        complete_task(actor=stage.agent, name=task)
    if number % 14 == 0 and number < script.days - DAYS_UNREVIEWED:
        _review(stage)


def _sweep(stage: Stage, day: date) -> None:
    with at(sweep_time(policy_of(stage.tenant), day)):
        start_scheduled_sweep(stage.tenant)
        stage.run_jobs()


def play_months(stage: Stage) -> None:
    """It ends with the latest daily sweep, so that none is owed."""
    days, last = stage.script.days, latest_day(policy_of(stage.tenant), timezone.now())
    for number in range(1, days):
        day = last - timedelta(days - number)
        if number % 10 == 0 or days - number < DAYS_SWEPT:
            _sweep(stage, day)
        with at(sweep_time(policy_of(stage.tenant), day) + timedelta(hours=15, minutes=number)):
            _work(stage, number)
    _sweep(stage, last)
