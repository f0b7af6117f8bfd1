"""Every entry point enforces the same rules. The Python client and LangGraph store use /api/v1."""

import json

import pytest

from tenants.models import Tenant
from tests.api.support import HOST, Mcp
from tests.customer import Customer, ago, run_jobs

TEXT = "I am allergic to peanuts"
CARD = "4111111111111111"


def tool(customer, name, **arguments):
    return Mcp(customer).ask("tools/call", {"name": name, "arguments": arguments})


def mem0(customer, route, **body):
    return customer.request("POST", f"{HOST}/mem0/v3/memories/{route}", body)


def as_messages(text):
    return [{"role": "user", "content": text}]


WRITES = {
    "single": lambda c, text, who: c.request(
        "POST", "/memories", {"content": text, "subject": who}
    ),
    "batch": lambda c, text, who: c.request(
        "POST", "/memories/batch", {"memories": [{"content": text, "subject": who}]}
    ),
    "mem0": lambda c, text, who: mem0(
        c, "add/", messages=as_messages(text), user_id=who, infer=False
    ),
    "mem0, inferred": lambda c, text, who: mem0(c, "add/", messages=as_messages(text), user_id=who),
    "mcp": lambda c, text, who: tool(c, "remember", content=text, subject=who),
}
READS = {
    "search": lambda c, who: c.request("POST", "/search", {"query": "peanuts", "subject": who}),
    "mem0 search": lambda c, who: mem0(c, "search/", query="peanuts", filters={"user_id": who}),
    "mem0 wide search": lambda c, who: mem0(
        c, "search/", query="peanuts", filters={"user_id": "*"}
    ),
    "mem0 list": lambda c, who: mem0(c, "", filters={"user_id": who}),
    "mcp recall": lambda c, who: tool(c, "recall", query="peanuts", subject=who),
    "mcp context": lambda c, who: tool(c, "context", query="peanuts", subject=who),
    "mcp context, no query": lambda c, who: tool(c, "context", subject=who),
    "mcp list": lambda c, who: tool(c, "list", subject=who),
}


def code_of(response):
    """Return the error code of a response from any entry point."""
    body = response.json()
    if body.get("result", {}).get("isError"):
        return body["result"]["content"][0]["text"].partition(":")[0]
    return body.get("code")


def write_everywhere(customer, text=TEXT, who="ann"):
    return {code_of(write(customer, text, who)) for write in WRITES.values()}


def entry_points_that_show(customer, text, who="ann"):
    return {name for name, read in READS.items() if text in read(customer, who).content.decode()}


def test_the_same_text_by_every_entry_point_is_one_memory_in_one_quota_and_one_trail(outsider):
    small = Customer.create("small", max_memories=1)
    assert write_everywhere(small) == {None}
    (memory,) = small.all("/memories")
    repeats = small.events(action="memory.reinforced", memory=memory["id"])
    assert len(repeats) == len(WRITES) - 1
    assert all(event.actor.startswith("key:") for event in repeats)
    assert write_everywhere(small, "I am allergic to shellfish") == {"quota_exceeded"}
    assert entry_points_that_show(small, TEXT) == set(READS)
    assert entry_points_that_show(outsider, TEXT) == set()


def test_scopes_and_bindings_hold_at_every_entry_point(acme):
    memory = acme.remember(TEXT, subject="ann", agent="nurse")
    assert write_everywhere(acme.with_key(["read"])) == {"missing_scope"}
    assert write_everywhere(acme.with_key(subject="bob")) == {"forbidden"}
    every = ["read", "write", "erase"]
    strangers = [acme.with_key(every, subject="bob"), acme.with_key(every, agent="sales")]
    for customer in (acme.with_key(["write"]), *strangers):
        assert entry_points_that_show(customer, TEXT) == set()
    for customer in (acme.with_key(), *strangers):
        for route in (f"v1/memories/{memory['id']}/", "v1/memories/?user_id=*", "v1/batch/"):
            body = {"memories": [{"memory_id": memory["id"]}]}
            assert customer.request("DELETE", f"{HOST}/mem0/{route}", body).status_code < 500
    for customer in strangers:
        assert customer.request("GET", f"{HOST}/mem0/v1/entities/").json()["results"] == []
    assert acme.read(memory)["state"] == "active"


def test_every_entry_point_masks_for_a_redacting_key(acme):
    memory = acme.remember(f"{TEXT}, and I pay with {CARD}", subject="ann")
    masked = acme.with_key(redact=True)
    assert entry_points_that_show(masked, TEXT) == set(READS)
    assert entry_points_that_show(masked, CARD) == set()
    answers = [write(masked, memory["content"], "ann") for write in WRITES.values()]
    for route in ("", "history/"):
        answers.append(masked.request("GET", f"{HOST}/mem0/v1/memories/{memory['id']}/{route}"))
    assert {code_of(each) for each in answers[:-1]} == {None}
    assert CARD not in json.dumps([each.json() for each in answers])


def test_quarantine_restriction_and_erasure_hold_at_every_entry_point(acme):
    memory = acme.remember(TEXT, subject="ann")
    acme.act(memory, "quarantine")
    assert entry_points_that_show(acme, TEXT) == set()
    acme.act(memory, "restore")

    acme.patch("/subjects/ann", restricted=True)
    assert (entry_points_that_show(acme, TEXT), write_everywhere(acme)) == (set(), {"restricted"})
    acme.patch("/subjects/ann", restricted=False)
    assert entry_points_that_show(acme, TEXT) == set(READS)

    acme.post("/erasures", subject="ann")
    assert entry_points_that_show(acme, TEXT) == set()
    run_jobs()
    for infer in (True, False):
        late = mem0(
            acme,
            "add/",
            messages=as_messages(TEXT),
            user_id="ann",
            infer=infer,
            timestamp=ago(days=1),
        )
        assert code_of(late) == "erased"


def test_all_entry_points_share_one_rate_limit(acme):
    slow = acme.with_key(requests_per_minute=len(WRITES))
    assert write_everywhere(slow) == {None}
    for write in WRITES.values():
        response = write(slow, TEXT, "ann")
        assert (response.status_code, int(response["Retry-After"]) > 0) == (429, True)


@pytest.mark.parametrize("status", [Tenant.Status.SUSPENDED, Tenant.Status.CLOSING])
def test_every_entry_point_refuses_an_inactive_tenant(acme, status):
    Tenant.objects.filter(slug="acme").update(status=status)
    assert write_everywhere(acme) == {f"tenant_{status}"}
