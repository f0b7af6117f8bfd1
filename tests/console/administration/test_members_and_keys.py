import re
from datetime import timedelta

from tests.console.support import Member
from tests.customer import Customer


def make_key(member, **fields):
    page = member.post("key-new", **{"name": "bot", "scopes": ["read", "write"], **fields})
    return Customer(member.slug, re.search(r"mg_[\w-]{40,}", page.text)[0])


def membership(member):
    return member.user.memberships.get().pk


def test_a_key_is_shown_once_and_works_until_it_is_revoked(acme, admin):
    program = make_key(admin)
    program.remember("written with it")
    assert program.secret not in admin.text("keys") + str(admin.csv("keys"))
    assert program.secret not in str(dict(admin.client.session))

    admin.post("keys", action="revoke", id=acme.tenant.api_keys.get(name="bot").pk)

    program.get("/memories", 401)
    assert [row["Name"] for row in admin.csv("keys", in_force="false")] == ["bot"]


def test_a_key_keeps_the_limits_that_the_form_gave_it(clock, admin):
    program = make_key(admin, agent="travel", subject="ada", days=7, redact="on")
    written = program.remember("a seat")
    assert (written["agent"], written["subject"]) == ("travel", "ada")
    assert "Agent: travel · Subject: ada · Redacted" in admin.text("keys")
    clock.shift(timedelta(days=7))
    program.get("/memories", 401)


def test_a_bound_key_cannot_have_the_admin_scope(admin):
    page = admin.post("key-new", name="bot", scopes=["admin"], agent="travel")
    assert "cannot admin, audit" in page.text


def test_another_tenants_key_and_member_cannot_be_changed(outsider, admin):
    admin.post("keys", action="revoke", id=outsider.tenant.api_keys.get().pk)
    outsider.get("/memories")
    admin.post("member-remove", membership(Member(outsider, "auditor")), status=404)


def test_removing_a_member_revokes_their_keys_and_the_keys_that_those_made(acme, admin):
    program, owner = make_key(admin, scopes=["admin", "read"]), Member(acme, "owner")
    child = Customer("acme", program.post("/keys", name="child", scopes=["read"])["api_key"])
    assert "child" in owner.text("member-remove", membership(admin))

    owner.post("member-remove", membership(admin), keys="revoke")

    admin.get("overview", status=404)
    program.get("/memories", 401)
    child.get("/memories", 401)
    acme.get("/memories")


def test_keys_that_are_kept_pass_to_whoever_removed_their_maker(acme, admin):
    program, owner = make_key(admin), Member(acme, "owner")
    assert "required" in owner.post("member-remove", membership(admin)).text
    owner.post("member-remove", membership(admin), keys="keep")
    program.get("/memories")
    assert owner.csv("keys", name="bot")[0]["Responsible"] == owner.user.email


def test_a_lesser_role_ends_a_members_keys_and_a_greater_one_does_not(acme, admin):
    program, owner = make_key(admin), Member(acme, "owner")
    owner.post("member", membership(admin), role="owner", keys="revoke")
    program.get("/memories")
    owner.post("member", membership(admin), role="reviewer", keys="revoke")
    program.get("/memories", 401)
    admin.get("keys", status=403)


def test_somebody_who_leaves_cannot_keep_their_own_keys(admin):
    make_key(admin)
    assert "Another admin" in admin.post("member-remove", membership(admin), keys="keep").text


def test_an_admin_cannot_touch_an_owner_and_the_last_owner_stays(acme, admin):
    owner = Member(acme, "owner")
    admin.post("member-remove", membership(owner), status=403)
    assert "another owner first" in owner.post("member", membership(owner), role="admin").text


def test_the_time_zone_is_checked_and_then_used_on_every_page(clock, acme, admin):
    admin.post("settings", timezone="Mars/Olympus")
    assert acme.get("/policy")["timezone"] == "UTC"
    admin.post("settings", timezone="Asia/Shanghai")
    assert "2027-03-01 20:00" in admin.text("keys")


def test_markup_and_formulas_in_a_keys_fields_stay_text(admin):
    make_key(admin, name="=1+1", agent="<script>a</script>", subject="<script>s</script>")
    created = admin.post("key-new", name="<script>n</script>", scopes=["write"]).text
    listed = admin.text("keys")
    assert "<script>" not in created + listed
    assert all(f"&lt;script&gt;{field}" in listed for field in "asn")
    assert "'=1+1" in [row["Name"] for row in admin.csv("keys")]
