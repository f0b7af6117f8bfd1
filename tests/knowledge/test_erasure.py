from memgov.ingest.repair.flags import raise_flags
from memgov.knowledge.models import Conflict, Consultation, Fact, Promotion
from memgov.knowledge.repair.models import Flag
from tests.compliance.support import erase, exported, follow, receipt
from tests.customer import ago, run_jobs

STORES = {"facts": Fact, "conflicts": Conflict, "promotions": Promotion, "flags": Flag}


def plant(customer, subject):
    for employer in ("Quillon Labs", "Birch"):
        memory = customer.remember(f"I work at {employer}", subject=subject)
    for _ in range(3):
        recall = customer.search("Birch", subject=subject)["recall_id"]
        customer.post("/feedback", recall_id=recall, wrong=[memory["id"]])
    raise_flags(customer.tenant)
    proven = customer.remember("Wants PDF invoices", subject=subject, usage={"references": 9})
    customer.post("/knowledge/decisions", memories=[proven["id"]], decision="approve")


def counts(customer):
    with customer.scope():
        return {name: model.objects.count() for name, model in STORES.items()}


def test_a_subjects_rows_are_exported_then_erased_and_anothers_stay(acme):
    plant(acme, "bo")
    before = counts(acme)
    plant(acme, "ada")
    record = exported(acme, "ada")[0]["subject_record"]
    assert all(before.values())
    assert {name: len(record[name]) for name in STORES} == before

    erasure = acme.post("/erasures", 202, subject="ada")
    for view in ("/entities", "/conflicts", "/knowledge"):
        assert {each["subject"] for each in acme.all(view)} == {"bo"}
    signed_receipt = receipt(acme, follow(acme, erasure))
    assert counts(acme) == before
    assert all(name in str(signed_receipt) for name in STORES)


def test_a_name_goes_with_the_only_memory_that_has_it(acme, settings):
    settings.MEMGOV_LLM_URL, settings.MEMGOV_LLM_MODEL = "unreachable:", "never asked"
    acme.remember("I live in Porto", subject="ada")
    acme.set_policy(use_language_model=True)
    memory = acme.remember("I work at Quillon Labs", subject="ada")
    with acme.scope():
        assert Consultation.objects.count() == 1
    acme.call("DELETE", f"/memories/{memory['id']}")
    with acme.scope():
        assert not Consultation.objects.exists()
    cards = [acme.get(f"/entities/{entity['id']}", hops=2) for entity in acme.all("/entities")]
    context = acme.post("/context", subject="ada", query="Quillon Labs")
    assert "Quillon" not in str([cards, context, exported(acme, "ada")])


def test_erasing_a_source_erases_its_summary(acme):
    for text in ("Compared two tents", "Chose the green one", "Paid by card"):
        source = acme.remember(text, conversation="c", ttl_class="general", created_at=ago(days=60))
    acme.post("/consolidations")
    run_jobs()
    (summary,) = acme.all("/memories", tag="summary")
    erase(acme, memories=[source["id"]])
    acme.read(summary, 404)
    assert len(acme.all("/memories", state="archived")) == 2
