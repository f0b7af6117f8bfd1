from datetime import timedelta

from memgov.ingest.tasks import start_weekly_consolidations
from tests.customer import ago, run_jobs

ALIKE = [
    "Asked about the ferry timetable for the summer season",
    "Asked where to print the ferry timetable for the summer season",
]


def old(customer, content, **fields):
    given = {"subject": "ada", "created_at": ago(days=60), "ttl_class": "general", **fields}
    return customer.remember(content, 201, **given)


def consolidate(customer):
    started = customer.post("/consolidations", 202)
    run_jobs()
    run = customer.get(f"/consolidations/{started['id']}")
    assert run["state"] == "done"
    return run["summaries"], run["archived"]


def test_near_duplicates_become_one_summary_that_records_its_sources(acme):
    sources = [old(acme, text) for text in ALIKE]
    assert consolidate(acme) == (1, 2)
    (summary,) = acme.all("/memories", state="active")
    assert summary["derived_from"] == [memory["id"] for memory in sources]
    assert all(text in summary["content"] for text in ALIKE)
    assert (summary["subject"], summary["created_at"]) == ("ada", sources[0]["created_at"])
    assert [acme.read(memory)["state"] for memory in sources] == ["archived"] * 2
    assert consolidate(acme) == (0, 0)


def test_six_loosely_related_facts_remain_six(acme):
    for text in (
        "Took the ferry to the island with Ana",
        "Took the ferry to the island with Mia",
        "Paid 12 euros for the island ferry",
        "Paid 14 euros for the island ferry",
        "Did enjoy the long island ferry crossing",
        "Did not enjoy the long island ferry crossing",
    ):
        old(acme, text)
    assert [consolidate(acme) for _ in range(3)] == [(0, 0)] * 3
    assert len(acme.all("/memories", state="active")) == 6


def test_a_text_whose_day_a_summary_would_move_is_not_summarised(acme):
    for text in ALIKE:
        old(acme, f"{text} tomorrow")
    assert consolidate(acme) == (0, 0)


def test_what_is_guarded_used_or_anothers_is_not_summarised(acme):
    spared = [
        {"protected": True},
        {"external_id": "crm-1"},
        {"usage": {"references": 4}},
        {"usage": {"accessed_at": [ago(days=1)]}},
        {"created_at": ago(days=1)},
        {"agent": "another"},
    ]
    for subject, fields in enumerate(spared):
        old(acme, ALIKE[0], subject=subject), old(acme, ALIKE[1], subject=subject, **fields)
    assert consolidate(acme) == (0, 0)


def test_an_ended_conversation_is_summarised_and_stays_within_itself(acme):
    for name in ("over", "going on"):
        for text in ("Compared two tents", "Chose the green one", "Paid by card"):
            old(acme, text, subject=None, conversation=name)
    acme.remember("Still here", conversation="going on")
    assert consolidate(acme) == (1, 3)
    (summary,) = acme.all("/memories", tag="summary")
    assert acme.found("tents", conversation="over") == [summary["id"]]
    assert acme.found("tents") == []


def test_it_runs_weekly_and_only_where_it_is_turned_on(clock, acme, outsider):
    acme.set_policy(consolidate=True)
    for days in (0, 6, 2):
        clock.shift(timedelta(days))
        start_weekly_consolidations()
        run_jobs()
    assert len(acme.events(action="consolidation.started")) == 2
    assert outsider.events(action="consolidation.started") == []
