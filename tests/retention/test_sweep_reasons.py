"""A rule deletes only what could be rated, and only for a reason that still holds."""

from datetime import timedelta

import pytest

from memgov.retention.models import Stage, Sweep
from memgov.retention.sweep.runner import sweep_step
from memgov.retention.tasks import end_all_idle_conversations
from memgov.text.analysis import Analysis
from tests.customer import ago, run_jobs

# A short answer, whose question may matter.
UNSURE = "only at night"
CHATTER = "ok thanks, see you"


def old(customer, content, **fields):
    return customer.remember(content, **{"created_at": ago(days=60), **fields})


def fill(customer, count, importance=0.7):
    return customer.remember_many(count, importance=importance, created_at=ago(days=60))


def explain(customer, memory):
    return customer.get(f"/memories/{memory['id']}/explanation")


def state(customer, memory):
    return explain(customer, memory)["state"]


@pytest.mark.parametrize(
    "text",
    [
        UNSURE,
        "Sono allergico alle noci",
        # Languages that the encoder was not trained on.
        "Nina mzio wa karanga",
        "May diabetes ako at umiinom ng gamot araw-araw",
        "எனக்கு வேர்க்கடலை ஒவ்வாமை உள்ளது",
        "No puedo comer nueces",
        "Ich bin also in Behandlung",
        "Ik ben allergisch voor noten",
        "Saya alergi kacang",
        "I miei figli hanno il diabete",
        "Diabetiker",
        "Insulina: +10",
        "dosis = 10 ml por noche",
        "У меня диабет",
        "ナッツアレルギーがあります",
        "我對花生過敏",
        "Thanks for all the help with that. No puedo comer nueces",
        "好的 sono allergico alle noci",
    ],
)
def test_the_rater_is_never_sure_that_these_may_go(text):
    assert not Analysis(text).is_sure


@pytest.mark.parametrize(
    "text",
    [
        CHATTER,
        "lol",
        "We had pasta for dinner",
        "Ana: Nice weather today",
        "今天天气不错",
        "hoy está lloviendo",
    ],
)
def test_the_rater_is_sure_of_trivia(text):
    assert Analysis(text).is_sure


@pytest.mark.parametrize("policy", [{}, {"review_timeout_days": 0}])
def test_unsure_text_waits_for_a_person_while_rated_chatter_goes(acme, policy):
    acme.set_policy(**policy)
    unread, chatter = old(acme, UNSURE), old(acme, CHATTER)
    given = old(acme, "Grazie mille, a presto", importance=0.1)
    fill(acme, 82)
    assert acme.sweep(dry_run=True)["counts"]["deleted"] == 24

    assert acme.sweep()["counts"]["deleted"] == 24

    assert [state(acme, m) for m in (unread, chatter, given)] == ["queued", "deleted", "deleted"]
    (item,) = acme.all("/queue")
    acme.post("/queue/decisions", items=[item["id"]], decision="approve")
    assert state(acme, unread) == "deleted"


def test_unsure_text_is_archived_when_the_quota_is_urgent(acme):
    acme.remember_many(96, UNSURE, created_at=ago(days=60))
    counts = acme.sweep()["counts"]
    assert (counts["archived"], counts["deleted"]) == (36, 0)


def test_expired_unsure_text_waits_for_a_person_and_says_so(clock, acme):
    acme.set_policy(review_timeout_days=1)
    memory = old(acme, UNSURE, ttl_class="task")
    for _ in range(3):
        acme.sweep()
        clock.shift(timedelta(days=30))
    assert (state(acme, memory), explain(acme, memory)["next"]["step"]) == ("queued", "review")


def test_an_edit_decides_again_whether_the_rating_can_be_trusted(clock, acme):
    reworded, judged = old(acme, CHATTER), old(acme, UNSURE)
    acme.patch(f"/memories/{reworded['id']}", content="but never raw")
    acme.patch(f"/memories/{judged['id']}", importance=judged["importance"])
    fill(acme, 83)
    clock.shift(timedelta(days=8))
    acme.sweep()
    assert (state(acme, reworded), state(acme, judged)) == ("queued", "deleted")


def test_an_expiry_restarts_only_in_the_ways_that_its_forecast_names(clock, acme):
    used, confirmed = acme.remember_many(2, ttl_class="task", created_at=ago(days=29))

    def use():
        recall = acme.post("/search", query=used["content"])
        acme.post("/feedback", recall_id=recall["recall_id"], used=[used["id"]])

    forecast = explain(acme, used)["next"]
    assert "Confirming it, or using it after that," in forecast["detail"]
    use()
    acme.post(f"/memories/{confirmed['id']}/confirm")
    assert explain(acme, used)["next"] == forecast
    clock.shift(timedelta(days=2))
    assert (state(acme, used), state(acme, confirmed)) == ("demoted", "active")
    use()
    assert state(acme, used) == "active"


def test_unsure_text_that_leaves_a_buffer_is_not_deleted(clock, acme):
    fields = {"conversation": "c", "subject": "u", "ttl_class": "ephemeral"}
    unread, chatter = acme.remember(UNSURE, **fields), acme.remember(CHATTER, **fields)
    assert [explain(acme, m)["next"]["step"] for m in (unread, chatter)] == ["demote", "delete"]
    for _ in range(3):
        clock.shift(timedelta(days=22))
        end_all_idle_conversations()
        acme.sweep()
    (item,) = acme.all("/queue")
    acme.post("/queue/decisions", items=[item["id"]], decision="keep")
    kept = acme.read(unread)
    assert (kept["state"], kept["ttl_class"], kept["expires_at"]) == ("active", "general", None)
    acme.read(chatter, 404)


@pytest.mark.parametrize("action", ["edit", "rollback"])
def test_new_content_gets_a_grace_period(clock, acme, action):
    memory = old(acme, "first words", importance=0)
    acme.patch(f"/memories/{memory['id']}", content="second words")
    if action == "rollback":
        clock.shift(timedelta(days=30))
        acme.act(memory, "rollback", version=1)
    fill(acme, 84)
    acme.sweep()
    assert state(acme, memory) == "active"

    clock.shift(timedelta(days=8))
    acme.remember_many(25, "more", importance=0.7)
    acme.sweep()
    assert state(acme, memory) == "deleted"


def test_the_queue_is_released_when_usage_is_within_the_quota_again(clock, acme):
    acme.set_policy(review_timeout_days=1)
    memories = fill(acme, 85, importance=0.8)
    acme.sweep()
    queued = acme.all("/memories", state="queued")
    assert len(queued) == 25
    for memory in [m for m in memories if m["id"] not in {q["id"] for q in queued}][:40]:
        acme.act(memory, "discard")
    assert explain(acme, queued[0])["next"]["step"] == "reprieve"
    clock.shift(timedelta(days=2))

    sweep = acme.sweep()

    assert (sweep["counts"]["deleted"], acme.all("/queue")) == (0, [])
    assert {change["outcome"] for change in acme.all(f"/sweeps/{sweep['id']}/plan")} == {"active"}
    assert acme.get("/usage")["by_state"]["active"] == 45


def test_only_as_many_stay_queued_as_the_quota_needs_and_they_keep_their_items(clock, acme):
    fill(acme, 90, importance=0.8)
    acme.sweep()
    before = {item["id"] for item in acme.all("/queue")}
    for memory in acme.all("/memories", state="active")[:5]:
        acme.act(memory, "discard")
    assert acme.sweep()["counts"]["queued"] == 0
    after = {item["id"] for item in acme.all("/queue")}
    assert (len(before), len(after), after < before) == (30, 25, True)


def test_a_longer_time_to_live_brings_back_what_had_expired(clock, acme):
    memory = old(acme, "Waiting on the plumber", ttl_class="task", importance=0.1)
    acme.sweep()
    acme.set_policy(task_ttl_days=365)
    clock.shift(timedelta(days=22))
    acme.sweep()
    assert state(acme, memory) == "active"


def test_a_sweep_that_resumes_late_plans_again(clock, acme):
    memories = fill(acme, 85, importance=0.1)
    started = acme.post("/sweeps", 202)
    with acme.scope():
        sweep_step(Sweep.objects.get(pk=started["id"]).job)
        assert Sweep.objects.get(pk=started["id"]).stage == Stage.APPLY
    for memory in memories[-10:]:
        acme.act(memory, "discard")
    clock.shift(timedelta(hours=2))
    run_jobs()
    assert acme.get("/usage")["memories"] == 75


def test_being_ignored_lowers_a_memory_and_never_deletes_it(clock, acme):
    memory = acme.remember("The boiler is in the loft", importance=0.3)
    for _ in range(5):
        acme.post("/feedback", recall_id=acme.search("boiler")["recall_id"])
    for _ in range(3):
        clock.shift(timedelta(days=30))
        acme.sweep()
    assert (state(acme, memory), explain(acme, memory)["next"]["step"]) == ("demoted", "compete")


@pytest.mark.parametrize("others", [0, 85])
def test_a_sweep_archives_what_is_superseded(clock, acme, others):
    acme.set_policy(review_timeout_days=0)
    earlier = old(acme, "I work at Alder", subject="u", importance=0.1)
    acme.remember("I work at Birch", subject="u")
    if others:
        fill(acme, others)
    assert explain(acme, earlier)["next"]["step"] == "archive"
    for _ in range(3):
        acme.sweep()
        clock.shift(timedelta(days=100))
    kept = acme.read(earlier)
    assert (kept["state"], kept["reason"]) == ("archived", "superseded")
    history = acme.found("Alder", subject="u", include_archived=True, include_superseded=True)
    assert earlier["id"] in history


def test_the_queue_stays_while_the_target_is_not_reached(acme):
    fill(acme, 75, importance=0.8)
    acme.remember_many(10, "chatter", importance=0.1, created_at=ago(days=60))
    assert acme.sweep()["usage_after"] == 75
    queue = acme.all("/queue")
    acme.sweep()
    assert [item["id"] for item in acme.all("/queue")] == [item["id"] for item in queue] != []
    assert explain(acme, acme.all("/memories", state="queued")[0])["next"]["step"] == "review"
