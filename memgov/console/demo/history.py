"""Creates a demo tenant, and simulates months of writes, recalls, sweeps and reviews."""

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
from memgov.ingest.classify import analyze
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
from memgov.text.analysis import Analysis
from tenants.actors import Actor
from tenants.models import Plan, Tenant, User
from tenants.roles import Role, Scope
from tenants.scope import tenant_scope

# Sweeps run daily only in the last days, and before that every tenth day, to load faster.
DAILY_SWEEP_DAYS = 3
UNREVIEWED_DAYS = 14
EXPERIMENT_DAYS = 21


@contextmanager
def travel_to(moment: datetime) -> Iterator[None]:
    """Set this process's clock to a past time, because the services read the clock themselves."""
    with time_machine.travel(moment.timestamp()):
        yield


@dataclass
class DemoTenant:
    """A demo tenant that is being loaded, with its actors and a seeded random generator."""

    scenario: Scenario
    tenant: Tenant
    owner: Actor
    reviewer: Actor
    officer: Actor
    agent: Actor
    api_key: str
    rng: random.Random = field(default_factory=lambda: random.Random(7))
    # While an analysis is kept, a write that is compared with its text does not encode it again.
    analyses: dict[str, Analysis] = field(default_factory=dict)

    def ago(self, days: float) -> datetime:
        return timezone.now() - timedelta(days)

    def run_jobs(self) -> None:
        """Run the tenant's jobs here: `memgov up` loads the demo before any worker starts."""
        while waiting := list(self.tenant.jobs.filter(state__in=UNFINISHED).order_by("created_at")):
            for job in waiting:
                run_job(job.pk)
                job.refresh_from_db()
                if job.error:
                    raise RuntimeError(f"The demo's {job.kind} job failed with {job.error}.")
        self.tenant.refresh_from_db()


# Setting up: the plan, members and keys


def _add_member(tenant: Tenant, name: str, role: Role) -> Actor:
    """Add a member who has no usable password."""
    unusable = {"password": make_password(None)}
    user, _ = User.objects.get_or_create(email=f"{name}@example.com", defaults=unusable)
    set_role(actor=Actor.system(tenant, "demo"), user=user, role=role)
    return Actor.of_user(tenant, user)


def create_demo_tenant(scenario: Scenario) -> Tenant:
    plan, _ = Plan.objects.get_or_create(
        name=scenario.plan, defaults={"max_memories": scenario.quota}
    )
    return create_tenant(slug=scenario.slug, name=scenario.name, plan=plan, operator="system:demo")


def set_up_demo_tenant(scenario: Scenario, tenant: Tenant, user: User) -> DemoTenant:
    set_role(actor=Actor.system(tenant, "demo"), user=user, role=Role.OWNER)
    owner = Actor.of_user(tenant, user)
    reviewer = _add_member(tenant, "demo.reviewer", Role.REVIEWER)
    officer = _add_member(tenant, "demo.officer", Role.OFFICER)
    _add_member(tenant, "demo.auditor", Role.AUDITOR)
    change_policy(actor=owner, changes=scenario.policies[0])
    _, secret = create_key(actor=owner, name="Demo key", scopes=Scope.values)
    key, _ = create_key(actor=owner, name="Production", scopes=[Scope.READ, Scope.WRITE])
    write_memories(
        actor=owner,
        drafts=[
            {"content": text, "ttl_class": "general", "importance": 0.8, "tags": ["handbook"]}
            for text in scenario.shared
        ],
    )
    return DemoTenant(scenario, tenant, owner, reviewer, officer, Actor.of_key(key), secret)


def try_other_policies(demo: DemoTenant) -> None:
    """Start a simulation and a tuning. A worker runs them later, which keeps the loading short."""
    stricter = {"trigger_at": 0.5, "target_at": 0.4}
    start_simulation(actor=demo.owner, changes=stricter)
    start_tuning(actor=demo.owner)


def start_demo_experiment(demo: DemoTenant) -> None:
    start_experiment(actor=demo.owner, changes={"observe_days": 14})


# Simulating the history


def _draft(demo: DemoTenant) -> Draft:
    rng, templates = demo.rng, demo.scenario.templates
    (template,) = rng.choices(templates, [template.weight for template in templates])
    subject, minutes_ago = rng.choice(SUBJECTS), rng.randrange(480)
    if template.stable:
        rng = random.Random(subject + template.text)
    content = "".join(
        text + (str(rng.choice(WORDS[slot])) if slot else "")
        for text, slot, *_ in Formatter().parse(template.text)
    )
    return {
        "content": content,
        "subject": subject,
        "agent": rng.choice(demo.scenario.agents),
        "ttl_class": template.ttl_class,
        "tags": [template.tag] if template.tag else [],
        "created_at": timezone.now() - timedelta(minutes=minutes_ago),
    }


def _write(demo: DemoTenant) -> None:
    count = demo.scenario.writes + demo.rng.randint(-4, 4)
    drafts = [_draft(demo) for _ in range(count)]
    analyses = {text: demo.analyses.setdefault(text, new) for text, new in analyze(drafts).items()}
    write_memories(actor=demo.agent, drafts=drafts, analyses=analyses)


def _recall(demo: DemoTenant, subject: str, task: str) -> None:
    question = demo.rng.choice(demo.scenario.questions)
    query = SearchQuery(text=question, subject=subject, limit=4)
    found = search(actor=demo.agent, query=query, expand=expand_hits)
    used = [memory.pk for memory in found.memories[:2]]
    give_feedback(actor=demo.agent, recall_id=found.recall_id, used=used, task=task)


def _review(demo: DemoTenant) -> None:
    with tenant_scope(demo.tenant):
        items = list(open_items().order_by("value", "pk").values_list("pk", flat=True))
    note = "Still needed for an open case."
    decide(actor=demo.reviewer, item_ids=items[-2:], decision=Decision.KEEP, note=note)
    decide(actor=demo.reviewer, item_ids=items[-5:-2], decision=Decision.ARCHIVE)
    decide(actor=demo.reviewer, item_ids=items[:-5], decision=Decision.APPROVE)


def _simulate_day(demo: DemoTenant, number: int) -> None:
    scenario, task = demo.scenario, f"case-{number // 10}"
    if number in scenario.policies:
        change_policy(actor=demo.owner, changes=scenario.policies[number])
    if number == scenario.days - EXPERIMENT_DAYS:
        start_demo_experiment(demo)
    if number % scenario.every == 0:
        _write(demo)
        # Rotate the subjects, so that both arms of the experiment have enough searches.
        first = number // scenario.every * scenario.recalls
        for turn in range(first, first + scenario.recalls):
            _recall(demo, SUBJECTS[turn % len(SUBJECTS)], task)
        record_usage(demo.tenant)
    if number % 10 == 9:
        complete_task(actor=demo.agent, name=task)
    if number % 14 == 0 and number < scenario.days - UNREVIEWED_DAYS:
        _review(demo)


def _sweep(demo: DemoTenant, day: date) -> None:
    with travel_to(sweep_time(policy_of(demo.tenant), day)):
        start_scheduled_sweep(demo.tenant)
        demo.run_jobs()


def simulate_history(demo: DemoTenant) -> None:
    """Simulate the scenario's days.

    It ends with the latest daily sweep, so that none is overdue.
    """
    days, last = demo.scenario.days, latest_day(policy_of(demo.tenant), timezone.now())
    for number in range(1, days):
        day = last - timedelta(days - number)
        if number % 10 == 0 or days - number < DAILY_SWEEP_DAYS:
            _sweep(demo, day)
        with travel_to(
            sweep_time(policy_of(demo.tenant), day) + timedelta(hours=15, minutes=number)
        ):
            _simulate_day(demo, number)
    _sweep(demo, last)
