import json

CARD = "4111 1111 1111 1111"
PLANTED = {
    "content": f"Pays with {CARD} as EMP-2041",
    "metadata": {"card": CARD},
    "tags": [CARD],
    "entity": CARD,
    "relations": [{"type": "owns", "entity": CARD}],
    "external_id": CARD,
    "speaker": CARD,
    "event": CARD,
    "subject": "ann",
}


def answers(key, memory):
    route = f"/memories/{memory['id']}"
    return {
        "read": key.get(route),
        "list": key.get("/memories"),
        "search": key.search("pays", subject="ann"),
        "action": key.act(memory, "confirm", note=f"Read out {CARD}"),
        "edit": key.patch(route, content=f"Still pays with {CARD}"),
        "versions": key.get(f"{route}/versions"),
        "rollback": key.act(memory, "rollback", version=1),
        "explanation": key.get(f"{route}/explanation"),
    }


def leaks(key, memory):
    return {name for name, answer in answers(key, memory).items() if CARD in json.dumps(answer)}


def test_a_redacting_key_sees_the_number_on_no_route_where_another_sees_it_on_all(acme):
    memory = acme.remember(**PLANTED)
    assert leaks(acme.with_key(redact=True), memory) == set()
    assert len(leaks(acme, memory)) == 8


def test_the_policy_redacts_for_every_key_and_changes_nothing_that_is_stored(acme, outsider):
    acme.set_policy(redact=True, redact_patterns=[r"EMP-\d{4}"])
    memory = acme.remember(**PLANTED)
    assert memory["content"] == "Pays with [redacted:card] as [redacted:pattern]"
    assert outsider.remember(**PLANTED)["content"] == PLANTED["content"]
    acme.set_policy(redact=False)
    assert acme.read(memory).items() >= PLANTED.items()


def test_a_policy_with_a_pattern_that_would_blow_up_is_refused(acme):
    error = acme.patch("/policy", 400, redact_patterns=["(a{300}){300}"])
    assert "repeats too much" in error["detail"]


def test_a_redacting_key_cannot_export(acme):
    key = acme.with_key(["read", "admin"], redact=True)
    assert key.get("/tenant/export", 403)["code"] == "redacting_key"
