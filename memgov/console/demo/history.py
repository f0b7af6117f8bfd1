"""Creates a demo tenant, and plays its months of writes, recalls, sweeps and reviews."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from string import Formatter

import time_machine
from django.contrib.auth.hashers import make_password
from django.utils import timezone

from memgov.accounts.keys import create_key
from memgov.accounts.members import set_role
from memgov.accounts.tenants import create_tenant
from memgov.console.demo.content import SUBJECTS, WORDS, Scenario
from memgov.core.jobs.models import UNFINISHED
from memgov.core.jobs.runner import run_job
from memgov.ingest.drafts import Draft
from memgov.ingest.feedback import give_feedback
from memgov.ingest.write import write_memories
from memgov.insights.experiments import start_experiment
from memgov.insights.simulations import start_simulation
from memgov.insights.trends.usage import record_usage
from memgov.insights.tuning import start_tuning
from memgov.knowledge.expansion import expand_hits
from memgov.memories.policy.models import policy_of
from memgov.memories.transitions import complete_task
from memgov.retention.models import Decision
from memgov.retention.policies import change_policy
from memgov.retention.review import decide, open_items
from memgov.retention.sweep.schedule import latest_day, start_scheduled_sweep, sweep_time
from memgov.search.pipeline import search
from memgov.search.query import SearchQuery
from tenants.actors import Actor
from tenants.models import Plan, Tenant, User
from tenants.roles import Role, Scope
from tenants.scope import tenant_scope

# One demo tenant while its story is played: its people, its dice and its clock.


@contextmanager
def travel_to(moment: datetime) -> Iterator[None]:
    """The services read the clock themselves, so the past is made by setting this process's."""
    with time_machine.travel(moment.timestamp()):
        yield


@dataclass
class DemoTenant:
    script: Scenario
    tenant: Tenant
    owner: Actor
    reviewer: Actor
    officer: Actor
    agent: Actor
    api_key: str
    chance: random.Random = field(default_factory=lambda: random.Random(7))

    def ago(self, days: float) -> datetime:
        return timezone.now() - timedelta(days)

    def run_jobs(self) -> None:
        """Do what a worker would: `memgov up` loads the demo before it starts one."""
        while waiting := list(self.tenant.jobs.filter(state__in=UNFINISHED).order_by("created_at")):
            for job in waiting:
                run_job(job.pk)
                job.refresh_from_db()
                if job.error:
                    raise RuntimeError(f"The demo's {job.kind} job failed with {job.error}.")
        self.tenant.refresh_from_db()


# A demo tenant's first day: its plan, members and keys.


def _colleague(tenant: Tenant, name: str, role: Role) -> Actor:
    """Nobody can sign in as them."""
    unusable = {"password": make_password(None)}
    user, _ = User.objects.get_or_create(email=f"{name}@example.com", defaults=unusable)
    set_role(actor=Actor.system(tenant, "demo"), user=user, role=role)
    return Actor.of_user(tenant, user)


def create_demo_tenant(script: Scenario) -> Tenant:
    plan, _ = Plan.objects.get_or_create(name=script.plan, defaults={"max_memories": script.quota})
    return create_tenant(slug=script.slug, name=script.name, plan=plan, operator="system:demo")


def set_up_demo_tenant(script: Scenario, tenant: Tenant, user: User) -> DemoTenant:
    set_role(actor=Actor.system(tenant, "demo"), user=user, role=Role.OWNER)
    owner = Actor.of_user(tenant, user)
    reviewer = _colleague(tenant, "demo.reviewer", Role.REVIEWER)
    officer = _colleague(tenant, "demo.officer", Role.OFFICER)
    _colleague(tenant, "demo.auditor", Role.AUDITOR)
    change_policy(actor=owner, changes=script.policies[0])
    _, secret = create_key(actor=owner, name="Demo key", scopes=Scope.values)
    key, _ = create_key(actor=owner, name="Production", scopes=[Scope.READ, Scope.WRITE])
    write_memories(
        actor=owner,
        drafts=[
            {"content": text, "ttl_class": "general", "importance": 0.8, "tags": ["handbook"]}
            for text in script.shared
        ],
    )
    return DemoTenant(script, tenant, owner, reviewer, officer, Actor.of_key(key), secret)


def try_other_policies(stage: DemoTenant) -> None:
    """The replay and the tuning are left to the worker, which keeps the loading short."""
    stricter = {"trigger_at": 0.5, "target_at": 0.4}
    start_simulation(actor=stage.owner, changes=stricter)
    start_tuning(actor=stage.owner)


def start_an_experiment(stage: DemoTenant) -> None:
    start_experiment(actor=stage.owner, changes={"observe_days": 14})


# The months in which agents write and recall, sweeps run and a reviewer works the queue.

# Before these last days a sweep is played only on every tenth, to keep the loading short.
DAYS_SWEPT = 3
DAYS_UNREVIEWED = 14
DAYS_OF_EXPERIMENT = 21


def _draft(stage: DemoTenant) -> Draft:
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


def _write(stage: DemoTenant) -> None:
    count = stage.script.writes + stage.chance.randint(-4, 4)
    write_memories(actor=stage.agent, drafts=[_draft(stage) for _ in range(count)])


def _recall(stage: DemoTenant, subject: str, task: str) -> None:
    question = stage.chance.choice(stage.script.questions)
    query = SearchQuery(text=question, subject=subject, limit=4)
    found = search(actor=stage.agent, query=query, expand=expand_hits)
    used = [memory.pk for memory in found.memories[:2]]
    give_feedback(actor=stage.agent, recall_id=found.recall_id, used=used, task=task)


def _review(stage: DemoTenant) -> None:
    with tenant_scope(stage.tenant):
        items = list(open_items().order_by("value", "pk").values_list("pk", flat=True))
    note = "Still needed for an open case."
    decide(actor=stage.reviewer, item_ids=items[-2:], decision=Decision.KEEP, note=note)
    decide(actor=stage.reviewer, item_ids=items[-5:-2], decision=Decision.ARCHIVE)
    decide(actor=stage.reviewer, item_ids=items[:-5], decision=Decision.APPROVE)


def _work(stage: DemoTenant, number: int) -> None:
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
        record_usage(stage.tenant)
    if number % 10 == 9:
        complete_task(actor=stage.agent, name=task)
    if number % 14 == 0 and number < script.days - DAYS_UNREVIEWED:
        _review(stage)


def _sweep(stage: DemoTenant, day: date) -> None:
    with travel_to(sweep_time(policy_of(stage.tenant), day)):
        start_scheduled_sweep(stage.tenant)
        stage.run_jobs()


def play_months(stage: DemoTenant) -> None:
    """It ends with the latest daily sweep, so that none is owed."""
    days, last = stage.script.days, latest_day(policy_of(stage.tenant), timezone.now())
    for number in range(1, days):
        day = last - timedelta(days - number)
        if number % 10 == 0 or days - number < DAYS_SWEPT:
            _sweep(stage, day)
        with travel_to(
            sweep_time(policy_of(stage.tenant), day) + timedelta(hours=15, minutes=number)
        ):
            _work(stage, number)
    _sweep(stage, last)
