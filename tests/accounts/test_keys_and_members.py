import io
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest
from django.contrib.auth import authenticate
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from memgov.accounts.members import create_user, remove_member, set_role
from memgov.accounts.tenants import set_suspended
from memgov.core.errors import ConflictError, ForbiddenError
from tenants.actors import Actor
from tenants.models import Tenant
from tests.customer import Customer, ahead
from tests.operations.local.support import eventually


def create_tenant(*arguments):
    output = io.StringIO()
    call_command("create_tenant", *arguments, "--json", stdout=output)
    return json.loads(output.getvalue())


def test_create_tenant_gives_a_working_key_and_sign_in(clean_database):
    made = create_tenant("north", "--max-memories", "12", "--admin", "Ada@Example.com")
    assert Customer(made["tenant"], made["api_key"]).get("/usage")["max_memories"] == 12
    user = authenticate(username="ada@example.com", password=made["password"])
    assert user.has_perm("close_tenant", Tenant.objects.get(slug="north"))


def test_create_tenant_takes_an_admin_who_is_being_created(clean_database, superuser_connection):
    def in_thread():
        with closing(connection):
            return create_tenant("north", "--admin", "ada@example.com")

    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND locktype = 'transactionid'"
    with ThreadPoolExecutor() as pool, transaction.atomic():
        user = create_user("ada@example.com", "her own password")
        made = pool.submit(in_thread)
        eventually(lambda: superuser_connection.execute(waiting).rowcount or made.done())
    assert made.result().keys() == {"tenant", "api_key"}
    assert user.has_perm("close_tenant", Tenant.objects.get(slug="north"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["acme"], "exists already"),
        (["two words"], "slug"),
        (["fine", "--admin", "no-address"], "email"),
        (["fine", "--max-memories", "0"], "1 or more"),
    ],
)
def test_create_tenant_rejects_invalid_input_and_creates_nothing(acme, arguments, cause):
    with pytest.raises(CommandError, match=cause):
        create_tenant(*arguments)
    assert Tenant.objects.count() == 2


def test_a_key_works_until_it_expires_or_is_revoked(clock, acme, outsider):
    made = [
        acme.post("/keys", 201, name="k", scopes=["read"], expires_at=ahead(days=d)) for d in (1, 9)
    ]
    short, long = (Customer("acme", key["api_key"]) for key in made)
    short.get("/usage")
    clock.shift(timedelta(days=1))
    short.get("/usage", 401)
    outsider.post(f"/keys/{made[1]['id']}/revoke", 404)
    long.get("/usage")
    acme.post(f"/keys/{made[1]['id']}/revoke")
    long.get("/usage", 401)
    assert all("api_key" not in key for key in acme.all("/keys"))


def test_a_key_cannot_grant_more_scopes_and_a_bound_key_cannot_be_admin(acme):
    acme.with_key(["admin"]).post("/keys", 403, name="k", scopes=["erase"])
    acme.post("/keys", 400, name="k", scopes=["admin"], subject="u")


def test_a_key_bound_to_a_subject_cannot_access_another(acme):
    theirs, shared = acme.remember("theirs", subject="b"), acme.remember("for everyone")
    bound = acme.with_key(subject="a")

    mine = bound.remember("mine")

    assert mine["subject"] == "a"
    assert {memory["id"] for memory in bound.all("/memories")} == {mine["id"], shared["id"]}
    bound.read(theirs, 404)
    bound.remember("planted", 403, subject="b")
    bound.remember("derived", 400, derived_from=[theirs["id"]])
    bound.patch(f"/memories/{shared['id']}", 403, content="changed")
    bound.act(shared, "discard", 403)
    bound.post("/search", 403, query="theirs", subject="b")


def test_a_key_bound_to_an_agent_writes_as_it_and_sees_no_other_agents_memories(acme):
    theirs = acme.remember("a secret", subject="u", agent="doctor")
    bound = acme.with_key(agent="travel")
    assert bound.remember("a seat", subject="u")["agent"] == "travel"
    bound.remember("posing", 403, agent="doctor")
    bound.read(theirs, 404)
    assert theirs["id"] not in bound.found("a secret", subject="u")


def test_a_suspended_tenant_is_refused_and_loses_nothing(acme):
    memory = acme.remember("kept")
    set_suspended(actor=acme.actor, suspended=True)
    assert acme.read(memory, 403)["code"] == "tenant_suspended"
    set_suspended(actor=acme.actor, suspended=False)
    acme.read(memory)


def test_a_role_grants_its_permissions_in_one_tenant_only(acme, outsider):
    user = acme.member("r@example.com", "admin")
    assert user.has_perm("manage_policy", acme.tenant)
    assert not user.has_perm("view_governance", outsider.tenant)
    set_role(actor=acme.actor, user=user, role="auditor")
    assert user.has_perm("view_compliance", acme.tenant)
    assert not user.has_perm("view_content", acme.tenant)
    remove_member(actor=acme.actor, user=user)
    assert not user.has_perm("view_governance", acme.tenant)
    assert [event.action for event in acme.events(action__startswith="member.")] == [
        "member.added", "member.role_changed", "member.removed"
    ]  # fmt: skip


def test_only_an_owner_changes_ownership_and_the_last_owner_stays(acme):
    owner, admin = acme.member("o@example.com", "owner"), acme.member("a@example.com", "admin")
    with pytest.raises(ForbiddenError):
        set_role(actor=Actor.of_user(acme.tenant, admin), user=admin, role="owner")
    with pytest.raises(ConflictError):
        remove_member(actor=Actor.of_user(acme.tenant, owner), user=owner)
    assert [member["role"] for member in acme.all("/members")] == ["owner", "admin"]
