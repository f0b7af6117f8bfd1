"""A retry with an Idempotency-Key follows the current access and masking rules."""

import pytest

from tests.api.support import HOST

CARD = "4111 1111 1111 1111"
TEXT = f"My card is {CARD}"
ASKED = {"query": "card", "subject": "u"}
FILTER = {"filters": {"user_id": "u"}}


def tool(name, arguments):
    params = {"name": name, "arguments": arguments}
    return f"{HOST}/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


READS = [
    ("/search", ASKED),
    ("/context", ASKED),
    (f"{HOST}/mem0/v3/memories/search/", {"query": "card", **FILTER}),
    (f"{HOST}/mem0/v3/memories/", FILTER),
    tool("recall", ASKED),
    tool("context", ASKED),
]
WRITES = [
    ("/memories", {"content": TEXT, "metadata": {"card": CARD}}),
    (
        f"{HOST}/mem0/v3/memories/add/",
        {"messages": [{"role": "user", "content": TEXT}], "user_id": "v", "infer": False},
    ),
    tool("remember", {"content": TEXT, "subject": "w"}),
]


def send(customer, requests):
    answers = []
    for number, (path, body) in enumerate(requests):
        scheme = "Token" if "/mem0/" in path else "Bearer"
        headers = {
            "Idempotency-Key": f"key {number}",
            "Accept": "application/json, text/event-stream",
            "Authorization": f"{scheme} {customer.secret}",
        }
        response = customer.request("POST", path, body, headers=headers)
        assert response.status_code < 300, response.content
        answers.append(response.content.decode())
    return answers


@pytest.mark.parametrize("change", ["redact", "quarantine", "discard", "edit"])
def test_a_read_is_repeated_until_a_rule_or_a_memory_changes(acme, change):
    memory = acme.remember(TEXT, subject="u")
    first = send(acme, READS)
    assert all(CARD in answer for answer in first)
    assert send(acme, READS) == first

    if change == "redact":
        acme.set_policy(redact=True)
    elif change == "edit":
        acme.patch(f"/memories/{memory['id']}", content="My card was stolen")
    else:
        acme.act(memory, change)

    second = send(acme, READS)
    assert not any(CARD in answer for answer in second)
    assert send(acme, READS) == second


def test_a_write_is_not_done_again_and_its_answer_is_masked(acme):
    assert all(CARD in answer for answer in send(acme, WRITES))
    acme.set_policy(redact=True)
    for answer in send(acme, WRITES):
        assert CARD not in answer
        assert "My card is [redacted:card]" in answer
    assert acme.events(action="memory.reinforced") == []
