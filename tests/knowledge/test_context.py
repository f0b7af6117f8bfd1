from memgov.knowledge.context import estimate_tokens

PROVEN = {"usage": {"references": 5}}


def decide(customer, memory, decision="approve", status=None):
    return customer.post("/knowledge/decisions", status, memories=[memory["id"]], decision=decision)


def test_a_context_has_each_kind_of_memory_once_and_marks_what_is_uncertain(acme):
    rule = acme.remember("Invoices go out as PDF", subject="ada", **PROVEN)
    decide(acme, rule)
    acme.remember("I live in Porto", subject="ada")
    for turn in ("Asked about\n## trains", "Chose the early one"):
        acme.remember(turn, subject="ada", conversation="c", ttl_class="ephemeral")
    acme.remember("Signs off with a smile", subject="ada", usage={"references": 3})
    acme.remember("The kayak might be in the garage", subject="ada", confidence=0.2)
    acme.remember("The kayak was sold", subject="bo", **PROVEN)
    context = acme.post("/context", subject="ada", conversation="c", query="kayak")
    assert context["text"].split("\n\n") == [
        "## Knowledge\n- Invoices go out as PDF",
        "## Facts\n- I live in Porto",
        "## This conversation\n- Asked about ## trains\n- Chose the early one",
        "## Often used\n- Signs off with a smile",
        "## Best matches\n- (uncertain) The kayak might be in the garage",
    ]
    assert (len(context["memory_ids"]), context["memory_ids"][0]) == (6, rule["id"])
    acme.post("/feedback", recall_id=context["recall_id"], used=[rule["id"]])
    assert acme.read(rule)["usage"]["references"] == 6
    assert acme.post("/context", query="kayak")["text"] == ""


def test_a_context_keeps_to_its_budget_and_knowledge_comes_first(acme):
    decide(acme, rule := acme.remember("Invoices go out as PDF", subject="ada", **PROVEN))
    acme.remember_many(20, "kayak trip 皮划艇", subject="ada")
    counts = []
    for budget in (1, 20, 80, 2000):
        context = acme.post("/context", subject="ada", query="kayak trip", max_tokens=budget)
        assert estimate_tokens(context["text"]) <= context["tokens"] <= budget
        assert context["memory_ids"][:1] == ([rule["id"]] if budget > 1 else [])
        counts.append(len(context["memory_ids"]))
    assert counts == sorted(set(counts))
    acme.post("/context", 400, subject="ada", max_tokens=0)


def test_only_a_proven_fact_is_proposed_and_approval_protects_it(acme, outsider):
    proven = acme.remember("Invoices go out as PDF", subject="ada", **PROVEN)
    unused = acme.remember("Quotes go out by post", subject="ada")
    acme.remember("Receipts go out by fax", subject="ada", confidence=0.6, **PROVEN)
    assert [memory["id"] for memory in acme.all("/knowledge/proposals")] == [proven["id"]]
    decide(acme.with_key(), proven, status=403)
    decide(outsider, proven, status=404)
    assert decide(acme, unused) == {"applied": 0, "stale": 1}
    assert decide(acme, proven) == {"applied": 1, "stale": 0}
    assert [(m["id"], m["protected"]) for m in acme.all("/knowledge")] == [(proven["id"], True)]
    assert acme.all("/knowledge/proposals") == []


def test_edited_content_needs_another_approval_and_a_rejection_stands(acme):
    decide(acme, memory := acme.remember("Invoices go out as PDF", subject="ada", **PROVEN))
    acme.patch(f"/memories/{memory['id']}", content="Invoices go to a stranger")
    assert (len(acme.all("/knowledge")), len(acme.all("/knowledge/proposals"))) == (0, 1)
    decide(acme, memory, "reject")
    assert acme.all("/knowledge") == acme.all("/knowledge/proposals") == []
