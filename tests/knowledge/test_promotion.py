PROVEN = {"usage": {"references": 5}}


def decide(customer, memory, decision="approve", status=None):
    return customer.post("/knowledge/decisions", status, memories=[memory["id"]], decision=decision)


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
