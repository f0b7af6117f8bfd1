from tests.customer import ago, run_jobs


def carry_over(customer, count, prefix, *, age, accessed=(), **fields):
    """Write memories that are `age` days old, with accesses `accessed` days ago."""
    usage = {"accessed_at": [ago(days=days) for days in accessed]}
    fields = {"ttl_class": "general", "created_at": ago(days=age), "usage": usage, **fields}
    return customer.remember_many(count, prefix, **fields)


def finished(customer, path, started):
    run_jobs()
    study = customer.get(f"{path}/{started['id']}")
    assert study["state"] == "done", study
    return study


def simulate(customer, max_memories=None, **changes):
    quota = {"max_memories": max_memories} if max_memories else {}
    started = customer.post("/policy/simulate", 202, policy=changes, **quota)
    return finished(customer, "/simulations", started)


def outcomes(simulation):
    return {outcome["name"]: outcome for outcome in simulation["replay"]["policies"]}


def tune(customer):
    return finished(customer, "/tunings", customer.post("/tunings", 202))


def popular_but_unimportant(customer):
    """Write a history in which frequency predicts need better than importance."""
    often = [50, 49, 48, 47, 46, 20, 19, 18, 17, 9, 8, 7, 6, 5, 4] * 3
    carry_over(
        customer,
        30,
        "popular",
        age=60,
        importance=0.1,
        accessed=often,
    )
    carry_over(customer, 40, "idle", age=60, importance=0.55)
    carry_over(customer, 20, "late", age=30, importance=0.55)
