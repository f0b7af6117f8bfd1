from tests.customer import ago


def names(customer, **query):
    return sorted(entity["name"] for entity in customer.all("/entities", **query))


def card(customer, name, subject=None, **query):
    (entity,) = customer.all("/entities", name=name, **({"subject": subject} if subject else {}))
    return customer.get(f"/entities/{entity['id']}", **query)


def test_one_name_makes_a_card_for_each_subject(acme, outsider):
    acme.remember("I work at Mercury", subject="a")
    before = card(acme, "mercury", "a")
    acme.remember("Mercury is my cat", subject="b")
    assert card(acme, "Mercury", "a") == before
    theirs = card(acme, "Mercury", "b")
    assert [fact["content"] for fact in theirs["facts"]] == ["Mercury is my cat"]
    assert [relation["type"] for relation in theirs["relations"]] == ["cat"]
    for stranger in (outsider, acme.with_key(subject="a")):
        stranger.get(f"/entities/{theirs['id']}", 404)
    acme.get(f"/entities/{theirs['id']}", 404, subject="a")


def test_a_card_holds_current_facts_and_reaches_two_hops(acme):
    api = {"entity": "API", "attribute": "runtime"}
    acme.remember("Node twenty", created_at=ago(days=9), **api)
    acme.remember("Deno", **api)
    acme.remember("Needs billing", entity="API", relations=[{"type": "calls", "entity": "billing"}])
    acme.remember("Dana owns billing")
    near, far = card(acme, "api"), card(acme, "api", hops=2)
    assert [(f["attribute"], f["content"]) for f in near["facts"]] == [
        ("calls", "Needs billing"),
        ("runtime", "Deno"),
    ]
    assert [each["name"] for each in near["neighbours"]] == ["billing"]
    assert [(n["name"], n["hops"]) for n in far["neighbours"]] == [("billing", 1), ("Dana", 2)]
    assert not far["truncated"]
    acme.get(f"/entities/{near['id']}", 400, hops=3)


def test_a_hub_is_cut_short_and_says_so(acme):
    for part in range(3):
        relations = [{"type": "has", "entity": f"part {part}-{n}"} for n in range(100)]
        acme.remember(f"Parts, list {part}", entity="engine", relations=relations)
    hub = card(acme, "engine", hops=2)
    assert (len(hub["relations"]), hub["truncated"]) == (200, True)
    assert len({entity["id"] for entity in acme.all("/entities", limit=70)}) == 301


def test_all_that_a_memory_contributed_goes_and_returns_with_it(acme):
    memory = acme.remember("I work at Quillon Labs", subject="ada")
    acme.remember("I live in Porto", subject="ada")
    for action in ("discard", "quarantine", "archive"):
        acme.act(memory, action)
        assert names(acme) == ["Porto", "user"]
        assert "Quillon" not in str(card(acme, "user", hops=2))
        acme.act(memory, "restore")
        assert names(acme) == ["Porto", "Quillon Labs", "user"]
    acme.patch(f"/memories/{memory['id']}", content="I work at Birch")
    assert names(acme) == ["Birch", "Porto", "user"]


def test_search_follows_a_relation_within_the_filters(acme):
    for number in range(12):
        acme.remember(f"Owner{number} owns the area{number} module", tags=["all"])
    bug = acme.remember("The billing service had bug 342", tags=["all", "bugs"])
    owner = acme.remember("Dana maintains the billing service", tags=["all"])
    question = "who owns the module that had bug 342?"
    assert acme.found(question, limit=2) == [bug["id"], owner["id"]]
    assert acme.found(question, tags=["bugs"]) == [bug["id"]]
    assert owner["id"] not in acme.found("bug 342")


def test_a_key_that_redacts_gets_no_secret_from_any_view(acme):
    secret = "Zq4471x"
    acme.remember(f"My password is {secret}", subject="ada")
    acme.remember("My password is Ab9000y", subject="ada")
    vault = {"entity": "vault", "relations": [{"type": "opens with", "entity": secret}]}
    acme.remember(f"The vault's password is {secret}", subject="ada", **vault)

    def views(reader):
        cards = [reader.get(f"/entities/{e['id']}", hops=2) for e in reader.all("/entities")]
        context = reader.post("/context", subject="ada", query="password")
        flagged = reader.search("password", subject="ada")["conflicts"]
        lists = [reader.all("/conflicts"), reader.all("/entities")]
        return map(str, [cards, context, flagged, *lists])

    assert all(secret in view for view in views(acme))
    assert [view for view in views(acme.with_key(redact=True)) if secret in view] == []
