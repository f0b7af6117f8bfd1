"""Property tests: the life cycle's invariants hold for any sequence of events."""

import itertools
from collections import Counter
from datetime import timedelta

from django.db.models import Count
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from memgov.accounts.tenants import set_quota
from memgov.memories.models import COUNTED, Memory
from memgov.retention.conversations import end_idle_conversations
from memgov.retention.models import Backup
from memgov.retention.review import open_items
from tests.customer import Customer, ago, run_jobs

TOPICS = ["ferry", "garden", "invoice"]
SUBJECTS = st.sampled_from(["ann", "bo"])
DRAFTS = st.fixed_dictionaries(
    {
        "topic": st.sampled_from(TOPICS),
        "subject": SUBJECTS,
        "importance": st.sampled_from([0.8, 0, 0.3, 0.6, 0.85, 0.95]),
        "ttl_class": st.sampled_from(["general", "task", "preference", "environment", "ephemeral"]),
        "age": st.sampled_from([10, 0, 50, 170]),
        "protected": st.sampled_from([None, None, None, True]),
    }
)
POLICIES = st.sampled_from(
    [
        {"preset": "never_delete"},
        {"preset": "gdpr_strict"},
        {"preset": "knowledge_base"},
        {"preset": "default", "disposal": "delete", "archive_below": 0, "max_age_days": None},
        {"max_per_subject": 5},
        {"review_timeout_days": 0},
        {"review_timeout_days": 5},
        {"observe_days": 0, "grace_days": 0},
        {"keep_above": 0.31},
        {"keep_above": 0.7, "auto_approve_below": 0.1},
        {"archive_unused_days": 20},
        {"ignored_limit": 1, "buffer_size": 1},
        {"task_ttl_days": 2},
    ]
)
PICK = st.integers(0, 99)
# Errors that the rules allow. Any other failure is a bug.
ALLOWED = {"quota_exceeded", "max_age", "wrong_state", "not_found"}
numbers = itertools.count()


class Life(RuleBasedStateMachine):
    def __init__(self, clock, seen):
        super().__init__()
        self.clock, self.seen = clock, seen
        self.tenant = Customer.create(f"t{next(numbers)}")
        set_quota(
            actor=self.tenant.actor, plan=self.tenant.tenant.plan, max_memories=14, max_archived=4
        )
        self.known = {}

    def attempt(self, method, path, **body):
        response = self.tenant.request(method, path, body)
        assert response.status_code < 300 or response.json()["code"] in ALLOWED, response.content
        run_jobs()
        return response.json()

    def pick(self, number):
        return sorted(self.known)[number % len(self.known)]

    def rows(self):
        with self.tenant.scope():
            return {str(memory.pk): memory for memory in Memory.objects.all()}

    @initialize(drafts=st.lists(DRAFTS, min_size=12, max_size=14), changes=POLICIES)
    def start_crowded(self, drafts, changes):
        self.change_policy(changes)
        self.write(drafts)

    @rule(drafts=st.lists(DRAFTS, min_size=1, max_size=4))
    def write(self, drafts):
        memories = [
            {
                **{name: d[name] for name in ("subject", "importance", "ttl_class", "protected")},
                "content": f"{d['topic']} {next(numbers)}",
                "created_at": ago(days=d["age"]),
                "conversation": "chat",
                "task": d["topic"],
            }
            for d in drafts
        ]
        self.attempt("POST", "/memories/batch", memories=memories)

    @rule(
        topic=st.sampled_from(TOPICS),
        subject=SUBJECTS,
        kind=st.sampled_from(["used", "wrong", None]),
    )
    def search_and_give_feedback(self, topic, subject, kind):
        recall = self.tenant.search(topic, subject=subject)
        if kind:
            named = [result["id"] for result in recall["results"][-1:]]
            self.attempt("POST", "/feedback", recall_id=recall["recall_id"], **{kind: named})

    @precondition(lambda self: self.known)
    @rule(number=PICK)
    def miss(self, number):
        self.attempt("POST", "/feedback", missing=[self.pick(number)])

    @precondition(lambda self: self.known)
    @rule(
        number=PICK,
        action=st.sampled_from(["restore", "confirm", "quarantine", "discard", "archive"]),
    )
    def act_by_hand(self, number, action):
        memory_id = self.pick(number)
        self.attempt("POST", f"/memories/{memory_id}/{action}")
        # A person may archive or delete a protected memory; an automatic rule may not.
        self.known[memory_id] = self.rows().get(memory_id, self.known[memory_id])

    @precondition(lambda self: self.known)
    @rule(
        number=PICK,
        changes=st.sampled_from([{"protected": True}, {"protected": False}, {"tags": ["t"]}]),
    )
    def edit(self, number, changes):
        self.attempt("PATCH", f"/memories/{self.pick(number)}", **changes)

    @rule(
        decision=st.sampled_from(["approve", "keep", "protect", "archive"]), count=st.integers(1, 3)
    )
    def review(self, decision, count):
        items = [item["id"] for item in self.tenant.all("/queue")[:count]]
        outcome = self.attempt("POST", "/queue/decisions", items=items, decision=decision)
        self.seen["reviewed"] += len(outcome["applied"])

    @rule(path=st.sampled_from(["/conversations/chat/end", "/tasks/ferry/complete"]))
    def finish(self, path):
        self.attempt("POST", path)

    @rule(changes=POLICIES)
    def change_policy(self, changes):
        self.tenant.set_policy(**changes)

    @rule(days=st.sampled_from([1, 8, 22, 45]))
    def wait(self, days):
        self.clock.shift(timedelta(days))
        end_idle_conversations(self.tenant.tenant)

    @rule(days=st.sampled_from([0, 0, 22]))
    def sweep_twice(self, days):
        self.clock.shift(timedelta(days))
        planned, done = self.tenant.sweep(dry_run=True), self.tenant.sweep()
        assert (done["counts"], done["usage_after"]) == (planned["counts"], planned["usage_after"])
        self.seen.update(done["counts"])
        settled = {pk: (m.state, m.reason, m.revision) for pk, m in self.rows().items()}
        again = self.tenant.sweep()["counts"]
        assert not any(count for name, count in again.items() if name != "scored"), again
        rows = self.rows()
        assert rows.keys() == settled.keys()
        for pk, memory in rows.items():
            # What the first sweep archived as unused freed quota, which can release a queued
            # memory.
            may_be_released = done["counts"]["archived"] and settled[pk][:2] == ("queued", "quota")
            if not (may_be_released and memory.state == "active"):
                assert (memory.state, memory.reason, memory.revision) == settled[pk]

    @invariant()
    def nothing_is_lost_against_the_rules(self):
        rows = self.rows()
        for memory_id, before in self.known.items():
            now = rows.get(memory_id)
            if now is None:
                assert before.state == "deleted", "It vanished without ever being in backup."
            elif before.protected and now.protected and now.state != before.state:
                assert now.state == "active" or now.reason == "max_age"
        self.known = rows

    @invariant()
    def counts_match_the_rows(self):
        with self.tenant.scope() as tenant:
            states = Counter(dict(Memory.objects.values_list("state").annotate(Count("pk"))))
            assert tenant.memory_count == sum(states[state] for state in COUNTED) <= 14
            assert tenant.archived_count == states["archived"] <= 4
            for state, entries in (("deleted", Backup.objects), ("queued", open_items())):
                memories = Memory.objects.filter(state=state).values_list("pk", flat=True)
                assert sorted(entries.values_list("memory", flat=True)) == sorted(memories)


def test_no_order_of_events_breaks_an_invariant(clock, clean_database):
    seen = Counter()
    run_state_machine_as_test(
        lambda: Life(clock, seen),
        settings=settings(
            max_examples=12,
            stateful_step_count=40,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],  # shrinking a failure takes minutes
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    # The runs must have reached every kind of step, or they prove nothing about it.
    assert all(
        seen[n] for n in ("demoted", "queued", "deleted", "archived", "purged", "reviewed")
    ), seen
