import html
import re
from datetime import timedelta

import pytest
from django.test import Client
from django.urls import reverse

from memgov.accounts.models import Invitation
from memgov.accounts.tenants import set_suspended
from tenants.models import User
from tests.console.support import Member
from tests.notifications.notices.test_mail import inbox  # noqa: F401

PASSWORD = {"password1": "a long enough phrase", "password2": "a long enough phrase"}


def link_in(text):
    return html.unescape(re.search(r"/join/[^\s<]+", text)[0])


def invite(member, email="new@example.com", role="reviewer"):
    return link_in(member.post("invite", email=email, role=role).text)


def roles(customer):
    return {member["email"]: member["role"] for member in customer.all("/members")}


def test_a_link_makes_the_account_signs_it_in_and_works_once(acme, admin, superuser_connection):
    link, guest = invite(admin, "New@Example.com"), Client()
    (row,) = superuser_connection.execute("SELECT t::text FROM accounts_invitation t").fetchone()
    assert link.partition("token=")[2] not in row + admin.text("members")

    landed = guest.post(link, PASSWORD, follow=True)

    assert landed.redirect_chain[-1][0] == admin.url("overview")
    assert roles(acme)["new@example.com"] == "reviewer"
    assert User.objects.get(email="new@example.com").check_password(PASSWORD["password1"])
    assert guest.get(link).status_code == Client().post(link, PASSWORD).status_code == 404
    actions = [event.action for event in acme.events()][-3:]
    assert actions == ["invitation.created", "invitation.accepted", "member.added"]


def test_a_weak_password_creates_no_account_and_keeps_the_link_valid(admin):
    link = invite(admin)
    assert "too short" in Client().post(link, {"password1": "short", "password2": "short"}).text
    assert not User.objects.filter(email="new@example.com").exists()
    assert Client().post(link, PASSWORD).status_code == 302


def test_an_account_that_exists_joins_only_by_signing_in(acme, outsider, admin):
    known, other = Member(outsider, "owner"), Member(outsider, "admin")
    link = invite(admin, known.user.email)

    assert "Sign in to accept" in Client().post(link, PASSWORD).text
    assert "for another address" in other.client.post(link).text
    assert roles(acme).keys() == {admin.user.email}
    assert User.objects.get(pk=known.user.pk).password == known.user.password

    known.client.post(link)
    assert roles(acme)[known.user.email] == "reviewer"


def test_a_link_expires_after_a_week(clock, admin):
    link = invite(admin)
    clock.shift(timedelta(days=7))
    assert Client().post(link, PASSWORD).status_code == 404
    assert "Expired" in admin.text("members")


def test_a_link_ends_when_it_is_withdrawn_or_replaced_and_fits_no_other_tenant(acme, admin):
    first, second = invite(admin), invite(admin, role="auditor")
    assert Client().get(first).status_code == 404
    assert Client().get(second.replace("acme", "outsider")).status_code == 404
    assert Client().get(second).status_code == 200
    with acme.scope():
        invitation = Invitation.objects.get()
    admin.post("invitation-withdraw", invitation.pk)
    assert Client().get(second).status_code == 404


def test_a_link_ends_with_its_senders_right_to_invite(acme, admin):
    link = invite(admin, role="admin")
    Member(acme, "owner").post("member", admin.user.memberships.get().pk, role="auditor")
    assert Client().get(link).status_code == 404


def test_nobody_joins_a_suspended_tenant(acme, admin):
    link = invite(admin)
    set_suspended(actor=acme.actor, suspended=True)
    assert "not active" in Client().post(link, PASSWORD).text
    assert not User.objects.filter(email="new@example.com").exists()


@pytest.mark.parametrize(
    ("email", "role", "message"),
    [
        ("new@example.com", "owner", "valid choice"),
        ("admin@acme.example.com", "auditor", "a member already"),
        ("nobody", "auditor", "valid email"),
    ],
)
def test_an_invalid_invitation_shows_its_error(acme, admin, email, role, message):
    assert message in admin.post("invite", email=email, role=role).text
    assert not acme.events(action="invitation.created")


def test_with_a_mail_server_the_link_is_mailed_and_not_shown(admin, inbox):  # noqa: F811
    page = admin.post("invite", email="new@example.com", role="auditor")
    (mail,) = inbox
    assert "was mailed to new@example.com" in page.text
    assert reverse("console:join", args=["acme"]) not in page.text
    assert mail["To"] == "new@example.com"
    assert Client().get(link_in(mail.get_payload(decode=True).decode())).status_code == 200


def test_when_the_mail_is_refused_the_link_is_shown(admin, inbox):  # noqa: F811
    async def refuse(server, session, envelope):
        return "554 Not today"

    type(inbox).handle_DATA = staticmethod(refuse)
    page = admin.post("invite", email="new@example.com", role="auditor").text
    assert "could not be sent" in page
    assert Client().get(link_in(page)).status_code == 200
