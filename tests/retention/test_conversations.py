from datetime import timedelta

from memgov.retention.tasks import end_all_idle_conversations


def say(customer, content, importance=0.1, **fields):
    fields = {"conversation": "chat", "subject": "u", "ttl_class": "ephemeral", **fields}
    return customer.remember(content, importance=importance, **fields)


def backed_up(customer):
    return {backup["memory"]: backup["approved_by"] for backup in customer.all("/backups")}


def test_an_ephemeral_memory_needs_a_conversation(acme):
    assert "conversation" in acme.remember("x", 400, ttl_class="ephemeral")["errors"]


def test_the_oldest_leave_a_full_buffer_kept_if_important_and_else_backed_up(acme):
    acme.set_policy(buffer_size=2)
    chatter, weighty = say(acme, "one"), say(acme, "two", importance=0.6)
    elsewhere = say(acme, "one", conversation="other")
    say(acme, "three")
    say(acme, "four")

    assert backed_up(acme) == {chatter["id"]: "rule:conversation"}
    kept = acme.read(weighty)
    assert (kept["ttl_class"], kept["expires_at"]) == ("general", None)
    assert acme.read(elsewhere)["ttl_class"] == "ephemeral"


def test_a_batch_larger_than_the_buffer_answers_for_each_of_its_memories(acme):
    acme.set_policy(buffer_size=2)
    written = acme.remember_many(3, conversation="c", ttl_class="ephemeral", importance=0)
    assert [memory["state"] for memory in written] == ["deleted", "active", "active"]


def test_ending_a_conversation_empties_its_buffer_without_review(acme):
    chatter, guarded = say(acme, "small talk"), say(acme, "pinned", protected=True)
    preference = say(acme, "Likes tea", ttl_class="preference")

    assert acme.post("/conversations/chat/end") == {"kept": 1, "deleted": 1}

    assert set(backed_up(acme)) == {chatter["id"]}
    assert acme.read(guarded)["ttl_class"] == "general"
    assert acme.read(preference)["ttl_class"] == "preference"
    assert acme.post("/conversations/chat/end") == {"kept": 0, "deleted": 0}
    assert acme.post("/conversations/unheard-of/end") == {"kept": 0, "deleted": 0}


def test_a_conversation_ends_a_day_after_its_last_write(clock, acme):
    first = say(acme, "first")
    clock.shift(timedelta(hours=23))
    say(acme, "second")
    clock.shift(timedelta(hours=23))
    end_all_idle_conversations()
    assert acme.read(first)["state"] == "active"

    clock.shift(timedelta(hours=1))
    end_all_idle_conversations()

    assert len(backed_up(acme)) == 2


def test_a_restored_ephemeral_memory_is_not_pushed_out_again(clock, acme):
    memory = say(acme, "the table is booked")
    acme.post("/conversations/chat/end")
    assert acme.act(memory, "restore")["ttl_class"] == "general"
    clock.shift(timedelta(days=2))
    end_all_idle_conversations()
    assert acme.found("table booked", subject="u") == [memory["id"]]


def test_a_memory_without_a_subject_is_found_only_within_its_conversation(acme):
    memory = say(acme, "the parcel is at the depot", subject=None)
    assert acme.found("parcel depot") == acme.found("parcel depot", conversation="other") == []
    assert acme.found("parcel depot", conversation="chat") == [memory["id"]]


def test_a_bound_key_ends_only_its_own_part(acme):
    mine, _ = say(acme, "mine", subject="a"), say(acme, "theirs", subject="b")
    acme.with_key(subject="a").post("/conversations/chat/end")
    assert set(backed_up(acme)) == {mine["id"]}
