import json
from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from memgov.compliance.closing.close import close_if_due
from tenants.models import Plan, Tenant, User
from tests.console.administration.test_invitations import PASSWORD, link_in
from tests.console.support import values_of
from tests.customer import ago


def create(operator, **fields):
    operator.get("tenant-new")
    defaults = {"name": "Zenith", "slug": "zenith", "owner": "own@example.com"}
    return operator.post("tenant-new", plan=Plan.objects.first().pk, **{**defaults, **fields})


def command(*arguments):
    call_command(*arguments, "--json", stdout=(output := StringIO()))
    return json.loads(output.getvalue())


def test_a_new_tenants_owner_joins_by_its_link_and_the_operator_stays_out(operator):
    link = link_in(create(operator, name="<script>z</script>", max_memories=50).text)
    tenant = Tenant.objects.get(slug="zenith")

    assert Client().post(link, PASSWORD, follow=True).status_code == 200

    assert (tenant.memberships.get().role, tenant.max_memories) == ("owner", 50)
    assert operator.client.get("/t/zenith/").status_code == 404
    assert "<script>" not in operator.text("tenants") + operator.text("tenant", tenant.pk)


def test_a_short_name_that_is_taken_is_refused(acme, operator):
    assert "exists already" in create(operator, slug="ACME").text
    assert Tenant.objects.count() == 2


def test_an_operator_can_invite_an_owner_only_until_the_tenant_is_in_use(acme, operator):
    first = link_in(create(operator).text)
    zenith = Tenant.objects.get(slug="zenith")
    second = link_in(operator.post("invite", zenith.pk, owner="right@example.com").text)
    assert (Client().get(first).status_code, Client().get(second).status_code) == (404, 200)
    assert "in use" in operator.post("invite", acme.tenant.pk, owner=operator.user.email).text
    assert not acme.events(action="invitation.created")


def test_no_page_of_the_operator_shows_content_or_a_subject(acme, operator):
    acme.remember("quillon", subject="quillon", agent="quillon")
    acme.sweep()
    pages = [operator.text(route) for route in ("tenants", "plans", "health", "jobs")]
    assert "1 / 100" in pages[0]
    assert "quillon" not in "".join([*pages, operator.text("tenant", acme.tenant.pk)])


def test_suspending_refuses_keys_and_the_tenant_sees_who_did_it(acme, operator):
    operator.post("suspend", acme.tenant.pk)
    acme.get("/memories", 403)
    operator.post("resume", acme.tenant.pk)
    acme.get("/memories")
    assert acme.events(action="tenant.suspended")[0].actor == f"operator:{operator.user.pk}"


def test_a_tenant_follows_its_plan_unless_it_has_its_own_quota(acme, operator):
    operator.post("plan-new", name="small", max_memories=1)
    plan = Plan.objects.get(name="small")
    operator.post("tenant", acme.tenant.pk, plan=plan.pk)
    acme.remember("one")
    acme.remember("two", 409)
    operator.post("plan", plan.pk, name="small", max_memories=2)
    acme.remember("two")
    assert acme.events(action="tenant.plan_changed")[0].data["max_memories"] == 2
    operator.post("tenant", acme.tenant.pk, plan=plan.pk, max_memories=3)
    assert acme.get("/usage")["max_memories"] == 3


def test_only_an_unused_plan_can_be_deleted_and_names_are_unique(acme, operator):
    operator.post("plan-new", name="spare", max_memories=5)
    assert "already exists" in operator.post("plan-new", name="spare", max_memories=6).text
    ids = list(Plan.objects.values_list("pk", flat=True))
    assert "cannot be deleted. unmetered" in operator.post("plans", action="delete", id=ids).text
    assert Plan.objects.get() == acme.tenant.plan


def test_a_command_grants_and_revokes_the_operator_right(clean_database):
    made = command("make_operator", "Op@example.com")
    user = User.objects.get(email="op@example.com", is_operator=True)
    assert user.check_password(made["password"])
    assert command("make_operator", user.email, "--revoke")["operator"] is False
    with pytest.raises(CommandError, match="no operator"):
        command("make_operator", user.email, "--revoke")


def test_a_command_gives_a_tenant_without_members_an_owner(acme):
    assert command("add_member", "acme", "own@example.com")["password"]
    assert [member["role"] for member in acme.all("/members")] == ["owner"]


def test_an_operator_closes_a_tenant_and_is_offered_no_export(clock, acme, operator):
    page = operator.post("close", acme.tenant.pk, days=1, confirmation="acme").text
    assert "will be destroyed" in page
    assert "Export every memory" not in page
    clock.shift(timedelta(days=1))
    close_if_due(acme.tenant)
    for route in ("tenant", "close"):
        assert "This tenant is closed" in operator.text(route, acme.tenant.pk)


def test_a_lower_quota_shows_what_the_next_sweep_will_do_before_it_is_saved(acme, operator):
    acme.remember_many(50, importance=0.8, ttl_class="general", created_at=ago(days=30))
    page = operator.post("tenant", acme.tenant.pk, plan=acme.tenant.plan.pk, max_memories=20)
    assert "will archive 38 and delete 0" in page.text
    assert acme.tenant.max_memories == 100
    operator.post("tenant", acme.tenant.pk, **values_of(page))
    assert acme.sweep()["counts"]["archived"] == 38
