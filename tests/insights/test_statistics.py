import math
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import connection
from django.test import Client

from memgov.api.mem0.urls import urlpatterns as mem0_routes
from memgov.api.v1.urls import urlpatterns
from memgov.insights.statistics.counts import count_people
from memgov.insights.statistics.noise import release
from tests.console.support import Member
from tests.customer import ago, run_jobs


def populate(acme, count=30):
    fields = {"tags": ["travel"], "agent": "desk", "event": "booked", "ttl_class": "general"}
    memories = [{"content": "Booked a trip", "subject": f"s{n}", **fields} for n in range(count)]
    acme.post("/memories/batch", memories=memories)


def ask(customer, group_by="tag", epsilon=1, status=200, **options):
    return customer.post("/statistics", status, group_by=group_by, epsilon=epsilon, **options)


def counts(answer):
    return {row["group"]: row["subjects"] for row in answer["results"] if row["subjects"]}


def test_subjects_are_counted_by_each_group_and_a_rare_one_never_shows(clock, acme, outsider):
    populate(acme)
    for number in range(3):
        acme.remember(
            "Ill",
            subject=f"s{number}",
            tags=["rare"],
            agent="clinic",
            event="ill",
            ttl_class="general",
        )
    acme.remember("Old", subject="s0", created_at=ago(days=400), ttl_class="general")
    acme.remember("For all", tags=["travel"])
    acme.set_policy(privacy_budget=1000)
    analyst = acme.with_key(["statistics"])
    groups = {"tag": "travel", "agent": "desk", "event": "booked", "class": "general"}
    for group_by, group in {**groups, "month": "2027-03"}.items():
        assert counts(ask(analyst, group_by, 100, max_groups=3)) == {group: 30}
    assert ask(outsider) == {
        "results": [],
        "margin": 10,
        "threshold": 44,
        "max_groups": 3,
        "budget_left": 9,
    }


def test_one_person_moves_few_counts_by_one_under_all_their_names(acme):
    populate(acme, 5)

    def exact():
        with acme.scope():
            return count_people("tag", 3)

    before, names = exact(), ["ada", "ada-2", "ada-3"]
    for name in names:
        acme.remember_many(2, subject=name, tags=["travel", *(f"{name} {n}" for n in range(5))])
    acme.patch("/subjects/ada", aliases=["ada-2"])
    acme.patch("/subjects/ada-3", aliases=["ada-2"])
    for _ in range(10):
        assert list((exact() - before).values()) == [1, 1, 1]
    acme.patch("/subjects/s0", restricted=True)
    acme.post("/erasures", subject="s1")
    with acme.scope():
        assert count_people("agent", 3) == {"desk": 3}
    run_jobs()


@pytest.mark.parametrize("fixed", [None, ["a", "b", "c"]])
def test_neighbouring_data_sets_give_answers_within_epsilon_of_each_other(fixed):
    """The event that tells them apart best: each count of the added person's groups is high."""
    trials, epsilon, without = 3000, 1.0, dict.fromkeys("abc", 100)
    hits, errors = Counter(), []
    for added in (0, 1):
        for _ in range(trials):
            noisy = release({name: n + added for name, n in without.items()}, epsilon, 3, fixed)
            hits[added] += all(count > 100 for count in noisy.counts.values())
            errors.append(abs(noisy.counts["a"] - 100 - added) > noisy.margin)
    # The estimate's standard error is 0.075. Too little noise and too much both fail.
    assert math.log(hits[1] / hits[0]) == pytest.approx(epsilon, abs=0.38)
    assert sum(errors) / len(errors) < 0.05


def test_a_group_of_one_person_is_not_named():
    alone = {f"tag {number}": 1 for number in range(300)}
    assert not any(release(alone, epsilon, 3).counts for epsilon in (0.01, 0.3, 1, 10, 100))


def test_the_same_question_is_free_for_the_day_and_the_budget_returns(clock, acme):
    populate(acme)
    acme.set_policy(privacy_budget=0.3)
    first = ask(acme, "class", 0.1)
    acme.post("/erasures", subject="s0")
    run_jobs()
    assert ask(acme.with_key(["statistics"]), "class", 0.1) == first
    assert ask(acme, "class", 0.3, 409)["code"] == "budget_spent"
    clock.shift(timedelta(days=1))
    assert [ask(acme, by, 0.1)["budget_left"] for by in ("class", "tag", "class")] == [0.1, 0, 0]
    ask(acme, "agent", 0.01, 409)
    assert len(acme.events(action="statistics.answered")) == 3
    clock.shift(timedelta(days=29, hours=1))
    assert ask(acme, "agent", 0.1)["budget_left"] == 0
    acme.set_policy(privacy_budget=0)
    assert "off" in ask(acme, "agent", 0.1, 409)["detail"]


def test_questions_at_once_spend_no_more_than_there_is(acme):
    acme.set_policy(privacy_budget=2)

    def status(group_by):
        try:
            return acme.request("POST", "/statistics", {"group_by": group_by}).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(status, ["tag", "agent", "event", "class"]))
    assert sorted(statuses) == [200, 200, 409, 409]


@pytest.mark.parametrize("epsilon", [0, -1, 101, "NaN", True, None])
def test_a_bad_epsilon_is_refused(acme, epsilon):
    assert list(ask(acme, epsilon=epsilon, status=400)["errors"]) == ["epsilon"]


def test_the_scope_opens_no_other_route_and_cannot_be_bound(acme):
    analyst, tried = acme.with_key(["statistics"]), 0
    routes = [("/api/v1/", each) for each in urlpatterns] + [("/mem0/", e) for e in mem0_routes]
    for prefix, route in routes:
        path = re.sub(r"<[\w:]+>", "1", re.sub(r"<uuid:\w+>", str(uuid4()), str(route.pattern)))
        for method, scopes in getattr(
            getattr(route.callback, "view_class", 0), "scopes", {}
        ).items():
            assert ("statistics" in scopes) == (path == "statistics")
            if prefix == "/api/v1/" and path != "statistics":
                assert analyst.call(method, f"/{path}", status=403)["code"] == "missing_scope"
                tried += 1
    assert tried > 100
    analyst.call("POST", "http://testserver/mcp", {}, status=403)
    analyst.call("GET", "http://testserver/mem0/v1/ping/", status=403)
    key = {"Authorization": f"Bearer {analyst.secret}"}
    assert Client().get("/metrics", headers=key).status_code in (401, 403, 404)
    acme.post("/keys", 400, name="bound", scopes=["statistics"], agent="desk")


def test_an_analyst_arrives_at_the_statistics_and_is_offered_nothing_else(acme):
    analyst = Member(acme, "analyst")
    page = analyst.client.get("/", follow=True)
    assert page.request["PATH_INFO"] == analyst.url("statistics")
    assert set(re.findall(r'href="/t/acme/([^"]*)"', page.text)) == {"", "statistics/"}
    assert "10 of the privacy budget" in analyst.post("statistics", group_by="tag", epsilon=11).text


def test_opendp_is_not_imported_at_the_start(servers):
    script = (
        "import sys, django; django.setup(); import memgov.urls; sys.exit('opendp' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
