from datetime import timedelta

import pytest

from tests.console.support import Member
from tests.customer import ago


@pytest.fixture
def queue(clock, acme):
    """Thirty memories wait for review."""
    acme.remember_many(90, importance=0.8, ttl_class="general", created_at=ago(days=30))
    acme.sweep()
    return acme.all("/queue")


@pytest.fixture
def reviewer(queue, acme):
    return Member(acme, "reviewer")


def memory_of(item):
    return {"id": item["memory"]}


def waiting(acme):
    return {item["memory"] for item in acme.all("/queue")}


@pytest.mark.parametrize("decision", ["approve", "keep", "protect", "archive"])
def test_a_decision_is_carried_out_and_can_be_undone(queue, acme, reviewer, decision):
    item, before = queue[0], waiting(acme)
    page = reviewer.post("review", action=decision, id=item["id"])
    assert waiting(acme) == before - {item["memory"]}

    reviewer.post("review-undo", items=",".join(page.context["just_decided"]))
    memory = acme.read(memory_of(item))
    assert waiting(acme) == before
    assert (memory["state"], memory["reason"], memory["protected"]) == ("queued", "quota", False)
    assert memory["id"] in acme.found(memory["content"])
    assert (acme.all("/backups"), acme.tenant.memory_count) == ([], 90)
    again = acme.all("/queue", memory=item["memory"])[0]
    assert "Approved: 1." in reviewer.post("review", action="approve", id=again["id"]).text


def test_what_was_edited_or_used_since_a_decision_is_not_undone(clock, queue, acme, reviewer):
    edited, used = queue[:2]
    ids = [edited["id"], used["id"]]
    reviewer.post("review", action="keep", id=ids)
    clock.shift(timedelta(minutes=1))
    acme.patch(f"/memories/{edited['memory']}", tags=["new"])
    recall = acme.search(acme.read(memory_of(used))["content"])["recall_id"]
    acme.post("/feedback", recall_id=recall, used=[used["memory"]])
    assert "Left unchanged: 2." in reviewer.post("review-decided", action="undo", id=ids).text
    assert len(waiting(acme)) == 28


def test_a_stale_item_is_reported(queue, acme, reviewer):
    acme.patch(f"/memories/{queue[0]['memory']}", protected=True)
    page = reviewer.post("review", action="approve", id=[item["id"] for item in queue[:3]]).text
    assert "Approved: 2." in page
    assert "Left unchanged: 1. It was used, edited, protected" in page


def test_deciding_on_all_takes_none_that_was_queued_after_the_page_was_shown(
    clock, queue, acme, reviewer
):
    shown_at = reviewer.get("review").context["shown_at"]
    clock.shift(timedelta(minutes=1))
    acme.remember_many(4, "later", importance=0.8, ttl_class="general", created_at=ago(days=30))
    acme.sweep()
    too_few = reviewer.post("review", action="approve", all=29, shown_at=shown_at)
    assert "The list has changed" in too_few.text
    reviewer.post("review", action="approve", all=30, shown_at=shown_at)
    assert len(waiting(acme)) == 4
    assert not waiting(acme) & {item["memory"] for item in queue}


def test_a_second_approver_is_another_person_and_a_first_approval_can_be_withdrawn(
    queue, acme, reviewer, admin
):
    acme.set_policy(second_approver=True)
    approve = {"action": "approve", "id": queue[0]["id"]}
    assert "1 of 2 approvals" in reviewer.post("review", **approve).text
    assert "must come from another person" in reviewer.post("review", **approve).text
    assert "Left unchanged" in admin.post("review-undo", items=queue[0]["id"]).text
    reviewer.post("review-undo", items=queue[0]["id"])
    assert "Waiting for a second approver: 1." in admin.post("review", **approve).text
    reviewer.post("review", **approve)
    acme.read(memory_of(queue[0]), status=404)


def test_items_are_assigned_and_filtered_by_assignee(queue, reviewer, admin):
    admin.post("review", action="assign", id=queue[0]["id"], reviewer=reviewer.user.email)
    assert [row["Id"] for row in reviewer.csv("review", assigned="me")] == [queue[0]["memory"]]
    assert len(reviewer.csv("review", assigned="nobody")) == 29


def test_a_class_is_changed_with_a_note_that_shows_in_the_history(queue, acme, reviewer):
    fields = {"ttl_class": "preference", "note": "Asked for it twice"}
    reviewer.post("review", action="reclassify", id=queue[0]["id"], **fields)
    assert acme.read(memory_of(queue[0]))["ttl_class"] == "preference"
    assert "Asked for it twice" in reviewer.text("memory", queue[0]["memory"])


def test_a_change_of_class_is_undone_with_its_time_to_live(queue, acme, reviewer):
    page = reviewer.post("review", action="reclassify", id=queue[0]["id"], ttl_class="task")
    assert acme.read(memory_of(queue[0]))["expires_at"]
    reviewer.post("review-undo", items=",".join(page.context["just_decided"]))
    memory = acme.read(memory_of(queue[0]))
    assert (memory["state"], memory["ttl_class"], memory["expires_at"]) == (
        "queued",
        "general",
        None,
    )


def test_the_overview_counts_the_queue_as_it_is_now(queue, reviewer):
    reviewer.post("review", action="keep", id=queue[0]["id"])
    assert "Memories in the review queue: 29." in reviewer.text("overview")


def test_undo_takes_back_one_decision_after_another_whatever_came_between(queue, acme, reviewer):
    for item in (queue[0], queue[1], queue[1]):
        reviewer.post("review", action="approve", id=item["id"])
    reviewer.get("memory", queue[2]["memory"])
    reviewer.get("review")
    for count in (29, 30):
        reviewer.post("review-undo")
        assert len(waiting(acme)) == count
    assert "There is no decision to undo." in reviewer.post("review-undo").text
