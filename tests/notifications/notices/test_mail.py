import socket
from email import message_from_bytes

import pytest
from aiosmtpd.controller import Controller

from memgov.core.jobs.models import Job
from tests.customer import ago, run_jobs


@pytest.fixture
def inbox(settings):
    class Inbox(list):
        async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
            envelope.rcpt_tos.append(address)
            return "550 No such user" if address.startswith("gone") else "250 OK"

        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            self.append(message_from_bytes(envelope.content))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(received := Inbox(), hostname="127.0.0.1", port=port)
    server.start()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT, settings.EMAIL_USE_TLS = "127.0.0.1", port, False
    yield received
    server.stop()


def crowd_and_sweep(customer):
    customer.set_policy(trigger_at=0.02, target_at=0, timezone="Asia/Tokyo")
    customer.remember("quillon chatter", importance=0, created_at=ago(days=30))
    customer.remember("quillon plans", importance=0.8, created_at=ago(days=30))
    customer.sweep()
    run_jobs()


def test_a_refused_recipient_keeps_nobody_else_from_a_notice(clock, acme, inbox):
    for name in ("first", "gone", "last"):
        acme.member(f"{name}@example.com", "admin")
    crowd_and_sweep(acme)
    sent = [(mail["To"], mail["Subject"]) for mail in inbox]
    assert {to for to, _ in sent} == {"first@example.com", "last@example.com"}
    assert len(sent) == len(set(sent))


def test_each_notice_is_mailed_once_to_those_who_can_act_on_it(clock, acme, outsider, inbox):
    for role in ("admin", "reviewer", "auditor"):
        acme.member(f"{role}@example.com", role)
    outsider.member("other@example.com", "owner")

    crowd_and_sweep(acme)

    assert sorted(
        (mail["To"], mail["Subject"].removeprefix("[memgov] acme: ")) for mail in inbox
    ) == [
        ("admin@example.com", "A sweep deleted memories"),
        ("admin@example.com", "A sweep did not reach its target"),
        ("admin@example.com", "Reviews are waiting"),
        ("admin@example.com", "The quota is nearly full"),
        ("reviewer@example.com", "Reviews are waiting"),
    ]
    bodies = "".join(mail.get_payload() for mail in inbox)
    assert "can be restored until 2027-03-08 21:00 JST" in bodies
    assert "quillon" not in bodies


def test_without_a_mail_server_notices_stay_in_the_console_until_dismissed(acme, outsider):
    crowd_and_sweep(acme)
    assert set(Job.objects.values_list("kind", flat=True)) == {"sweep"}
    first, *rest = acme.all("/notices")
    outsider.post(f"/notices/{first['id']}/dismiss", 404)
    acme.post(f"/notices/{first['id']}/dismiss")
    assert acme.all("/notices") == rest
